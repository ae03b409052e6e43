"""A live run with commands and a killed archiver, then its replays. All on real servers."""

import json
import re
import shutil
from types import SimpleNamespace

import duckdb
import numpy as np
import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from spallwatch import Client, Facts, processes
from spallwatch.api.alerts import Selection
from spallwatch.archive.history import History
from spallwatch.archive.tables import MEASUREMENTS
from spallwatch.models.artefact import Artefact
from spallwatch.models.rul.life import fit_lives
from spallwatch.replay import in_memory
from spallwatch.replay.plan import Plan, ReplayRequest
from spallwatch.replay.report import ReplayReport
from spallwatch.schemas.measurement import iso
from spallwatch.schemas.stages import ALL_TOPICS
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.machine import Machine
from spallwatch.store import redis
from spallwatch.store.fleet import FleetView
from spallwatch.store.kafka.clients import Reader, admin
from tests.harness.servers import Commands, wait_for

NAME = '=1+"<b>/../pump'
MACHINE = Machine(samples=4096)
PUMP = Asset(NAME, MACHINE, fault="outer", onset=70, failure=130)
START, STEP = 1_077_926_400_000_000, 3_600_000_000  # hourly from 2004-02-28
RESOLVED, REPLACED, COUNT = 95, 130, 140
BUILD = {"vanes": 7, "rpm_range": (1700, 1900), "directions": "A"}
FLAGS = "--rate", "25600", "--unit", "g", "--rpm", "1800", "--bearing", "6205", "--interval", "600"


@pytest.fixture(scope="module")
def live(new_settings, tmp_path_factory):
    settings, folder = new_settings(), tmp_path_factory.mktemp("recordings") / "fan"
    folder.mkdir()
    for index in range(20):
        np.save(folder / f"{index}.npy", PUMP.window(index * 6)[0][0])
    fleet, history = FleetView(settings), History(settings.archive_folder)

    def send(indices):
        for index in indices:
            record = PUMP.measurement(index % REPLACED, START + index * STEP)
            client.send_record(record)
        client.flush()
        wait_for(lambda: getattr(fleet.row(NAME), "time", None) == record.time, what="the worker")

    with Commands(settings) as commands, Client(settings) as client:
        client.register({NAME: Facts(site="North")})
        worker, archiver = commands.start("worker"), commands.start("archive")
        commands.run("replay", folder, *FLAGS, "--copies", "2")
        send(range(40))
        client.register({NAME: Facts(site="North", rpm=1800, orders=MACHINE.orders, **BUILD)})
        wait_for(lambda: history.windows(NAME), what="the archive")
        send(range(40, RESOLVED))
        archiver.kill()
        archiver = commands.start("archive")
        listed = commands.run("alerts", "list", "--json", "--site", "north").stdout
        commands.run("alerts", "ack", json.loads(listed)["id"][:6], "--user", "ann")
        commands.run("alerts", "mute", NAME, "--until", "8h", "--user", "bob")
        said = commands.run("alerts", "resolve", NAME, "--cause", "Greased", "--user", "ops").stdout
        send(range(RESOLVED, REPLACED))
        commands.run("alerts", "replace", NAME, "--failed")
        send(range(REPLACED, COUNT))
        wait_for(lambda: len(history.trend(NAME)["time"]) == COUNT, what="the archive")
        assert (worker.stop(), archiver.stop()) == (0, 0)
        commands.run("archive", "--once")
        yield SimpleNamespace(**locals())


def alerts(settings):
    found = Client(settings).subscribe(start="beginning", idle_s=1)
    shown = (
        "time",
        "kind",
        "event",
        "level",
        "reason",
        "user",
        "features",
        "diagnosis",
        "rul",
        "case",
    )
    return [{name: alert[name] for name in shown} for alert in found if alert["asset"] == NAME]


def footprint(settings):
    """Every lasting key and topic whose name begins with the prefix, and what each holds."""
    client = redis.connect(settings)
    keys = {
        k: client.hgetall(k) if client.type(k) == b"hash" else client.dump(k)
        for k in client.scan_iter(f"{settings.prefix}*")
        if client.ttl(k) == -1
    }
    with admin(settings) as kafka, Reader(settings, *ALL_TOPICS) as reader:
        topics = {name for name in kafka.list_topics() if name.startswith(settings.prefix)}
        return {k: v for k, v in keys.items() if v}, topics, reader.ends()


def test_a_streamed_recording_is_judged_as_analyze_judges_it(live):
    lines = live.commands.run("analyze", live.folder, *FLAGS, "--json").stdout.splitlines()
    expected = [
        (r["time"], r["features"]["rms"], r["diagnosis"]["reason"]) for r in map(json.loads, lines)
    ]
    for copy in ("fan-1", "fan-2"):
        assert expected == [
            (iso(r.head.time), r.features["rms"], r.diagnosis.reason)
            for r in live.history.results(copy)
        ]
    again = live.commands.run("replay", live.folder, *FLAGS, "--asset", "fan-1", check=False)
    assert again.returncode == 1
    assert "20 measurements were not sent" in again.stderr


def test_an_operator_lists_acknowledges_mutes_and_resolves_a_case(live):
    case = json.loads(live.listed)
    assert (case["asset"], case["kind"]) == (NAME, "bearing")
    assert case["id"][:10] in live.said
    events = [(a.event, a.user) for a in live.history.alerts(NAME) if a.case == case["id"]]
    assert events[-3:] == [("acknowledged", "ann"), ("muted", "bob"), ("resolved", "ops")]


def test_a_mistyped_filter_is_not_answered_with_no_open_cases(live):
    for typo in (("--site", "Nroth"), ("--asset", "fan1"), ("--prefix", "spalwatch")):
        done = live.commands.run("alerts", "list", *typo, check=False)
        assert (done.returncode, "No open cases" in done.stderr) == (1, False)
    assert "No open cases" in live.commands.run("alerts", "list", "--site", "north").stderr


def test_a_list_says_when_no_worker_keeps_it_up_to_date(live):
    wait_for(lambda: "out of date" in live.commands.run("alerts", "list").stderr, what="the note")


def test_a_killed_archiver_has_every_record_once(live):
    for table in ("measurements", "results", "trends"):
        files = f"{live.settings.archive_folder}/{table}/*/*.parquet"
        counts = duckdb.sql(f"select count(*), count(distinct (asset, time)) from '{files}'")
        assert counts.fetchall() == [(COUNT + 40, COUNT + 40)]


def test_a_replay_from_mid_life_gives_the_same_alerts_and_changes_nothing_live(live):
    before, since = footprint(live.settings), iso(START + 60 * STEP)
    report = json.loads(live.commands.run("replay", "--from", since, "--keep", "--json").stdout)
    assert (report["measurements"], report["warm_up"]) == (COUNT - 60, 60)
    assert report["lacking_history"] == report["models"] == []
    assert report["counts"]["same"] == len(report["alerts"]) >= 2
    in_memory = json.loads(live.commands.run("replay", "--from", since, "--json").stdout)
    assert in_memory == report | {"prefix": None}
    assert alerts(live.settings.replace(prefix=report["prefix"])) == alerts(live.settings)
    again = FleetView(live.settings.replace(prefix=report["prefix"])).row(NAME)
    assert again.build == live.fleet.row(NAME).build == Facts(**BUILD).build()
    assert (
        live.commands.run("replay", "--remove", live.settings.prefix, check=False).returncode == 1
    )
    live.commands.run("replay", "--remove", report["prefix"])
    assert footprint(live.settings) == before


def test_a_replay_from_kafka_with_other_facts_and_models_differs_and_cleans_up(live, tmp_path):
    model = Artefact(role="life", model=fit_lives([(4e5, True), (5e5, True), (7e5, True)]))
    (tmp_path / "life.swm").write_bytes(model.to_bytes())
    live.client.register({NAME: Facts(site="North", method="paper")})
    before = footprint(live.settings)
    arguments = "replay", "--source", "kafka", "--asset", "=1+*", "--register", "now"
    text = live.commands.run(*arguments, "--model", tmp_path / "life.swm").stdout
    assert f"The life model was {model.version} in place of none." in text
    assert f"later    {NAME}: bearing raised" in text
    assert footprint(live.settings) == before


def test_a_model_may_be_named_by_the_start_of_its_version(live):
    version = min(live.client.catalog.versions())
    arguments = "replay", "--asset", "none", "--model", version[:6]
    assert "No measurement of those" in live.commands.run(*arguments, check=False).stderr


def test_a_killed_replay_leaves_no_worker(live):
    replay = live.commands.start("replay", "--asset", "*", "--keep")
    (worker,) = wait_for(psutil.Process(replay.pid).children, what="the replay's worker")
    replay.kill()
    replay.wait()

    def ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    try:
        wait_for(ended, timeout=30, what="the worker's end")
    finally:
        if not ended():
            worker.kill()
    live.commands.run("replay", "--remove", re.search(r"prefix (\S+)\.", replay.output)[1])


def test_assets_shared_among_processes_give_the_alerts_of_one_process(live, monkeypatch):
    def replayed(cores):
        monkeypatch.setattr(processes, "cores", lambda: cores)
        history, counts = History(live.settings.archive_folder), []
        plan = Plan(history, live.client.catalog, ReplayRequest(selection=Selection()))
        assert len(in_memory._divided(plan)) == cores
        found = in_memory.run_in_memory(plan, counts.append)
        assert sum(counts) == COUNT + 2 * 20
        return sorted(found, key=lambda alert: alert.asset)

    monkeypatch.setattr(in_memory, "LEAST_SHARE", 10)
    assert {alert.asset for alert in replayed(1)} > {NAME}
    assert replayed(2) == replayed(1)


def test_missing_history_is_told(live, tmp_path):
    shutil.copytree(live.settings.archive_folder, tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy" / MEASUREMENTS.name / "date=2004-02-28")

    def lacks(index):
        request = ReplayRequest(selection=Selection(), start=START + index * STEP)
        return (
            Plan(History(tmp_path / "copy"), live.client.catalog, request)
            .courses[NAME]
            .lacks_history
        )

    assert lacks(60)
    assert lacks(REPLACED - 1)
    assert not lacks(REPLACED)


def test_a_restore_is_not_told_as_missing_history(live, tmp_path):
    shutil.copytree(live.settings.archive_folder, tmp_path / "copy")
    for path in (tmp_path / "copy" / MEASUREMENTS.name).glob("*/*.parquet"):
        rows = pq.ParquetFile(path).read()
        numbers = pc.if_else(
            pc.greater(rows["time"].cast("int64"), START + (COUNT - 5) * STEP),
            pc.subtract(rows["number"], 3),
            rows["number"],
        )
        column = rows.schema.get_field_index("number")
        pq.write_table(rows.set_column(column, rows.field(column), numbers), path)
    request = ReplayRequest(selection=Selection(), start=START)
    report = ReplayReport(Plan(History(tmp_path / "copy"), live.client.catalog, request), [])
    assert f"A restore set {NAME} back" in report.text()
    assert "History is missing" not in report.text()
