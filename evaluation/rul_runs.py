"""Runs to failure as the remaining life sees them: as measured, and as they might have been.

The runs are few, and an estimate must not lean on their accidents: how long they were sound, how
often they were measured, and how fast they ended.
"""

from collections.abc import Iterable, Sequence
from itertools import cycle, islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spallwatch.evaluation import readings
from spallwatch.evaluation.health_runs import Bearing, Judged, rerun
from spallwatch.evaluation.results import MissingData
from spallwatch.schemas.records import Finding, Health, Prognosis

OLDER_BY = 10  # the healthy stretches of PRONOSTIA's runs differ by this factor
THINNED = 5  # PRONOSTIA's abrupt failures then span a few measurements, as they may in a plant
DENSER_BY = 10  # a wired sensor measures far more often in a life than these rigs did
SOUND_COUNT, WORN_COUNT = 2000, 20  # as long as PRONOSTIA's long lives, and its short failures
SLOWER_BY = 8  # PRONOSTIA's times in danger then reach an hour, as long as XJTU-SY's last steps
# An RMS does not say how much of the spectrum rose. The health stage takes an overall level's
# lead off it. In danger, the median run with waveforms has a damage only this far below its RMS.
BROAD_LEAD_DB = 3.0

MEASURED = "as measured"
EARLY = "blamed from the first finding"
OLDER = f"sound for {OLDER_BY} times as long"
SPARSE = f"one measurement in {THINNED}"
DENSE = f"measured {DENSER_BY} times as often"
ABRUPT = f"sound for {SOUND_COUNT:,} measurements and worn for {WORN_COUNT}"
SLOW = f"a step into danger, then {SLOWER_BY} times slower"
OVERALL = "by RMS, peak and crest factor"
BROAD = "RMS read as a waveform's broad rise"


class Seen(NamedTuple):
    """What the RUL stage is told of one bearing, at each measurement up to its failure."""

    healths: Sequence[Health]
    findings: Sequence[Sequence[Finding]]
    overall: bool = False


class Run(NamedTuple):
    name: str
    rig: str
    versions: dict[str, Seen]


def of_waveforms(bearing: Bearing, judged: Sequence[Judged]) -> Run:
    measured, features = _seen(one.rul for one in judged), list(bearing.features)
    # Counted back from the failure, so that the life stays the same.
    end = max(i for i, one in enumerate(measured.healths) if one.state != "stopped")
    sparse = _seen(one.rul for one in rerun(features[end % THINNED : end + 1 : THINNED]))
    by_values = readings.judged(readings.overall(one, peaks=True) for one in features)
    versions = {MEASURED: measured, EARLY: early(measured), OLDER: older(measured)}
    versions |= {SPARSE: sparse, ABRUPT: abrupt(versions[EARLY]), SLOW: slow(measured)}
    versions[DENSE] = dense(versions[EARLY])
    versions[OVERALL] = _seen(known for known, _ in by_values)
    return Run(bearing.name, bearing.kind or "", versions)


def of_tables(data: Path) -> list[Run]:
    """XJTU-SY's tables of RMS, if there are any, as the stages judge them."""
    try:
        tables = list(readings.tables_of(data, "xjtu"))
    except MissingData:
        return []
    runs = []
    for name, rows in tables:
        measured = _seen(known for known, _ in readings.judged(rows))
        versions = {MEASURED: measured, EARLY: early(measured), OLDER: older(measured)}
        versions[BROAD] = broad(versions[EARLY])
        versions[DENSE] = dense(versions[BROAD])
        runs.append(Run(name, "xjtu", versions | {ABRUPT: abrupt(versions[BROAD])}))
    return runs


def _seen(results: Iterable[Prognosis]) -> Seen:
    known = list(results)
    overall = bool(known[0].readings)
    return Seen([one.health for one in known], [one.findings for one in known], overall)


def early(seen: Seen) -> Seen:
    """As if each rise with a finding had been put down to the bearing at once."""
    healths = [
        replace(one, condition="abnormal") if found and one.condition == "normal" else one
        for one, found in zip(seen.healths, seen.findings, strict=True)
    ]
    return Seen(healths, [()] * len(healths), seen.overall)


def older(seen: Seen) -> Seen:
    """The same failure after a longer healthy life, since when wear begins is largely chance."""
    pairs = zip(seen.healths, seen.findings, strict=True)
    onset_s = next((one.running_s for one, found in pairs if found and one.risen), 0.0)
    added_s = (OLDER_BY - 1) * onset_s
    healths = [replace(one, running_s=one.running_s + added_s) for one in seen.healths]
    return seen._replace(healths=healths)


def abrupt(seen: Seen) -> Seen:
    """A long life that repeats its sound stretch, and then all its wear in a few measurements."""
    known = [one for one in seen.healths if one.level_db is not None]
    sound = list(takewhile(_is_sound, known)) or known[:1]
    stride = max(round(sum(one.condition != "normal" for one in known) / WORN_COUNT), 1)
    healths = [*islice(cycle(sound), SOUND_COUNT), *known[: len(sound) - 1 : -stride][::-1]]
    interval_s = float(np.median(np.diff([one.running_s for one in known])))
    healths = [replace(one, running_s=n * interval_s) for n, one in enumerate(healths)]
    return Seen(healths, [()] * len(healths), seen.overall)


def _is_sound(health: Health) -> bool:
    return health.condition == "normal" and 2 * (health.level_db or 0) < (health.warning_db or 0)


def broad(seen: Seen) -> Seen:
    healths = [
        one if one.level_db is None else replace(one, damage_db=one.level_db - BROAD_LEAD_DB)
        for one in seen.healths
    ]
    return Seen(healths, seen.findings)


def dense(seen: Seen) -> Seen:
    healths = _filled_in([one for one in seen.healths if one.level_db is not None], DENSER_BY, 1)
    return Seen(healths, [()] * len(healths), seen.overall)


def slow(seen: Seen) -> Seen:
    """Flagged only by its step into danger, after which it climbs slowly at the same interval."""
    known = [one for one in seen.healths if one.level_db is not None]
    step = next((i for i, one in enumerate(known) if one.condition == "danger"), len(known))
    healths = [replace(one, condition="normal") for one in known[:step]]
    healths += _filled_in(known[step:], SLOWER_BY, SLOWER_BY)
    return Seen(healths, [()] * len(healths))


def _filled_in(known: list[Health], times: int, slower_by: float) -> list[Health]:
    """So many times as many measurements, on straight lines between these."""
    healths = known[:1]
    for before, after in pairwise(known):
        step_s = (after.running_s - before.running_s) * slower_by / times
        start, end = np.array([(one.level_db, one.damage_db) for one in (before, after)], float)
        for n, (level_db, damage_db) in enumerate(
            np.linspace(start, end, times + 1)[1:].tolist(), 1
        ):
            like, age_s = after if n == times else before, healths[-1].running_s + step_s
            healths.append(replace(like, level_db=level_db, damage_db=damage_db, running_s=age_s))
    return healths
