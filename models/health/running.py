"""How long a machine has run, from the times of its measurements."""

from statistics import median_low

import msgspec

from spallwatch.models.limits import Limits

GAPS = 5  # the usual gap is the median of these


class RunningTime(msgspec.Struct):
    seconds: float = 0.0
    last_us: int | None = None
    gaps_s: list[float] = []

    def update(self, time_us: int, window_s: float, running: bool, limits: Limits) -> None:
        gap_s = 0.0 if self.last_us is None else max(time_us - self.last_us, 0) / 1e6
        self.last_us = time_us
        if gap_s > 2 * window_s:  # Windows cut from one recording say nothing of the schedule.
            self.gaps_s = [*self.gaps_s[1 - GAPS :], gap_s]
            usual_s = median_low(self.gaps_s)
            if len(self.gaps_s) == 2 and self.gaps_s[0] > limits.outage_factor * usual_s:
                # The first gap had nothing to be compared with when it was counted.
                corrected_s = self.seconds - self.gaps_s[0] + usual_s
                self.seconds = max(corrected_s, min(self.seconds, usual_s))
            if gap_s > limits.outage_factor * usual_s:
                gap_s = usual_s
        if running:
            self.seconds += gap_s
