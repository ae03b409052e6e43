"""The features that a learned model may take, all of a measurement's first channel."""

from spallwatch.dsp.statistics import NAMES, PAPER_1
from spallwatch.schemas.records import Features

SIGNALS = {"raw": PAPER_1, "denoised": tuple(f"denoised_{name}" for name in PAPER_1)}
COLUMNS = (*NAMES, *SIGNALS["denoised"])


def value(features: Features, name: str) -> float:
    """That column's value in a Features record."""
    signal = features.denoised if name.startswith("denoised_") else features.raw
    return float(signal[0][name.removeprefix("denoised_")])


def row(features: Features) -> list[float]:
    return [value(features, name) for name in COLUMNS]
