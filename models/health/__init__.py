"""Health: indicators, their baseline, and the detectors that make findings of them."""
