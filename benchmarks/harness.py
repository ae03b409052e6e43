"""What benchmarks share: timing beside peers, and the row of a table that reports it."""

import math
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

Work = Callable[[], object]

ROUNDS = 5
SHORTEST_S = 0.05  # quicker work is repeated until it takes this long, so that the clock can see it


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None  # None where there is no target


def compare(
    work: str,
    ours: Work,
    peers: Mapping[str, Work],
    *,
    per: int = 1,
    target: float | None = None,
    rounds: int = ROUNDS,
    clock: Callable[[], float] = time.process_time,
) -> Row:
    """Time `ours` and its peers in turns. Each call does `per` items; times are for one item."""
    mine, *theirs = timings([ours, *peers.values()], per=per, rounds=rounds, clock=clock)
    return ratio_row(work, mine, dict(zip(peers, theirs, strict=True)), target)


def timings(
    works: Sequence[Work],
    *,
    per: int = 1,
    rounds: int = ROUNDS,
    clock: Callable[[], float] = time.process_time,
) -> list[list[float]]:
    """The seconds for one item of each work in each round, after a call to warm up."""

    def seconds(work: Work, calls: int) -> float:
        began = clock()
        for _ in range(calls):
            work()
        return (clock() - began) / calls

    for work in works:
        seconds(work, 1)
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            once = seconds(work, 1)
            if once < SHORTEST_S:
                once = seconds(work, math.ceil(SHORTEST_S / max(once, 1e-6)))
            taken.append(once / per)
    return times


def ratio_row(
    work: str,
    ours: Sequence[float],
    peers: Mapping[str, Sequence[float]],
    target: float | None = None,
) -> Row:
    """A row from seconds per round: how many times longer the fastest peer takes than we do."""
    ranked = sorted(peers, key=lambda name: median(peers[name]))
    if not ranked:
        return Row(work, duration(median(ours)))
    ratios = [theirs / mine for mine, theirs in zip(ours, peers[ranked[0]], strict=True)]
    return Row(
        work,
        duration(median(ours)),
        ", ".join(f"{name} {duration(median(peers[name]))}" for name in ranked),
        f"{_short(median(ratios))}x ({_short(min(ratios))}-{_short(max(ratios))})",
        "" if target is None else f"{target:g}x",
        None if target is None else median(ratios) >= target,
    )


def growth_row(work: str, small_s: float, large_s: float) -> Row:
    """For an input and one ten times larger. The target leaves room for a timing's scatter."""
    both, growth = f"{duration(small_s)}, then {duration(large_s)}", large_s / small_s
    return Row(work, both, ratio=f"{growth:.1f}x", target="at most linear", met=growth < 12)


def peak_bytes(work: Work) -> int:
    """The most memory that Python, NumPy and Numba hold at once for `work`, once warm."""
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{_short(seconds * scale)} {unit}"


def _short(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
