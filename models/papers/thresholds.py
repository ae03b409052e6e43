"""Euldji et al.'s thresholds: warn at twice the initial RMS, and call danger at ten times."""

import math
from typing import Any

import msgspec

from spallwatch.models.health.monitor import health_record

WARNING, DANGER = 2.0, 10.0
INITIAL = 50  # the paper averages the RMS "at the start of the operation", without a count


class PaperRule(msgspec.Struct):
    count: int = 0
    initial_rms: float = 0.0

    def update(self, rms: float) -> dict[str, Any]:
        """The Health record for the first channel's RMS, but for its running time."""
        if self.count < INITIAL:
            if rms > 0:
                self.count += 1
                self.initial_rms += (rms - self.initial_rms) / self.count
            reason = f"Learning the initial RMS: measurement {self.count} of {INITIAL}."
            return health_record("learning", reason, condition="normal")
        ratio = rms / self.initial_rms
        state = "danger" if ratio >= DANGER else "abnormal" if ratio >= WARNING else "normal"
        return health_record(
            state,
            f"{state.capitalize()}: RMS is {ratio:.1f} times its initial value.",
            condition=state,
            level_db=20 * math.log10(ratio) if ratio else None,
            warning_db=20 * math.log10(WARNING),
            danger_db=20 * math.log10(DANGER),
        )
