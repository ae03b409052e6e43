"""Which of a replay's alerts came earlier than live, later, newly or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from math import inf
from typing import NamedTuple

from spallwatch.schemas.records import Alert, subject

VERDICTS = ("same", "earlier", "later", "new", "missing")


class Difference(NamedTuple):
    asset: str
    kind: str  # for a machine case, its fault
    event: str  # raised, escalated (to danger, also if raised as that) or cleared
    live: int | None
    replay: int | None

    @property
    def verdict(self) -> str:
        if self.live is None or self.replay is None:
            return "new" if self.live is None else "missing"
        if self.live == self.replay:
            return "same"
        return "earlier" if self.replay < self.live else "later"


class _Step(NamedTuple):
    time: int
    opened: int  # its case's span
    closed: float


_Key = tuple[str, str, str]


def compare(
    live: Iterable[Alert], replay: Iterable[Alert], spans: Mapping[str, tuple[int, int]]
) -> list[Difference]:
    """Pair the steps of cases that were open at one time.

    Each side's alerts come in the order in which they happened. `spans` holds each asset's first
    and last time of interest; an earlier alert counts only as the partner of one inside.
    """
    theirs, ours = _steps(live, spans), _steps(replay, spans)
    found = [
        Difference(*key, *times)
        for key in theirs | ours
        for times in _pairs(theirs[key], ours[key])
        if max(time or 0 for time in times) >= spans[key[0]][0]
    ]
    # A case raised as a danger is one alert. It is listed twice only if the two sides differ.
    raised = {d for d in found if d.event == "raised"}
    found = [d for d in found if d.event != "escalated" or d._replace(event="raised") not in raised]
    return sorted(found, key=lambda d: (d.asset, d.replay or d.live or 0, d.kind, d.event))


def _steps(
    alerts: Iterable[Alert], spans: Mapping[str, tuple[int, int]]
) -> dict[_Key, list[_Step]]:
    cases = defaultdict(list)
    for alert in alerts:
        if alert.kind != "silence":
            cases[alert.case].append(alert)
    steps: dict[_Key, list[_Step]] = defaultdict(list)
    next_opened: dict[tuple[str, str], float] = {}
    for events in reversed(cases.values()):
        asset, kind, opened = events[0].asset, subject(events[0]), events[0].time
        # A resolution bears the operator's time, which may be years after the measurements'.
        ended = events[-1].time if events[-1].event in ("cleared", "resolved") else inf
        closed = min(ended, next_opened.get((asset, kind), inf))
        next_opened[asset, kind] = opened
        for alert in events:
            names = {"raised", "escalated", "cleared"} & {alert.event}
            if (alert.event, alert.level) == ("raised", "danger"):
                names.add("escalated")
            for name in names if alert.time <= spans[asset][1] else ():
                steps[asset, kind, name].append(_Step(alert.time, opened, closed))
    return steps


def _pairs(live: list[_Step], replay: list[_Step]) -> Iterator[tuple[int | None, int | None]]:
    theirs, ours = ({step.time: step for step in side} for side in (live, replay))
    for time in theirs.keys() & ours.keys():
        del theirs[time], ours[time]
        yield time, time
    overlapping = [
        (abs(a.time - b.time), a.time, b.time)
        for a, b in product(theirs.values(), ours.values())
        if a.opened < b.closed and b.opened < a.closed
    ]
    for _, one, other in sorted(overlapping):
        if one in theirs and other in ours:
            del theirs[one], ours[other]
            yield one, other
    yield from ((time, None) for time in theirs)
    yield from ((None, time) for time in ours)
