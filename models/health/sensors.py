"""Tell a stopped machine and a faulty sensor from a measurement that can be judged."""

import math

import msgspec
import numpy as np

from spallwatch.dsp import levels
from spallwatch.dsp.levels import BANDS, CLIPPED, ENVELOPE, HUM, LEVEL_COUNT, OVERALL, RMS, STUCK
from spallwatch.models.health.baseline import Baseline
from spallwatch.models.health.baseline_kernels import AVERAGE, SEEDS, USUAL
from spallwatch.models.limits import Limits
from spallwatch.schemas.records import Head

LevelRow = list[float]  # one channel of a Levels table

FIRST_STEADY_BAND = 2  # lower ones hold hum and drift
MIDDLE_BANDS = 8  # from there, below the slope of the anti-aliasing filter
DB_PER_DECADE_OF_SPEED = 40.0  # unbalance, the steepest healthy source, grows with speed squared
_QUIET = "quiet"


class _Change(msgspec.Struct, frozen=True):
    """One window of one channel against the nearest baseline, in dB."""

    middle: float = 0.0  # of the median band
    overall: float = 0.0
    lately: float = 0.0  # of the overall level, against the quietest of the recent windows
    envelope: float = 0.0
    slower: float = 0.0  # the drop that a lower speed may explain


_NO_CHANGE = _Change()


class Turning(msgspec.Struct):
    """What the lines of the spectrum say of the shaft."""

    head: Head  # with the speed that chooses the operating state
    lost: bool = False  # Its lines used to show, and do not.
    begun: bool = False  # They show for the first time.
    ran: bool = False  # They have shown steadily, so the baseline is no standstill's.


class Sensors(msgspec.Struct):
    last: list[tuple[float, float]] = []  # each channel's RMS and level, to detect a repeat
    running_db: float = -math.inf  # the level at which the shaft's line last showed
    all_quiet: bool = False
    sound_for: float = math.inf  # measurements since the last fault
    intermittent: bool = False

    def check(
        self,
        rows: list[LevelRow],
        head: Head,
        turning: Turning,
        baseline: Baseline,
        flagged: bool,
        limits: Limits,
    ) -> tuple[str | None, dict[int, str]]:
        """Why the machine is taken to stand still, if it is, and what is wrong with each channel.

        `flagged` says that the asset has a finding. A channel whose baseline turns out to be that
        of a standstill is made to learn it again.
        """
        last, self.last = self.last, [(row[RMS], row[OVERALL]) for row in rows]
        was_quiet, self.all_quiet = self.all_quiet, False
        rpm, nameplate_rpm = head.rpm, head.facts.rpm or 0
        if rpm is not None and rpm < max(limits.stopped_rpm, limits.stopped_share * nameplate_rpm):
            return f"the shaft's speed is {rpm:.0f} rpm", {}

        # Where the shaft's line has gone or has come, half the usual change is a stop or a start.
        loudest_db = max([level for _, level in self.last])
        if turning.lost and not rpm and loudest_db < self.running_db - limits.quiet_drop_db / 2:
            if all(row[RMS] and row[HUM] <= limits.hum_share for row in rows):
                return "the shaft's lines have gone, and the vibration has fallen", {}
        else:
            self.running_db = loudest_db if not turning.lost else self.running_db

        faults, fallen = {}, set()
        changes = _changes(rows, baseline, turning.head)
        for c, row in enumerate(rows):
            change, still = changes.get(c, _NO_CHANGE), _is_still(row, rows, rpm, limits)
            if c in changes:
                # A channel that has always been about this quiet belongs to a quiet machine.
                still &= change.overall < -limits.quiet_drop_db / 2
            repeated = last[c : c + 1] == [self.last[c]]
            if fault := _fault(row, change, still, repeated, flagged, limits):
                faults[c] = fault
            elif change.middle + change.slower <= -limits.quiet_drop_db:
                fallen.add(c)  # A noisy sensor falls at a stop, but never reads as quiet.
            elif turning.begun and change.overall >= limits.quiet_drop_db / 2:
                if not _impacts(row, change, limits):
                    baseline.forget(c)
            elif change.middle >= limits.quiet_drop_db and not (flagged or turning.ran):
                step_db = change.middle - max(float(baseline.floors[c, AVERAGE]), 0)
                if _has_started(row, change, step_db, rpm, limits):
                    baseline.forget(c)

        quiet = [c for c in faults if faults[c] is _QUIET]
        if quiet and len(faults) + len(fallen) == len(rows):
            self.all_quiet = True
            # A tachometer may report a stop late, so the first quiet window counts as a stop.
            if rpm is None or not was_quiet:
                loudest = max(rows[c][RMS] for c in quiet)
                return f"vibration has died away to {loudest:.2g} g", {}
        for c in quiet:
            faults[c] = f"reads only {rows[c][RMS]:.2g} g on a running machine: it may be unplugged"
        return None, faults

    def report(self, faults: dict[int, str], names: list[str], limits: Limits) -> str | None:
        """The sensor fault of a running machine in words, held while it comes and goes."""
        if faults:
            if self.sound_for:
                self.intermittent = self.sound_for < limits.intermittent_count
            self.sound_for = 0.0
            return "; ".join(f"channel {names[c]} {faults[c]}" for c in faults)
        self.sound_for += 1
        if self.intermittent and self.sound_for < limits.intermittent_count:
            return "a sensor fault keeps coming and going"
        return None


def _changes(rows: list[LevelRow], baseline: Baseline, head: Head) -> dict[int, _Change]:
    """Those of the channels that have a baseline."""
    if (known := baseline.nearest(head)[0]) is None:
        return {}
    decades = math.log10(known.rpm / head.rpm) if head.rpm and known.rpm else 0.0
    usual, recent = (
        known.levels[:, USUAL, :LEVEL_COUNT].tolist(),
        baseline.recent[:, :, OVERALL].tolist(),
    )
    changes = {}
    for c, row in enumerate(rows):
        if known.counts.item(c, OVERALL) >= SEEDS:
            overall = row[OVERALL] - usual[c][OVERALL]
            changes[c] = _Change(
                _middle(row) - _middle(usual[c]),
                overall,
                overall - min(recent[c]),
                row[ENVELOPE] - usual[c][ENVELOPE],
                DB_PER_DECADE_OF_SPEED * max(decades, 0),
            )
    return changes


def _is_still(row: LevelRow, rows: list[LevelRow], rpm: float | None, limits: Limits) -> bool:
    """Whether a channel, and every other that is about as faint, reads only its own noise."""
    if row[RMS] >= limits.still_g or (rpm is not None and rpm <= limits.still_rpm):
        return False
    reach = 10 ** (limits.quiet_drop_db / 20)
    alike = [other for other in rows if row[RMS] / reach <= other[RMS] <= row[RMS] * reach]
    return not any(other[RMS] >= limits.still_g or _resonates(other, limits) for other in alike)


def _fault(
    row: LevelRow, change: _Change, still: bool, repeated: bool, flagged: bool, limits: Limits
) -> str | None:
    if row[RMS] == 0:
        return "is flat"
    drop_db = -min(change.middle, change.overall) - change.slower
    needed_db = limits.quiet_drop_db if row[RMS] < limits.quiet_g else limits.silent_drop_db
    if still or drop_db >= needed_db:
        return "reads only mains hum, as if unplugged" if row[HUM] > limits.hum_share else _QUIET
    if row[STUCK] >= limits.stuck_share:
        return f"is stuck on one value for {row[STUCK]:.0%} of the window"
    if repeated and 20 * math.log10(row[RMS]) - _middle(row) < limits.test_tone_db:
        return "is stuck: it repeats the previous window"
    as_loud = change.lately > -limits.clipped_drop_db
    by_bearing = as_loud and (flagged or _impacts(row, change, limits))
    if row[CLIPPED] >= limits.clipped_share and not by_bearing:
        return f"is clipped in {row[CLIPPED]:.1%} of its samples, and not by the bearing"
    return None


def _middle(row: LevelRow) -> float:
    return sorted(row[:BANDS])[BANDS // 2]


def _resonates(row: LevelRow, limits: Limits) -> bool:
    """A sensor's own noise is level or falls gently with frequency, and a machine's is not."""
    density = (row[:BANDS] - 10 * np.log10(np.diff(levels.BAND_EDGES)))[FIRST_STEADY_BAND:]
    hump_db = np.max(density - np.minimum.accumulate(density))
    slope_db = np.ptp(density[:MIDDLE_BANDS])
    return bool(hump_db >= limits.resonance_db or slope_db >= limits.noise_slope_db)


def _impacts(row: LevelRow, change: _Change, limits: Limits) -> bool:
    impulsive = row[levels.IMPULSIVENESS] > limits.impact_kurtosis_db
    return impulsive or change.envelope > limits.impact_line_db


def _has_started(
    row: LevelRow, change: _Change, step_db: float, rpm: float | None, limits: Limits
) -> bool:
    """Whether the baseline was learned before the machine started or the sensor was plugged in.

    No bearing lifts a near-silent spectrum that far in one step without impacts.
    """
    before_g = 10 ** ((row[OVERALL] - change.overall) / 20)
    from_noise = step_db >= limits.quiet_drop_db and before_g < limits.sensor_noise_g
    from_rest = step_db >= limits.silent_drop_db and before_g < limits.quiet_g and rpm is None
    return (from_noise or from_rest) and not _impacts(row, change, limits)
