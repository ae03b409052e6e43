"""Tell a stopped machine and a faulty sensor from a measurement that can be judged."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from spallwatch.dsp.levels import (
    BAND_EDGES,
    BANDS,
    CLIPPED,
    ENVELOPE,
    HUM,
    IMPULSIVENESS,
    OVERALL,
    RMS,
    STUCK,
)
from spallwatch.models.health.baseline import SEEDS, Baseline

STOPPED_RPM = 1.0
STOPPED_SHARE = 0.03  # of the nameplate speed: a tachometer at rest rarely reads exactly zero
STILL_G = 0.003  # twice what the IMS sensors read once the rig has stopped
STILL_RPM = 300.0  # a slower machine can run more quietly than that
# So can one whose spectrum has a hump this high: a sensor's own noise is level or falls with
# frequency. The stopped IMS rig shows 4 dB, and the healthy HIT-SM one 12 dB at 0.0003 g.
RESONANCE_DB = 8.0
# Nor does it fall this far across the middle bands: 1/f noise falls by 9 dB there.
SLOPE_DB, MIDDLE_BANDS = 12.0, 8
FIRST_STEADY_BAND = 2  # lower ones hold hum and drift
# A channel is quiet this far below its baseline, or already at the smaller drop if it then reads
# no more than neighbouring machines shake it (the PRONOSTIA rig's pauses read 0.04 g).
SILENT_DROP_DB = 20.0
QUIET_DROP_DB, QUIET_G = 12.0, 0.05
SENSOR_NOISE_G = 0.015  # what a MEMS accelerometer reads at rest
DB_PER_DECADE_OF_SPEED = 40.0  # unbalance, the steepest healthy source, grows with speed squared
STUCK_SHARE = 0.25
TEST_TONE_DB = 50.0  # only a generator is this far above its noise, and it may well repeat itself
CLIPPED_SHARE = 0.005  # noise clipped at 2.8 standard deviations
CLIPPED_DROP_DB = 3.0  # a bearing that outgrows the sensor's range does not get quieter
HUM_SHARE = 0.5
# Signs of impacts: a kurtosis of 4 (noise has 3, and clipping lowers it), or a new envelope line.
IMPULSIVE_DB = 6.0
NEW_LINE_DB = 10.0
# A fault that returns within this many measurements is held for as long, so that a loose
# connector makes two cases and not one per measurement.
INTERMITTENT = 10

_QUIET = "quiet"


class Checked(NamedTuple):
    stopped: str | None  # why the machine is taken to stand still
    faults: dict[int, str]  # what is wrong, by channel


class _Change(NamedTuple):
    """One window of one channel against the nearest baseline, in dB."""

    middle: float = 0.0  # of the median band
    overall: float = 0.0
    lately: float = 0.0  # overall, against the lowest of the latest sound windows instead
    envelope: float = 0.0
    slower: float = 0.0  # the drop that a lower speed may explain


class Sensors(msgspec.Struct):
    last: list[tuple[float, float]] = []  # each channel's RMS and level, to know a repeated window
    all_quiet: bool = False
    sound_for: int = INTERMITTENT  # measurements since the last fault
    intermittent: bool = False

    def check(self, rows: list[list[float]], head: dict, baseline: Baseline, bad: bool) -> Checked:
        """Judge one measurement's rows of levels. `bad` says that the bearing is flagged.

        A channel whose baseline turns out to be that of a standstill is made to learn it again.
        """
        last, self.last = self.last, [(row[RMS], row[OVERALL]) for row in rows]
        was_quiet, self.all_quiet = self.all_quiet, False
        rpm = head["rpm"]
        if rpm is not None and rpm < max(STOPPED_RPM, STOPPED_SHARE * (head["facts"]["rpm"] or 0)):
            return Checked(f"the shaft's speed is {rpm:.0f} rpm", {})

        faults, fallen = {}, set()
        known = baseline.nearest(rpm, head["rate_hz"], head["samples"])
        for c, row in enumerate(rows):
            change, still = _Change(), _is_still(row, rows, rpm)
            if known is not None and known.counts[c] >= SEEDS:
                healthy = known.levels[c, 0].tolist()
                decades = math.log10(known.rpm / rpm) if rpm and known.rpm else 0.0
                change = _Change(
                    _middle(row) - _middle(healthy),
                    row[OVERALL] - healthy[OVERALL],
                    row[OVERALL] - healthy[OVERALL] - min(baseline.recent[c, :, OVERALL].tolist()),
                    row[ENVELOPE] - healthy[ENVELOPE],
                    DB_PER_DECADE_OF_SPEED * max(decades, 0),
                )
                still &= change.overall < -QUIET_DROP_DB / 2  # It has run as quietly before.
            if fault := _fault(row, change, still, last[c : c + 1] == [self.last[c]], bad):
                faults[c] = fault
            elif change.middle + change.slower <= -QUIET_DROP_DB:
                fallen.add(c)  # Its own noise may keep it from being quiet at a stop.
            elif change.middle >= QUIET_DROP_DB and not bad:
                step_db = change.middle - max(float(baseline.floors[c, 0]), 0)
                if _has_started(row, change, step_db, rpm):
                    baseline.forget(c)

        quiet = [c for c in faults if faults[c] is _QUIET]
        if quiet and len(faults) + len(fallen) == len(rows):
            self.all_quiet = True
            # Against a tachometer, one silent window may be a stop that it has not yet reported.
            if rpm is None or not was_quiet:
                loudest = max(rows[c][RMS] for c in quiet)
                return Checked(f"vibration has died away to {loudest:.2g} g", {})
        for c in quiet:
            faults[c] = f"reads only {rows[c][RMS]:.2g} g on a running machine: it may be unplugged"
        return Checked(None, faults)

    def report(self, faults: dict[int, str], names: list[str]) -> str | None:
        """The sensor fault of a running machine in words, held while it comes and goes."""
        if faults:
            if self.sound_for:
                self.intermittent = self.sound_for < INTERMITTENT
            self.sound_for = 0
            return "; ".join(f"channel {names[c]} {faults[c]}" for c in faults)
        self.sound_for = min(self.sound_for + 1, INTERMITTENT)
        if self.intermittent and self.sound_for < INTERMITTENT:
            return "a sensor fault keeps coming and going"
        return None


def _is_still(row: list[float], rows: list[list[float]], rpm: float | None) -> bool:
    """Whether a channel, and every other that is about as faint, reads only its own noise."""
    if row[RMS] >= STILL_G or (rpm is not None and rpm <= STILL_RPM):
        return False
    reach = 10 ** (QUIET_DROP_DB / 20)
    alike = [other for other in rows if row[RMS] / reach <= other[RMS] <= row[RMS] * reach]
    return not any(other[RMS] >= STILL_G or _resonates(other) for other in alike)


def _fault(row: list[float], change: _Change, still: bool, repeated: bool, bad: bool) -> str | None:
    if row[RMS] == 0:
        return "is flat"
    drop_db = -min(change.middle, change.overall) - change.slower
    if still or drop_db >= (QUIET_DROP_DB if row[RMS] < QUIET_G else SILENT_DROP_DB):
        return "reads only mains hum, as if unplugged" if row[HUM] > HUM_SHARE else _QUIET
    if row[STUCK] >= STUCK_SHARE:
        return f"is stuck on one value for {row[STUCK]:.0%} of the window"
    if repeated and 20 * math.log10(row[RMS]) - _middle(row) < TEST_TONE_DB:
        return "is stuck: it repeats the previous window"
    by_bearing = (bad or _impacts(row, change)) and change.lately > -CLIPPED_DROP_DB
    if row[CLIPPED] >= CLIPPED_SHARE and not by_bearing:
        return f"is clipped in {row[CLIPPED]:.1%} of its samples, and not by the bearing"
    return None


def _middle(levels: list[float]) -> float:
    return sorted(levels[:BANDS])[BANDS // 2]


def _resonates(row: list[float]) -> bool:
    density = (row[:BANDS] - 10 * np.log10(np.diff(BAND_EDGES)))[FIRST_STEADY_BAND:]
    hump_db = np.max(density - np.minimum.accumulate(density))
    return bool(hump_db >= RESONANCE_DB or np.ptp(density[:MIDDLE_BANDS]) >= SLOPE_DB)


def _impacts(row: list[float], change: _Change) -> bool:
    return row[IMPULSIVENESS] > IMPULSIVE_DB or change.envelope > NEW_LINE_DB


def _has_started(row: list[float], change: _Change, step_db: float, rpm: float | None) -> bool:
    """Whether the baseline was learned before the machine started or the sensor was plugged in.

    No bearing lifts a near-silent spectrum that far in one step without impacts.
    """
    before_g = 10 ** ((row[OVERALL] - change.overall) / 20)
    from_noise = step_db >= QUIET_DROP_DB and before_g < SENSOR_NOISE_G
    from_rest = step_db >= SILENT_DROP_DB and before_g < QUIET_G and rpm is None
    return (from_noise or from_rest) and not _impacts(row, change)
