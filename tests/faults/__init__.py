"""The fault suite: `python -m tests.faults --help`."""
