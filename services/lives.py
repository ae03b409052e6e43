"""Each bearing's life between recorded replacements, for training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.schemas.codec import Record
from spallwatch.schemas.facts import Facts
from spallwatch.services.archive_tables import MEASUREMENTS, TRENDS
from spallwatch.services.history import History, as_measurement, times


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
        return len(
            self.history.rows(MEASUREMENTS, [self.asset], self.start, self.end + 1, ["time"])
        )

    def results(self) -> Iterator[Record]:
        return self.history.results(self.asset, start=self.start, end=self.end + 1)

    def measurements(self) -> Iterator[Record]:
        windows = self.history.scan(MEASUREMENTS, [self.asset], self.start, self.end + 1)
        return map(as_measurement, windows)


def lives(
    history: History, assets: Iterable[str] | None = None, kind: str | None = None
) -> list[Life]:
    """The lives of these assets or of all, and of this kind of machine or of any."""
    found = [life for asset in assets or history.assets() for life in _lives_of(history, asset)]
    return [life for life in found if kind is None or life.facts.kind == kind]


def _lives_of(history: History, asset: str) -> Iterator[Life]:
    known = times(history.rows(TRENDS, [asset], columns=["time"]))
    if not len(known):
        raise BadInput(f"The archive in {history.folder} has no results of {asset!r}.")
    replacements: dict[int, bool] = {}
    for notice in history.notices(asset):
        if notice["action"] == "replace" and notice["after"] is not None:
            # Recorded twice with no measurement between, the later entry corrects the earlier.
            replacements[notice["after"]] = notice["failed"]
    ends = sorted(replacements)
    stretches = np.split(known, np.searchsorted(known, ends, "right"))
    for number, (own, end) in enumerate(zip(stretches, [*ends, None], strict=True), 1):
        if not len(own):
            continue
        for last in history.results(asset, start=int(own[-1]), end=int(own[-1]) + 1):
            yield Life(
                history,
                asset,
                name=f"{asset}#{number}",
                facts=msgspec.convert(last["head"]["facts"], Facts),
                start=int(own[0]),
                end=int(own[-1]),
                replaced=end is not None,
                failed=end is not None and replacements[end],
                running_s=last["health"]["running_s"],
                count=len(own),
            )
