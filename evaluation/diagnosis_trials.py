"""The labelled records put through all the stages, as recorded and disturbed."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spallwatch.agents.chain import Chain
from spallwatch.evaluation.results import MissingData
from spallwatch.models.bearings.designation import parse_designation
from spallwatch.models.bearings.estimate import estimate
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import signals
from spallwatch.schemas.records import Diagnoses, Diagnosis, Measurement
from spallwatch.schemas.vocabulary import PARTS

RIGS = ("cwru", "hit-sm", "adi")
ADI_SIZE = "6203"  # not stated, but it has the orders that its lines fit
SPEED_RANGE = (0.45, 1.0)  # of the nameplate's, where a trial gives a range


class Trial(NamedTuple):
    name: str
    speed: float = 1.0  # the true speed, against the one given
    ranged: bool = False
    typed: bool = True
    estimated: bool = False  # whether the geometry is estimated from the size of the bearing
    timed: bool = True  # whether any speed is given
    rate_hz: float | None = None  # resampled to this
    drift: float = 0.0  # of the speed in each second, which is then stated as it was at first
    gain: float = 1.0
    level_db: float | None = None  # against another rig's sound machine, which is added to it
    windows: int | None = 3  # how many are read


AS_RECORDED = Trial("as recorded", windows=None)
UNTYPED = Trial("with no bearing type", typed=False, windows=None)


class Answer(NamedTuple):
    example: Example
    results: Sequence[Diagnoses]  # after each window; the last is the verdict

    @property
    def diagnosis(self) -> Diagnosis | None:
        return self.results[-1].diagnosis

    @property
    def fault(self) -> str:
        return self.diagnosis.fault if self.diagnosis else "unknown"

    @property
    def right(self) -> bool:
        return self.fault == (self.example.fault if is_damaged(self.example) else "normal")

    @property
    def wrong_part(self) -> bool:
        return self.fault in PARTS and self.example.fault not in (self.fault, "bearing")

    @property
    def confidence(self) -> float:
        """That of the last `bearing` finding. A sound bearing answers for every window."""
        results = self.results[-1:] if is_damaged(self.example) else self.results
        return max(map(blame, results))


def blame(result: Diagnoses) -> float:
    return max((one.confidence for one in result.findings if one.fault == "bearing"), default=0.0)


def is_damaged(example: Example) -> bool:
    return example.fault in (*PARTS, "bearing")


def is_race_fault(example: Example) -> bool:
    """Of CWRU's, only those that Smith and Randall (2015) could diagnose."""
    return example.fault in ("outer", "inner") and example.diagnosable in (None, "yes")


def labelled(data: Path) -> list[Example]:
    if not (examples := [one for rig in RIGS for one in datasets.records(data, rig)]):
        raise MissingData(f"needs recordings of seeded faults in {data / 'cwru'}, hit-sm/ or adi/")
    return examples


def facts_for(example: Example, trial: Trial, limits: Mapping[str, float]) -> Facts:
    """Only its speed and its bearing, as far as the trial gives them."""
    rpm = example.rpm / trial.speed if example.rpm and trial.timed else None
    size = parse_designation(example.bearing_type or ADI_SIZE) if trial.estimated else None
    estimates = estimate(size) if size else None
    return Facts(
        rpm=rpm,
        rpm_range=(SPEED_RANGE[0] * rpm, SPEED_RANGE[1] * rpm) if rpm and trial.ranged else None,
        orders=estimates[0] if estimates else example.orders if trial.typed else None,
        estimated_orders=estimates,
        limits=dict(limits),
    )


def answer(
    example: Example,
    trial: Trial = AS_RECORDED,
    limits: Mapping[str, float] = {},
    background: Example | None = None,
) -> Answer:
    chain = Chain(facts_for(example, trial, limits))
    outcomes = chain.outcomes(measurements(example, trial, background))
    return Answer(example, [one.diagnoses for one in outcomes])


def measurements(
    example: Example, trial: Trial, background: Example | None = None
) -> Iterator[Measurement]:
    """With the trial's disturbance, and without any speed from the file."""
    under = None
    for number, record in enumerate(islice(example.read(), trial.windows)):
        samples, channels = _resampled(record, trial.rate_hz) * trial.gain, record.channels
        size, rate_hz = samples.shape[1], trial.rate_hz or record.rate_hz
        if trial.drift and rate_hz:
            rise = trial.drift * size / rate_hz
            samples = _sped_up(samples, 1 + number * rise, rise)
        if background and trial.level_db is not None:
            if under is None:  # Its own windows may be of another length.
                under = np.concatenate([_resampled(one, rate_hz)[0] for one in background.read()])
            if (rest := under[number * size :][:size]).size < size:
                return
            gain = 10 ** (trial.level_db / 20) * rest.std() / samples[0].std()
            samples, channels = gain * (samples[:1] - samples[0].mean()) + rest, channels[:1]
        data = samples.astype("<f4").tobytes()
        yield replace(record, samples=data, channels=channels, rate_hz=rate_hz, rpm=None)


def _sped_up(samples: np.ndarray, first: float, rise: float) -> np.ndarray:
    """Played at a speed that rises evenly from `first`. The last tenth is left for that."""
    from scipy.signal import resample_poly

    fine = resample_poly(samples, 4, 1, axis=1, padtype="mean")
    places = 4 * np.linspace(first, first + rise, int(0.9 * samples.shape[1])).cumsum()
    return np.array([np.interp(places, np.arange(row.size), row) for row in fine])


def _resampled(record: Measurement, rate_hz: float | None) -> np.ndarray:
    from scipy.signal import resample_poly

    samples = signals(record.samples, record.channels)
    if not (rate_hz and record.rate_hz):
        return samples
    ratio = Fraction(rate_hz / record.rate_hz).limit_denominator(1000)
    return resample_poly(samples, ratio.numerator, ratio.denominator, axis=1, padtype="mean")
