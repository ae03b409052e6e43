"""Tests on the public recordings in SPALLWATCH_DATA."""
