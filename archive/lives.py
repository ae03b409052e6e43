"""Each bearing's life between recorded replacements, for training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow.compute as pc

from spallwatch.archive.files import bucket_of
from spallwatch.archive.history import History, as_measurement, times
from spallwatch.archive.tables import DAY_US, MEASUREMENTS, NOTICES, RESULTS, TRENDS, records_of
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Health, Measurement, Prognosis

_ASSETS_AT_ONCE = 64  # with a year of 10-minute rows each, about 100 MB


@dataclass(frozen=True)
class Life:
    history: History
    asset: str
    name: str
    facts: Facts  # at its end
    start: int  # of its first measurement that the archive holds
    end: int  # of its last
    replaced: bool  # otherwise it still runs
    failed: bool  # otherwise its length is only a lower bound
    running_s: float
    count: int  # of results

    @property
    def sampled(self) -> int:
        """How many of its measurements still have their samples."""
        span = self.start, self.end + 1
        return len(self.history.rows(MEASUREMENTS, [self.asset], *span, ["time"]))

    def results(self) -> Iterator[Prognosis]:
        return self.history.results(self.asset, start=self.start, end=self.end + 1)

    def measurements(self) -> Iterator[Measurement]:
        windows = self.history.scan(MEASUREMENTS, [self.asset], self.start, self.end + 1)
        return map(as_measurement, windows)


def lives(
    history: History, assets: Iterable[str] | None = None, kind: str | None = None
) -> list[Life]:
    """The lives of these assets or of all, and of this kind of machine or of any."""
    # Sorted by bucket, so that assets which share files are read in one query.
    names = sorted(set(assets or history.assets()), key=bucket_of)
    found: list[Life] = []
    for first in range(0, len(names), _ASSETS_AT_ONCE):
        stretches = list(_stretches(history, names[first : first + _ASSETS_AT_ONCE]))
        found += _described(history, stretches)
    found.sort(key=lambda life: (life.asset, life.start))
    return [life for life in found if kind is None or life.facts.kind == kind]


class _Stretch(NamedTuple):
    asset: str
    number: int
    start: int
    end: int
    results: int
    failed: bool | None  # None while it runs


class _Ending(msgspec.Struct):
    facts: Facts
    health: Health


def _stretches(history: History, assets: list[str]) -> Iterator[_Stretch]:
    rows = history.rows(TRENDS, assets, columns=["time"])
    runs = pc.run_end_encode(rows["asset"].combine_chunks())
    split = np.split(times(rows), runs.run_ends.to_numpy())
    known = dict(zip(runs.values.to_pylist(), split, strict=False))
    replacements: dict[str, dict[int, bool]] = {asset: {} for asset in assets}
    for notice in NOTICES.records(history.rows(NOTICES, assets)):
        if notice.action == "replace" and notice.after is not None:
            # Recorded twice with no measurement between, the later entry corrects the earlier.
            replacements[notice.asset][notice.after] = notice.failed
    for asset, failed in replacements.items():
        if asset not in known:
            raise BadInput(f"The archive in {history.folder} has no results of {asset!r}.")
        ends = sorted(failed)
        parts = np.split(known[asset], np.searchsorted(known[asset], ends, "right"))
        outcomes = [*map(failed.get, ends), None]
        for number, (own, outcome) in enumerate(zip(parts, outcomes, strict=True), 1):
            if len(own):
                yield _Stretch(asset, number, int(own[0]), int(own[-1]), len(own), outcome)


def _described(history: History, stretches: list[_Stretch]) -> Iterator[Life]:
    """Adds what each one's last result says, with a query for each day on which some end."""
    days: defaultdict[int, dict[tuple[str, int], _Stretch]] = defaultdict(dict)
    for one in stretches:
        days[one.end // DAY_US][one.asset, one.end] = one
    for ending in days.values():
        assets, ends = zip(*ending, strict=True)
        rows = history.rows(RESULTS, set(assets), min(ends), max(ends) + 1, ["facts", "health"])
        for index, key in enumerate(zip(rows["asset"].to_pylist(), times(rows), strict=True)):
            if (found := ending.get(key)) is not None:
                (last,) = records_of(rows[index : index + 1], _Ending)
                # A replacement during learning is usually the last one, recorded a second time.
                repeated = found.number > 1 and last.health.state == "learning"
                yield Life(
                    history,
                    found.asset,
                    name=f"{found.asset}#{found.number}",
                    facts=last.facts,
                    start=found.start,
                    end=found.end,
                    replaced=found.failed is not None,
                    failed=bool(found.failed) and not repeated,
                    running_s=last.health.running_s,
                    count=found.results,
                )
