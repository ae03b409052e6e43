"""Training, and the protocols that score methods on recordings."""
