"""Tell a stopped machine and a faulty sensor from a measurement that can be judged."""

import math
from typing import NamedTuple

import msgspec

from spallwatch.dsp.levels import BANDS, CLIPPED, HUM, IMPULSIVENESS, OVERALL, RMS, STUCK
from spallwatch.models.baseline import SEEDS, Baseline

STOPPED_RPM = 1.0
STOPPED_SHARE = 0.03  # of the nameplate speed: a tachometer at rest rarely reads exactly zero
STILL_G = 0.003  # twice what the IMS sensors read once the rig has stopped
STILL_RPM = 300.0  # a slower machine can run more quietly than that
# A channel is quiet this far below its baseline, or already at the smaller drop if it then reads
# no more than neighbouring machines shake it (the PRONOSTIA rig's pauses read 0.04 g).
SILENT_DROP_DB = 20.0
QUIET_DROP_DB, QUIET_G = 12.0, 0.05
DB_PER_DECADE_OF_SPEED = 40.0  # unbalance, the steepest healthy source, grows with speed squared
STUCK_SHARE = 0.25
CLIPPED_SHARE = 0.005  # noise clipped at 2.8 standard deviations
HUM_SHARE = 0.5
IMPULSIVE_DB = 6.0  # a kurtosis of 4; noise has 3, and clipping lowers it
# A fault that returns within this many measurements is held for as long, so that a loose
# connector makes two cases and not one per measurement.
INTERMITTENT = 10


class Checked(NamedTuple):
    stopped: str | None  # why the machine is taken to stand still
    faults: dict[int, str]  # what is wrong, by channel


class Sensors(msgspec.Struct):
    last: list[tuple[float, float]] = []  # each channel's RMS and level, to know a repeated window
    all_quiet: bool = False
    sound_for: int = INTERMITTENT  # measurements since the last fault
    intermittent: bool = False

    def check(self, rows: list[list[float]], head: dict, baseline: Baseline, bad: bool) -> Checked:
        """Judge one measurement's rows of levels. `bad` says that the bearing is flagged."""
        last, self.last = self.last, [(row[RMS], row[OVERALL]) for row in rows]
        was_quiet, self.all_quiet = self.all_quiet, False
        rpm = head["rpm"]
        if rpm is not None and rpm < max(STOPPED_RPM, STOPPED_SHARE * (head["facts"]["rpm"] or 0)):
            return Checked(f"the shaft's speed is {rpm:.0f} rpm", {})

        faults, quiet = {}, []
        known = baseline.nearest(rpm, head["rate_hz"], head["samples"])
        for c, row in enumerate(rows):
            drop = rise = 0.0
            if known is not None and known.counts[c] >= SEEDS:
                healthy = known.levels[c, 0].tolist()
                floor = _middle(row) - _middle(healthy)
                rise = row[OVERALL] - healthy[OVERALL]
                slower = math.log10(known.rpm / rpm) if rpm and known.rpm else 0.0
                drop = -min(floor, rise) - DB_PER_DECADE_OF_SPEED * max(slower, 0)
                if not bad and _was_at_rest(healthy, floor, row):
                    baseline.forget(c)
            still = row[RMS] < STILL_G and (rpm is None or rpm > STILL_RPM)
            if row[RMS] == 0:
                faults[c] = "is flat"
            elif still or drop >= (QUIET_DROP_DB if row[RMS] < QUIET_G else SILENT_DROP_DB):
                if row[HUM] > HUM_SHARE:
                    faults[c] = "reads only mains hum, as an unplugged sensor does"
                else:
                    quiet.append(c)
            elif row[STUCK] >= STUCK_SHARE:
                faults[c] = f"is stuck on one value for {row[STUCK]:.0%} of the window"
            elif last[c : c + 1] == [self.last[c]]:
                faults[c] = "is stuck: it repeats the previous window"
            elif row[CLIPPED] >= CLIPPED_SHARE and not (
                row[IMPULSIVENESS] > IMPULSIVE_DB or (bad and rise > 0)
            ):
                faults[c] = f"is clipped in {row[CLIPPED]:.1%} of its samples, not by impacts"

        if quiet and len(quiet) + len(faults) == len(rows):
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
            return "; ".join(f"channel {names[c]} {faults[c]}" for c in sorted(faults))
        self.sound_for = min(self.sound_for + 1, INTERMITTENT)
        if self.intermittent and self.sound_for < INTERMITTENT:
            return "a sensor fault keeps coming and going"
        return None


def _middle(levels: list[float]) -> float:
    return sorted(levels[:BANDS])[BANDS // 2]


def _was_at_rest(healthy: list[float], floor_rise_db: float, row: list[float]) -> bool:
    """Whether a baseline was learned before the machine started or the sensor was plugged in.

    No bearing lifts a near-silent spectrum that far in one step without impacts.
    """
    return (
        floor_rise_db >= QUIET_DROP_DB
        and healthy[OVERALL] < 20 * math.log10(QUIET_G / 2)
        and row[IMPULSIVENESS] < IMPULSIVE_DB
    )
