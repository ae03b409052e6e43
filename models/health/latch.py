"""One fault's level over time. It goes up at once, and down only after a calm stretch."""

import msgspec

from spallwatch.models import wording
from spallwatch.models.health.baseline_kernels import CONFIRM, RECENT
from spallwatch.models.health.detection import UNDECIDED, Detection
from spallwatch.models.health.history import DAY_US
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Finding
from spallwatch.schemas.vocabulary import LEVELS, Fault

LEVEL_RANKS = {level: rank for rank, level in enumerate(LEVELS, 1)}  # as indices of CONDITIONS


class Latch(msgspec.Struct):
    rank: int = 0
    flagged: int = 0  # measurements that have shown the fault, so a brief flare soon clears
    calm: int = 0  # measurements in a row that have been clear of its level
    confidence: float = UNDECIDED  # as last detected, like the next two
    channel: str | None = None
    other: Fault | None = None
    seen_us: int | None = None  # when its level last showed

    def update(
        self, fault: Fault, detections: list[Detection], time_us: int, limits: Limits
    ) -> tuple[list[Detection], bool]:
        """Returns the detections that support the level, and whether they fall short of it."""
        if not (detections or self.rank):
            self.calm, self.seen_us = 0, time_us
            return [], False
        raised = max([LEVEL_RANKS[d.level] for d in detections if not d.below_limit], default=0)
        kept = max([LEVEL_RANKS[d.level] for d in detections], default=0)
        self.flagged += raised > 0
        self.rank = max(self.rank, raised)
        self.calm = self.calm + 1 if kept < self.rank else 0
        if not self.calm or self.seen_us is None:
            self.seen_us = time_us
        days = limits.bearing_calm_days if fault == "bearing" else limits.calm_days
        # On a route, one calm measurement spans the days of several.
        long_ago = (time_us - self.seen_us) / DAY_US * min(self.calm, CONFIRM) >= days * CONFIRM
        if long_ago or self.calm >= min(max(self.flagged, RECENT), limits.max_calm_to_clear):
            self.rank, self.calm = kept, 0
        if support := [d for d in detections if d.evidence and LEVEL_RANKS[d.level] <= self.rank]:
            self.confidence, self.channel = max(d.confidence for d in support), support[0].channel
            self.other = support[0].other
        return support, raised < self.rank

    def finding(self, fault: Fault, reason: str) -> Finding:
        level = LEVELS[self.rank - 1]
        advice = wording.advice(fault, level, self.other)
        return Finding(fault, level, self.confidence, self.channel, reason, advice)
