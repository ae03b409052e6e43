"""The Parquet archive: writing it, and queries on it."""
