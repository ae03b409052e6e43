"""Tests in Chromium, most of them on a running pipeline."""
