"""Tests that need no server, browser or recording."""
