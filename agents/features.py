"""denoised -> features. The last stage to see samples."""

import math

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from spallwatch.agents.stage import Agent, NoState
from spallwatch.dsp.envelope import envelope_evidence
from spallwatch.dsp.fourier import transformed
from spallwatch.dsp.levels import levels
from spallwatch.dsp.peaks import peaks
from spallwatch.dsp.statistics import PAPER_1, features, named
from spallwatch.dsp.statistics import statistics as raw_statistics
from spallwatch.errors import BadInput
from spallwatch.models.choice import Models
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.health import indicators, ruled
from spallwatch.models.limits import limits_with
from spallwatch.schemas.measurement import signals, speed_rpm
from spallwatch.schemas.records import Denoised, Features, Levels, Notice

_NO_LEVELS = Levels(0.0, b"")


def step(_: NoState, record: Denoised | Notice, __: Models) -> list[Features | Notice]:
    if isinstance(record, Notice):
        return [record]
    if record.readings:
        return [Features(record.head, [], [], _NO_LEVELS, **record.passed_on())]
    head, rpm = record.head, speed_rpm(record.head)
    raw = signals(record.raw, head.channels).copy()  # Numba compiles again for a read-only array.
    if raw.shape[1] != head.samples:
        raise BadInput("corrupt record: its signals do not have the stated length")
    spectrum = transformed(scipy.fft.rfft, raw)
    statistics = _statistics(raw, record)
    table = levels(raw, spectrum, head.rate_hz, rpm)
    known = Known.of(head, record.build)
    envelope = None
    if rpm != 0:
        envelope = envelope_evidence(raw, spectrum, head.rate_hz, known.rpm, known.top_order())
    window = indicators.Signal(head, raw, spectrum)
    others, more = indicators.measure(window), record.passed_on()
    spectra: dict[str, bytes] = {}
    if record.build.rules:
        bands, spectra = ruled.from_samples(
            window, record.build, limits_with(record.profile.limits)
        )
        others |= ruled.overall(head, record.build, statistics[0], table) | bands
    lines = peaks(spectrum, head.samples, head.rate_hz)
    return [Features(head, *statistics, table, envelope, others, lines, spectra, **more)]


def _statistics(
    raw: NDArray, record: Denoised
) -> tuple[list[dict[str, float]], list[dict[str, float]]]:
    """Those of the raw signal, and those of the denoised one."""
    if len(record.denoised) == len(record.raw):
        return features(raw, signals(record.denoised, record.head.channels))
    packed = record.statistics or b""
    whole = len(packed) == 8 * len(raw) * len(PAPER_1)
    given = np.frombuffer(packed if whole else b"", "<f8")
    if not (whole and all(map(math.isfinite, given.tolist()))):
        raise BadInput("corrupt record: it lacks the denoised signal's statistics")
    return named(raw_statistics(raw)), named(given.reshape(len(raw), -1))


AGENT = Agent("features", step)
