"""What the tests, the fault suite and the benchmarks share."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored"
