"""The shaft's speed, followed among the lines of the spectrum from one that is roughly known.

Other lines form combs too: a belt's, a second shaft's, a neighbour's. So the speed is taken to stay
where it was for as long as its line does, and only lines that are new can show another speed.
"""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from spallwatch.dsp.compiled import helper, kernel
from spallwatch.dsp.levels import MM_S2_PER_G
from spallwatch.dsp.peaks import FIRST_CHANNEL, HEIGHT, HZ
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Build, Head

HARMONICS = 8  # that vote for a speed
RANGE_DB = 30.0  # A line this far below the strongest one has no vote.
# A line's frequency is known to this share of a bin, and a speed drifts by this much in a window.
BIN_ERROR, DRIFT = 0.375, 0.003
FAVOUR = 1.3  # the weight of the votes for the speed that is expected
FAINT_MM_S = 0.5  # A weaker line says nothing against the nameplate: IMS has one at 0.35.
PLAIN_DB = 22.0  # A line this high does not vanish by chance.
MERGED_BINS = 2.5  # Lines closer than this make one peak.
MEMORY = 4  # windows over which the shaft's line is averaged
STEADY_SHARE = 0.7  # of the recent windows: a line that shows in fewer is not missed


class Fit(msgspec.Struct, frozen=True):
    hz: float
    score: float  # 0 if no speed fits
    first_mm_s: float  # of its line at 1x, like the next
    first_db: float
    company: float  # how many of 2x to 4x show
    halves: float  # and of 0.5x and 1.5x


class Shaft(msgspec.Struct):
    hz: float = 0.0  # where its line was last clear
    line_mm_s: float = 0.0  # how strong that line has lately been
    line_db: float = 0.0  # and how high over the noise,
    shown: float = 0.0  # and in what share of the windows it was clear
    rival_hz: float = 0.0  # the best other comb that stood beside it
    belt_order: float = 0.0  # of a belt that has been found at fault
    varies: bool = False  # whether it has been found away from the nameplate's speed
    lost: bool = False  # whether a steady line is missing from the latest window

    @property
    def is_steady(self) -> bool:
        return self.shown >= STEADY_SHARE

    def find(self, lines: np.ndarray, head: Head, build: Build, limits: Limits) -> float | None:
        """The speed in rpm, or None if the shaft's lines do not show in this window."""
        bin_hz, given_hz = head.rate_hz / head.samples, (head.rpm or head.facts.rpm or 0) / 60
        measured, share = is_measured(head), limits.nameplate_share

        def near(hz: float, share: float) -> Fit:
            return Fit(*_best(lines, bin_hz, hz * (1 - share), hz * (1 + share), 3, 0.0))

        fit = near(given_hz, share / 3 if measured and head.facts.rpm else share)
        steady = self.is_steady
        if (self.varies or steady) and not measured:
            last = near(self.hz, share / 2)
            if last.first_db and (self.varies or abs(last.hz - given_hz) < share * given_hz):
                fit = last
        gone = steady and fit.first_mm_s < limits.gone_share * self.line_mm_s
        if not measured:
            low_hz, high_hz = limits.lowest_speed * given_hz, limits.highest_speed * given_hz
            if build.rpm_range:
                low_hz, high_hz = build.rpm_range[0] / 60, build.rpm_range[1] / 60
            low_hz = max(low_hz * (1 - share), limits.min_search_turns * bin_hz)
            other = Fit(*_best(lines, bin_hz, low_hz, high_hz * (1 + share), 1, fit.hz))
            # A faint line may only have sunk into the noise, and any may have merged with another.
            apart = gone and abs(other.hz - self.hz) >= MERGED_BINS * bin_hz
            crowded = apart and (abs(lines[:, HZ] - self.hz) < MERGED_BINS * bin_hz).any()
            if gone and (self.line_db < PLAIN_DB or crowded) and not build.rpm_range:
                is_louder = limits.gone_share * other.first_mm_s > self.line_mm_s
                other = replace(other, score=0.0) if is_louder else other
            if gone and not (apart or self.varies or build.rpm_range) and other.company < 2:
                other = replace(other, score=0.0)  # A line beside it may have swallowed it.
            belt_hz = (build.belt_order or self.belt_order) * (self.hz or given_hz)
            if belt_hz and not build.rpm_range and _is_belt(other.hz / belt_hz, share):
                other = replace(other, score=0.0)
            if self._has_moved(fit, other, gone, bool(build.rpm_range), limits):
                fit, gone = other, False
                self.varies |= abs(fit.hz - given_hz) > share * given_hz + bin_hz
            elif fit.score and not gone and other.score:
                self.rival_hz = other.hz
        clear, weight = fit.first_db >= limits.clear_line_db, 1 / MEMORY if self.hz else 1
        self.lost = gone and not clear
        if not self.lost:  # A stop must not make it forget.
            self.shown += (clear - self.shown) * weight
        if clear:
            self.line_mm_s += (fit.first_mm_s - self.line_mm_s) * weight
            self.line_db += (fit.first_db - self.line_db) * weight
            self.hz = fit.hz
        sure = clear or (fit.score and (steady or fit.company > 1))
        return 60 * fit.hz if sure and not self.lost else None

    def _has_moved(self, fit: Fit, other: Fit, gone: bool, has_range: bool, limits: Limits) -> bool:
        if other.first_db < limits.clear_line_db or other.score <= (gone or FAVOUR) * fit.score:
            return False
        if has_range:
            return True
        if not other.company or abs(other.hz / (self.rival_hz or math.inf) - 1) < 2 * DRIFT:
            return False
        unseen = (not self.hz or self.varies) and other.first_mm_s > FAINT_MM_S
        return gone or (unseen and fit.first_db < limits.clear_line_db and not other.halves)


def _is_belt(multiple: float, share: float) -> bool:
    """A belt's first two lines each head a comb."""
    return any(abs(multiple / number - 1) < share for number in (1, 2))


def is_measured(head: Head) -> bool:
    """`--rpm` gives one speed as both the nameplate's and the measurement's."""
    return head.rpm not in (None, head.facts.rpm)


@helper
def is_harmonic(hz: float, base_hz: float, bin_hz: float, most: int) -> bool:
    """Whether a line is one of the first harmonics of this frequency."""
    number = round(hz / base_hz)
    return 1 <= number <= most and abs(hz - number * base_hz) < BIN_ERROR * bin_hz + DRIFT * hz


@kernel
def _best(
    lines: np.ndarray, bin_hz: float, low_hz: float, high_hz: float, lowest: int, not_hz: float
) -> tuple[float, float, float, float, float, float]:
    """The Fit in this range whose harmonics hold the strongest lines, but for that at `not_hz`.

    Its lowest line may be any harmonic up to `lowest`.
    """
    velocity, top = np.empty(len(lines)), 1e-9
    for i in range(len(lines)):
        level = 0.0
        for column in range(FIRST_CHANNEL, lines.shape[1]):
            level = max(level, lines[i, column])
        velocity[i] = MM_S2_PER_G * level / (2 * math.pi * lines[i, HZ])
        top = max(top, velocity[i])
    best = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for seed in range(len(lines)):
        for number in range(1, lowest + 1):
            hz, slack = lines[seed, HZ] / number, BIN_ERROR * bin_hz / number
            if not (0 < low_hz <= hz + slack <= high_hz + 2 * slack) or abs(hz - not_hz) < bin_hz:
                continue
            score = first = height = company = halves = count = moment = inertia = 0.0
            for i in range(len(lines)):
                line_hz, line_db = lines[i, HZ], lines[i, HEIGHT]
                if not is_harmonic(line_hz, hz, bin_hz, HARMONICS):
                    halves += is_harmonic(line_hz, hz / 2, bin_hz, 3)
                    continue
                k = round(line_hz / hz)
                score += max(RANGE_DB + 20 * math.log10(velocity[i] / top + 1e-9), 1.0) / k
                if k == 1:
                    first, height = velocity[i], line_db
                company, count = company + (2 <= k <= 4), count + 1
                # A high, clear line places the speed best, and guides the search for the next.
                weight = 10 ** (min(line_db, RANGE_DB) / 10)
                moment, inertia = moment + weight * k * line_hz, inertia + weight * k * k
                hz = moment / inertia
            if score > best[1] and (height or count > 1):
                best = (hz, score, first, height, company, halves)
    return best
