"""The features that a learned model may take, all of a measurement's first channel."""

from spallwatch.dsp.statistics import NAMES, PAPER_1
from spallwatch.schemas.codec import Record

SIGNALS = {"raw": PAPER_1, "denoised": tuple(f"denoised_{name}" for name in PAPER_1)}
COLUMNS = (*NAMES, *SIGNALS["denoised"])


def value(features: Record, name: str) -> float:
    """That column's value in a Features record."""
    signal = "denoised" if name.startswith("denoised_") else "raw"
    return float(features[signal][0][name.removeprefix("denoised_")])


def row(features: Record) -> list[float]:
    return [value(features, name) for name in COLUMNS]
