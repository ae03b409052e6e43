"""Overall values and temperatures of bearings that were run to failure."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from spallwatch.agents.chain import Chain
from spallwatch.evaluation import health_runs
from spallwatch.evaluation.results import Cell, Exhibit, MissingData, ResultTable, RunOptions
from spallwatch.readers import ReadOptions, read_assets
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.readings import Label, readings
from spallwatch.schemas.records import Alert, Features, Prognosis, Readings, subject

# The labels below are model-labelled from the trends: the publishers give no onsets.
EARLY_COUNT, EARLY_RATIO = 10, 1.5  # A run is at its early level below this times that of these.
# The row, from 1, before which the temperature has shown nothing but warm-ups, stops and scatter.
HEATS_FROM = {"paderborn-B07": 6000, "paderborn-B17": 2125}
CREDIT = (
    "XJTU-SY: Wang and Lei, Xi'an Jiaotong University, with Sumyoung Technology. Paderborn: "
    "run-to-failure data of ball bearings under time-varying conditions, Paderborn University."
)
DEVELOPMENT = "These runs were in view when the limits were set: this is a development result."
Run = list[tuple[Prognosis, list[Alert]]]


def _keeping(*, without: tuple[str, ...]) -> Callable[[list[Readings]], list[Readings]]:
    def variant(rows: list[Readings]) -> list[Readings]:
        kept = ([v for v in r.values if {v.quantity, v.channel}.isdisjoint(without)] for r in rows)
        return [replace(row, values=values) for row, values in zip(rows, kept, strict=True)]

    return variant


# How a plant's sensor might have reported the same temperatures.
VARIANTS: dict[str, Callable[[list[Readings]], list[Readings]]] = {
    "as published": list,
    "no ambient": _keeping(without=("ambient",)),
    "only T1": _keeping(without=("ambient", "T2")),
    "only T2": _keeping(without=("ambient", "T1")),
    "every 10th row": lambda rows: rows[::10],
    "every 50th row": lambda rows: rows[::50],
}


class Flagged(NamedTuple):
    run: str
    points: int
    first: int | None  # the number of the first point with a finding, like the next two
    bearing: int | None
    danger: int | None
    early: int  # points that had a finding while the run was at its early level
    estimates: int  # of the remaining life, before the last point
    covered: int  # those whose 80% band holds the truth


class Heated(NamedTuple):
    run: str
    rows: int
    raised: list[int]  # the rows at which a temperature case was
    false: int  # of those, the ones outside a final heating
    heats: bool
    sensor_cases: int


def judged(records: Iterable[Readings]) -> Run:
    return [(one.rul, one.alerts) for one in Chain().outcomes(records)]


def tables_of(data: Path, rig: str) -> Iterator[tuple[str, list[Readings]]]:
    if not (paths := sorted((data / "trends").glob(f"{rig}-*.csv"))):
        raise MissingData(f"needs the {rig} tables in {data / 'trends'}")
    for path in paths:
        (asset,) = read_assets(path, ReadOptions())
        yield path.stem, [one for one in asset if isinstance(one, Readings)]


def flagged(name: str, run: Run, healthy_until: int) -> Flagged:
    results = [known for known, _ in run]

    def first(holds: Callable[[Prognosis], object]) -> int | None:
        return next((n for n, known in enumerate(results, 1) if holds(known)), None)

    end = results[-1].head.time
    lives = [(r.rul, (end - r.head.time) / SECOND_US) for r in results[:-1] if r.rul]
    return Flagged(
        name,
        len(results),
        first(lambda known: known.findings),
        first(lambda known: any(one.fault == "bearing" for one in known.findings)),
        first(lambda known: known.health.state == "danger"),
        sum(bool(known.findings) for known in results[:healthy_until]),
        len(lives),
        sum(rul.low <= left_s <= rul.high for rul, left_s in lives),
    )


def xjtu(data: Path) -> list[Flagged]:
    found = []
    for name, rows in tables_of(data, "xjtu"):
        levels = [row.values[0].value for row in rows]
        limit = EARLY_RATIO * median(levels[:EARLY_COUNT])
        last_early = max(number for number, level in enumerate(levels, 1) if level < limit)
        found.append(flagged(name, judged(rows), last_early))
    return found


def paderborn(data: Path, variants: Iterable[str] = VARIANTS) -> dict[str, list[Heated]]:
    found: dict[str, list[Heated]] = {variant: [] for variant in variants}
    for name, rows in tables_of(data, "paderborn"):
        number_of = {row.time: number for number, row in enumerate(rows, 1)}
        heats_from = HEATS_FROM.get(name, len(rows) + 1)
        for variant, runs in found.items():
            run = judged(VARIANTS[variant](rows))
            raised = [alert for _, alerts in run for alert in alerts if alert.event == "raised"]
            hot = [number_of[one.time] for one in raised if subject(one) == "temperature"]
            false = sum(number < heats_from for number in hot)
            runs.append(
                Heated(name, len(rows), hot, false, name in HEATS_FROM, len(raised) - len(hot))
            )
    return found


def overall(record: Features, *, peaks: bool) -> Readings:
    """What a sensor of overall values would have sent in place of this waveform."""
    values: list[tuple[Label, float | None]] = []
    for channel, raw in zip(record.head.channels, record.raw, strict=True):
        values.append((Label("acceleration_rms", channel, "g"), raw["std"]))
        if peaks:
            peak = max(raw["max"] - raw["mean"], raw["mean"] - raw["min"])
            values.append((Label("acceleration_peak", channel, "g"), peak))
            values.append((Label("crest_factor", channel, ""), peak / (raw["std"] or np.nan)))
    return readings(record.head.asset, record.head.time, values)


def _vibration_table(title: str, runs: list[Flagged], note: str) -> ResultTable:
    columns = ["Run", "Points", "First finding", "Bearing named", "Danger", "Flagged while early"]
    rows: list[list[Cell]] = [
        [*one[:6], f"{one.covered} of {one.estimates}" if one.estimates else None] for one in runs
    ]
    in_time = sum(one.first is not None and one.first < one.points for one in runs)
    covered, estimates = sum(one.covered for one in runs), sum(one.estimates for one in runs)
    score = (
        f"{in_time} of {len(runs)} are flagged before their last point, and "
        f"{sum(one.early > 0 for one in runs)} while early. The 80% band of the remaining life "
        f"holds the truth in {covered} of {estimates} estimates."
    )
    return ResultTable(title, [*columns, "Life in its band"], rows, f"{score} {note}")


def run(data: Path, options: RunOptions) -> list[Exhibit]:
    options.progress("XJTU-SY")
    early = f"A run is early until it stays above {EARLY_RATIO} times its first level."
    vibration = _vibration_table("XJTU-SY: acceleration RMS", xjtu(data), f"{early} {DEVELOPMENT}")
    options.progress("Paderborn")
    heated = paderborn(data)
    by_run: list[list[Cell]] = [
        [
            one.run,
            one.rows,
            HEATS_FROM.get(one.run),
            ", ".join(map(str, one.raised)) or None,
            one.sensor_cases,
        ]
        for one in heated["as published"]
    ]
    by_variant: list[list[Cell]] = [
        [
            variant,
            f"{sum(len(one.raised) > one.false for one in runs)} of {sum(o.heats for o in runs)}",
            sum(one.false for one in runs),
            sum(one.sensor_cases > 0 for one in runs),
        ]
        for variant, runs in heated.items()
    ]
    columns = ["Run", "Rows", "Heats from", "Temperature case at", "Sensor cases"]
    scores = [
        "Readings",
        "Final heatings raised",
        "Other temperature cases",
        "Runs with a sensor case",
    ]
    return [
        vibration,
        ResultTable("Paderborn: temperatures", columns, by_run, DEVELOPMENT),
        ResultTable("Paderborn, as other sensors would report it", scores, by_variant, CREDIT),
    ]


def from_waveforms(data: Path, options: RunOptions) -> list[Exhibit]:
    """The runs that have waveforms, judged by their overall values alone."""
    bearings, tables = health_runs.bearings(data, options), []
    for title, peaks in (("RMS", False), ("RMS, peak and crest factor", True)):
        runs = [
            flagged(
                one.name,
                judged(overall(record, peaks=peaks) for record in one.features),
                one.onset.healthy_until if one.onset else 0,
            )
            for one in bearings
            if one.failed
        ]
        note = "A run is early while `evaluate health` takes it to be healthy."
        tables.append(_vibration_table(f"PRONOSTIA and IMS: {title}", runs, note))
    return [*tables]
