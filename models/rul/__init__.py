"""Remaining useful life."""
