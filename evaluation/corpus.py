"""Labelled recordings, run through the stages and kept as one table for each bearing."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from msgspec import structs

from spallwatch.agents.chain import Chain
from spallwatch.errors import BadInput
from spallwatch.evaluation.health_runs import healths, rerun
from spallwatch.models.papers import inputs
from spallwatch.models.papers.thresholds import PaperRule
from spallwatch.models.rul import life
from spallwatch.readers.example import Example
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import SECOND_US, iso, signals
from spallwatch.schemas.records import Features, Health, Measurement

if TYPE_CHECKING:
    from spallwatch.archive.lives import Life

Convert = Callable[[Measurement], Iterable[Measurement]]
Label = tuple[str | None, str | None]  # fault and severity
# If a bearing outlived its last measurement by more than this, its damage at failure is unknown.
MAX_UNSEEN_SHARE = 0.1


@dataclass(frozen=True)
class Track:
    """One physical bearing. Its rows are its measurements, in time order."""

    name: str
    digest: str
    features: np.ndarray  # the columns are `inputs.COLUMNS`
    windows: list[tuple[float, int]]  # each row's sample rate and length
    labels: list[Label]
    run: life.Run | None = None  # None for snapshots that do not follow a life

    def table(self, names: Sequence[str]) -> np.ndarray:
        return self.features[:, [inputs.COLUMNS.index(name) for name in names]]

    def health(self, key: str) -> np.ndarray:
        rows = self.run.healths[: len(self.features)] if self.run else []
        return np.array([getattr(health, key) for health in rows])

    @property
    def remaining_s(self) -> np.ndarray:
        return (self.run.life_s if self.run else 0.0) - self.health("running_s")

    @property
    def running(self) -> np.ndarray:
        """Which rows were taken while the machine ran and the sensor worked."""
        return ~np.isin(self.health("state"), ("stopped", "sensor_fault"))

    def by_thresholds(self) -> np.ndarray:
        """Each row's state by the paper's 2x and 10x rule."""
        rule = PaperRule()
        return np.array([rule.by_rms(rms).condition for rms in self.table(["rms"])[:, 0].tolist()])


def track_of(
    name: str,
    features: Sequence[Features],
    labels: list[Label] | None = None,
    *,
    failed: bool | None,
) -> Track:
    """From a bearing's Features records. `failed` is None if they do not follow its life."""
    labels = labels or [(None, None)] * len(features)
    table = np.array([inputs.row(record) for record in features]).reshape(-1, len(inputs.COLUMNS))
    heads = [record.head for record in features]
    known = repr(([head.id for head in heads], labels, failed)).encode()
    windows = [(head.rate_hz, head.samples) for head in heads]
    run = None if failed is None else life.Run(healths(rerun(features)), failed)
    return Track(name, hashlib.sha256(known).hexdigest(), table, windows, labels, run)


def _features(measurements: Iterable[Measurement], facts: Facts) -> list[Features]:
    return [outcome.features for outcome in Chain(facts).outcomes(measurements)]


def read_examples(
    examples: Iterable[Example],
    progress: Callable[[str], None],
    convert: Convert = lambda record: [record],
) -> list[Track]:
    by_bearing = defaultdict(list)
    for example in examples:
        by_bearing[example.bearing_id].append(example)
    tracks = []
    for number, (name, own) in enumerate(sorted(by_bearing.items()), 1):
        progress(f"Reading {name} ({number} of {len(by_bearing)})")
        tracks.append(_read_bearing(name, own, convert))
    return tracks


def _read_bearing(name: str, examples: list[Example], convert: Convert) -> Track:
    rows: list[tuple[Features, Label]] = []
    timed = dated = True
    for example in examples:
        recording = example.read()
        timed, dated = timed and recording.timed, dated and recording.dated
        # The fault of a whole run is how it ended, so it is no label for each measurement.
        whole_life = example.failed and example.path.is_dir()
        label = (None, None) if whole_life else (example.fault, example.severity)
        measurements = (made for record in recording for made in convert(record))
        try:
            rows += [(record, label) for record in _features(measurements, example.facts())]
        except BadInput as error:
            raise BadInput(f"{example.name}: {error}") from None

    in_order = timed and (dated or len(examples) == 1)
    failed = any(example.failed for example in examples)
    failure = _failure_time(name, examples, dated)
    if failed and not in_order:
        raise BadInput(
            f"bearing {name} failed, but its recordings have no times, so its life is unknown: "
            "give a `time` for each file, or an `interval_s` for a folder"
        )
    if in_order:
        rows.sort(key=lambda row: row[0].head.time)
    if failure is not None:
        rows = [row for row in rows if row[0].head.time <= failure]
        if not rows:
            raise BadInput(f"bearing {name} failed at {iso(failure)}, before its first measurement")
    features, labels = [row[0] for row in rows], [row[1] for row in rows]
    # Snapshots of a fault do not start from a sound bearing, as a life must.
    is_life = failed or (in_order and labels[0][0] in (None, "normal"))
    track = track_of(name, features, labels, failed=failed if is_life else None)
    if failure is None:
        return track
    return _ending_later(track, (failure - features[-1].head.time) / SECOND_US)


def _failure_time(name: str, examples: list[Example], dated: bool) -> int | None:
    times = sorted({e.failure_time for e in examples if e.failure_time is not None})
    if len(times) > 1:
        raise BadInput(
            f"bearing {name} fails both at {iso(times[0])} and at {iso(times[1])}: "
            "a replacement needs its own bearing_id"
        )
    if times and not dated:
        raise BadInput(
            f"bearing {name} has a time of failure, but its recordings have no dates: "
            "give their `time`, or write `end` as the failure"
        )
    return times[0] if times else None


def _ending_later(track: Track, unseen_s: float) -> Track:
    if not track.run or not unseen_s:
        return track
    life_s = track.run.life_s + unseen_s
    seen = track.run.healths
    if unseen_s > MAX_UNSEEN_SHARE * life_s:
        seen = [structs.replace(health, damage_db=None) for health in seen]
    run = life.Run([*seen, structs.replace(seen[-1], running_s=life_s)], failed=True)
    return replace(track, run=run, digest=f"{track.digest}+{unseen_s}")


def read_lives(lives: Sequence["Life"], progress: Callable[[str], None]) -> list[Track]:
    """From the archive. A life gives rows if it failed and all its samples are still kept.

    One with late measurements is judged anew, in time order, on the samples that there are.
    """
    tracks = []
    for number, one in enumerate(lives, 1):
        progress(f"Reading {one.name} ({number} of {len(lives)})")
        anew = one.late > 0 and one.spanned
        if one.failed and (anew or one.sampled == one.count):
            tracks.append(track_of(one.name, _features(one.measurements(), one.facts), failed=True))
            continue
        running_s = one.running_s
        for outcome in Chain(one.facts).outcomes(one.measurements() if anew else ()):
            running_s = max(running_s, outcome.states.health.running_s)
        length = [Health("normal", "", running_s=running_s)]
        results = list(one.results()) if one.failed else []
        # The two sources measure the damage differently, and the waveforms do it better.
        waveforms = [result for result in results if not result.readings]
        seen = [result.health for result in waveforms or results] if one.failed else length
        run = life.Run(seen, one.failed, overall=not waveforms)
        digest = repr((one.name, one.start, one.end, one.failed))
        tracks.append(replace(track_of(one.name, [], failed=None), run=run, digest=digest))
    return tracks


def resampled(rate_hz: float) -> Convert:
    """Brings each window to this rate, through an anti-aliasing filter."""

    def convert(record: Measurement) -> Iterator[Measurement]:
        from scipy.signal import resample_poly

        ratio = Fraction(rate_hz / (record.rate_hz or rate_hz)).limit_denominator(1000)
        samples = signals(record.samples, record.channels)
        samples = resample_poly(samples, *ratio.as_integer_ratio(), axis=1, padtype="mean")
        yield structs.replace(record, rate_hz=rate_hz, samples=samples.astype("<f4").tobytes())

    return convert
