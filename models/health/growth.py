"""How far some lines' velocity has grown, and the warning that says so."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spallwatch.models.health.baseline import COLUMN
from spallwatch.models.health.detection import Detection, Observation, warning
from spallwatch.models.health.noise import shared_db
from spallwatch.models.wording import Evidence
from spallwatch.schemas.vocabulary import Fault

Velocities = list[list[float]]  # in mm/s, by channel and then by line

SCATTER_DB = 2.0  # A line that has risen less has not grown.
FEW_TURNS = 4.0  # in a window: noise then moves a line twice as far
NOTABLE_SHARE = 1 / 4  # of the growth that is needed: a smaller line's doubling does not count
ALONE = (1 / 4,)  # the weight of a line with no family, which must grow twice as much


class Growth(NamedTuple):
    now: Velocities
    gained: Velocities
    strength: float  # 1 at the limits

    def warning(
        self,
        fault: Fault,
        name: str,
        seen: Observation,
        strength: float,
        at: tuple[int, int] | None = None,
        other: Fault | None = None,
    ) -> Detection:
        """`at` is the channel and the line to quote. By default, the first where it grew most."""
        channel, line = at or (self.gained.index(max(self.gained)), 0)
        now = self.now[channel][line]
        evidence: Evidence = {"line": (name, now - self.gained[channel][line], now)}
        return warning(fault, evidence, seen.head.channels[channel], strength, other)


def in_mm_s(levels_db: np.ndarray) -> Velocities:
    """0 where a line was not measured."""
    return [
        [0.0 if math.isnan(db) else 10 ** (db / 20) for db in row] for row in levels_db.tolist()
    ]


def largest(velocities: Velocities) -> float:
    return max(map(max, velocities))


def columns_of(first: str, count: int = 1) -> slice:
    return slice(COLUMN[first], COLUMN[first] + count)


def growth_of(seen: Observation, first: str, weights: Sequence[float]) -> Growth:
    """That of as many indicators as there are weights, from `first` on."""
    limits, found, columns = seen.limits, seen.comparison, columns_of(first, len(weights))
    now, rises_db = in_mm_s(seen.now(columns)), found.rises[:, columns].tolist()
    overall = columns_of("velocity")
    usual = in_mm_s(seen.now(overall) - found.steady[:, overall])
    gained, strength = [], 0.0
    for c, load_db in enumerate(shared_db(found)):
        # The lines of a rough machine scatter more.
        needed = max(limits.growth_mm_s, limits.growth_share * usual[c][0])
        needed *= 2 if seen.turns < FEW_TURNS else 1
        row, squares, doubled = [0.0] * len(weights), 0.0, 0.0
        for line, weight in enumerate(weights):
            if (rise_db := rises_db[c][line] - load_db) <= SCATTER_DB:
                continue
            row[line] = now[c][line] * (1 - 10 ** (-rise_db / 20))
            share, doubling = row[line] / needed, rise_db / limits.line_db
            # A line counts in full once it has doubled, so a large one's scatter does not.
            squares += weight * (share * min(doubling, 1) ** 3) ** 2
            doubled = max(doubled, doubling) if share > NOTABLE_SHARE else doubled
        gained.append(row)
        strength = max(strength, min(math.sqrt(squares), doubled))
    return Growth(now, gained, strength)
