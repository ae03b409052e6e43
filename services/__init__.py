"""What runs around the pipeline: bridges, notifications, the archive and its replay."""
