"""The six stages, and the runner that makes Faust agents of them."""
