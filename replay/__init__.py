"""Recordings and past measurements, sent through the pipeline again."""
