"""The features that a learned model may take, all of a measurement's first channel."""

from spallwatch.dsp.statistics import NAMES, PAPER_1
from spallwatch.schemas.codec import Record

SIGNALS = {"raw": PAPER_1, "denoised": tuple(f"denoised_{name}" for name in PAPER_1)}
COLUMNS = (*NAMES, *SIGNALS["denoised"])


def row(features: Record) -> list[float]:
    """The values of `COLUMNS` in a Features record."""
    raw, denoised = features["raw"][0], features["denoised"][0]
    return [raw[name] for name in NAMES] + [denoised[name] for name in PAPER_1]
