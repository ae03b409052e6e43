"""The archive's files and queries, with no server."""

import itertools
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas
import pytest
from msgspec.structs import replace

from spallwatch.agents.chain import Chain
from spallwatch.archive import files as archive_files
from spallwatch.archive import history
from spallwatch.archive import staging as archive_staging
from spallwatch.archive import upkeep as archive_upkeep
from spallwatch.archive.history import History
from spallwatch.archive.lives import lives
from spallwatch.archive.tables import DAY_US, MEASUREMENTS, TRENDS
from spallwatch.archive.upkeep import compact, sweep
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.dashboard.figures import LOCAL
from spallwatch.dashboard.trends import trend_figures
from spallwatch.errors import BadInput
from spallwatch.schemas import codec
from spallwatch.schemas.measurement import measurement_id
from spallwatch.schemas.readings import Label, readings
from spallwatch.schemas.records import Build, Command
from spallwatch.settings import Settings
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.machine import Machine
from tests.harness import ROOT

NAME = '../=cmd|"<b>ü'
START = 1_077_926_400_000_000  # 2004-02-28
HOUR_US = DAY_US // 24
COUNT, REPLACED_AFTER = 130, 119
MACHINE = Machine(samples=2048)
ASSET = Asset(NAME, MACHINE, fault="outer", onset=70, failure=120)
REPLACE = Command(id="1", asset=NAME, time=1_800_000_000_000_000, action="replace", failed=True)


@pytest.fixture(scope="module")
def records():
    """What one bearing's life, and the start of the next, put on the archived topics."""
    chain, found = Chain(), []
    for index in range(COUNT):
        raw = ASSET.measurement(index % (REPLACED_AFTER + 1), START + index * HOUR_US)
        for record in [raw] + [REPLACE] * (index == REPLACED_AFTER):
            outcome = chain.feed(record)
            found += [outcome.denoised] * (record is raw) + [outcome.rul, *outcome.alerts]
    return [codec.decode(codec.encode(record)) for record in found]


def of_type(records, name):
    return [record for record in records if type(record).__name__ == name]


def of_asset(record, asset):
    return replace(record, head=replace(record.head, asset=asset))


def fill(folder, records, batch=50):
    with ArchiveWriter(folder) as writer:
        for first in range(0, len(records), batch):
            for record in records[first : first + batch]:
                writer.add(record)
            writer.commit()
    return History(folder)


def test_figures_build_speed_and_advice_are_kept(records, tmp_path):
    build = Build(teeth=23, rpm_range=[900.0, 1800.0], estimated_orders=[[3.5, 5.5, 2.3, 0.4]])
    result, (alert, *_) = of_type(records, "Prognosis")[0], of_type(records, "Alert")
    figures = [replace(result.figures[0], channel=name, rms_g=n) for n, name in enumerate("HV")]
    result = replace(result, build=build, figures=figures, shaft_rpm=1234.0)
    archive = fill(tmp_path, [result, alert])
    assert list(archive.results(NAME)) == [result]
    assert archive.alerts(NAME) == [alert] and alert.advice and alert.figures
    trend = archive.trend(NAME)
    assert [trend[name][0] for name in ("rms_g:H", "rms_g:V", "shaft_rpm")] == [0, 1, 1234]


def test_an_archive_without_figures_still_gives_its_curves():
    trend = History(ROOT / "tests" / "stored" / "archive-1").trend("old")
    _, rms = trend_figures(trend, [], None, LOCAL)["acceleration"]["data"]
    assert (rms["name"], rms["y"]) == ("RMS (first, with offset)", [pytest.approx(0.74313)])


def count(folder, table):
    return duckdb.sql(f"select count(*) from '{folder}/{table}/*/*.parquet'").fetchall()[0][0]


@pytest.fixture(scope="module")
def archive(records, tmp_path_factory):
    return fill(tmp_path_factory.mktemp("archive"), records)


def test_records_come_back_as_they_went_in(archive, records):
    assert list(archive.results(NAME)) == of_type(records, "Prognosis")
    alerts = archive.alerts(NAME)
    assert alerts == of_type(records, "Alert") != []
    assert [a.id for a in archive.recent_alerts(2)] == [a.id for a in alerts[:-3:-1]]
    assert archive.recent_alerts(1, ["raised"]) == [] != archive.recent_alerts(99, ["raised"])
    assert archive.assets() == [NAME]


def test_a_range_holds_its_start_and_not_its_end(archive, records):
    trend = archive.trend(NAME, start=START + 23 * HOUR_US, end=START + 100 * HOUR_US)
    expected = of_type(records, "Prognosis")[23:100]
    assert trend["time"].tolist() == [r.head.time for r in expected]
    assert trend["rms"].tolist() == [r.features["rms"] for r in expected]
    assert trend["state"].tolist() == [r.health.state for r in expected]


def test_windows_are_spread_evenly_and_end_with_the_latest(archive, records):
    sent = of_type(records, "Denoised")
    assert [w.raw for w in archive.windows(NAME, 4)] == [sent[i].raw for i in (0, 43, 86, 129)]
    assert [w.head for w in archive.windows(NAME)] == [sent[-1].head]
    assert archive.windows(NAME, end=START + HOUR_US + 1)[0].head == sent[1].head
    assert len(archive.windows(NAME, 500)) == COUNT


def test_what_is_not_there_is_empty(archive, tmp_path):
    for source in (archive, History(tmp_path / "none")):
        assert len(source.trend("other")["rms"]) == 0
        assert source.windows("other") == source.alerts("other") == source.notices("other") == []


def test_duckdb_and_pandas_read_it_and_names_stay_out_of_paths(archive):
    days = duckdb.sql(
        f"select date::varchar, asset, count(*) from '{archive.folder}/results/*/*.parquet' "
        "group by all order by 1"
    ).fetchall()
    assert days[:2] == [("2004-02-28", NAME, 24), ("2004-02-29", NAME, 24)]
    frame = pandas.read_parquet(archive.folder / "measurements").sort_values("time")
    assert np.array_equal(np.frombuffer(frame.raw.iloc[0], "<f4"), ASSET.window(0)[0][0])
    assert not [path for path in archive.folder.parent.rglob("*") if "cmd" in path.name]


def test_lives_end_at_replacements_whatever_the_operators_clock_says(archive):
    first, second = lives(archive)
    assert (first.count, first.failed, first.replaced) == (REPLACED_AFTER + 1, True, True)
    assert (second.count, second.sampled, second.failed, second.replaced) == (10, 10, False, False)
    assert first.running_s == pytest.approx(REPLACED_AFTER * 3600, rel=0.02)
    ids = [result.head.id for result in first.results()]
    assert list(map(measurement_id, first.measurements())) == ids


def test_a_failure_recorded_again_soon_after_is_no_second_failure(records, tmp_path):
    (notice,) = of_type(records, "Notice")
    again = replace(notice, id="again", number=records[-1].head.number + 1)
    fill(tmp_path, [*records, again])
    first, second = lives(History(tmp_path))
    assert (first.failed, second.failed, second.replaced) == (True, False, True)


def test_a_fleets_lives_are_each_assets_own_and_take_few_queries(records, tmp_path, monkeypatch):
    results = of_type(records, "Prognosis")
    fleet = [
        of_asset(result, f"fan-{number:02}")
        for number in range(1, 71)
        for result in results[:number]
    ]
    fill(tmp_path, fleet + records, batch=5000)
    queries, rows = [], History.rows
    monkeypatch.setattr(
        History, "rows", lambda *given, **named: queries.append(1) or rows(*given, **named)
    )
    found = lives(History(tmp_path))
    assert [life.name for life in found[:3]] == [f"{NAME}#1", f"{NAME}#2", "fan-01#1"]
    assert [(life.count, life.running_s, life.replaced) for life in found[2:]] == [
        (number, result.health.running_s, False) for number, result in enumerate(results[:70], 1)
    ]
    assert len(queries) < 20


def test_records_sent_again_are_dropped_also_after_a_restart(records, tmp_path):
    fill(tmp_path, records[:200] + records[150:220])
    fill(tmp_path, records[100:])
    assert count(tmp_path, "measurements") == count(tmp_path, "results") == COUNT
    assert count(tmp_path, "alerts") == len(of_type(records, "Alert"))


def test_a_crash_at_any_step_loses_nothing_and_repeats_nothing(records, tmp_path, monkeypatch):
    def work(folder):
        with ArchiveWriter(folder) as writer:
            for index in range(writer.state.offsets.get("t", 0), 4):
                writer.add(of_type(records, "Denoised")[index])
                writer.state.offsets["t"] = index + 1
                writer.commit()
            for day in archive_files.partitions(folder, MEASUREMENTS):
                compact(writer, MEASUREMENTS, day, time.time() + 3600)

    def failing(function, steps, fatal):
        def step(*arguments, **options):
            if next(steps) == fatal:
                raise SystemExit
            return function(*arguments, **options)

        return step

    for fatal in itertools.count():
        folder, steps = tmp_path / str(fatal), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, failing(getattr(Path, name), steps, fatal))
            try:
                work(folder)
                break
            except SystemExit:
                pass
        work(folder)
        assert (count(folder, "measurements"), len(list(folder.rglob("*.parquet")))) == (4, 1)
    assert fatal > 12


def test_a_fleets_files_are_merged_then_split_and_still_read_in_order(
    records, tmp_path, monkeypatch
):
    for module in (archive_staging, archive_upkeep):
        monkeypatch.setattr(module, "FULL_BYTES", 100_000)
    monkeypatch.setattr(history, "_PAGE_BYTES", 200_000)  # less than the fleet sends at one time
    names = [f"pump-{number:02}" for number in range(40)]
    with ArchiveWriter(tmp_path) as writer:
        for record in records[:48]:
            for name in names:
                writer.add(of_asset(record, name))
            writer.commit()
            while writer.touched:
                compact(writer, *writer.touched.pop(), time.time())
    archive, times = History(tmp_path), [START + index * HOUR_US for index in range(24)]
    (month,) = archive_files.partitions(tmp_path, TRENDS)
    assert len({part.bucket for part in archive_files.parts(month)}) > 8
    assert len(list(archive_files.parts(month, ["pump-07"]))) <= 8
    assert archive.trend("pump-07")["time"].tolist() == times
    heads = [window.head for window in archive.scan(MEASUREMENTS)]
    assert [(head.time, head.asset) for head in heads] == list(itertools.product(times, names))


def test_retention_counts_from_arrival_and_samples_go_first(records, tmp_path):
    archive = fill(tmp_path, records)

    def after(days, **settings):
        with ArchiveWriter(tmp_path) as writer:
            list(sweep(writer, Settings(**settings), time.time() + days * 86_400))
        return len(archive.rows(MEASUREMENTS)), len(archive.trend(NAME)["time"])

    assert after(29) == (COUNT, COUNT)
    assert len(list(tmp_path.glob("results/*/*"))) == 6  # one a day
    assert 0 < after(29, archive_samples_gb=0.0005)[0] < COUNT / 2
    assert archive.windows(NAME)[0].head.time == START + (COUNT - 1) * HOUR_US
    assert 0 < after(31)[0] < COUNT / 4 and after(31)[1] == COUNT
    assert after(401) == (0, 0)


def test_a_second_writer_and_a_newer_format_are_refused(tmp_path):
    with ArchiveWriter(tmp_path), pytest.raises(BadInput, match="Another archiver"):
        ArchiveWriter(tmp_path).__enter__()
    (tmp_path / "format.json").write_text('{"format": 3}')
    for opening in (History, lambda folder: ArchiveWriter(folder).__enter__()):
        with pytest.raises(BadInput, match="format 3"):
            opening(tmp_path)


def test_readings_that_are_sent_again_after_a_restore_are_in_the_files_once(tmp_path):
    heat = Label("temperature", "", "°C")
    sent = [readings("pump", DAY_US + minute * 60_000_000, [(heat, 40)]) for minute in range(5)]
    judged = [outcome.rul for outcome in Chain().outcomes(sent)]
    for log in ("first", "restored"):
        with ArchiveWriter(tmp_path / "archive") as writer:
            writer.follow(log)
            for record in judged:
                writer.add(record)
            writer.commit()
    assert len(pandas.read_parquet(tmp_path / "archive" / "readings")) == 5
