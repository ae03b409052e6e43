"""An earlier release fills a home. Today's code carries on from that home, and from its backup."""

import json
import subprocess
import sys

import duckdb
import pytest

from spallwatch.api.client import Client
from spallwatch.archive.history import History
from spallwatch.settings import Settings, load_settings
from spallwatch.stack.commands import child_environment
from spallwatch.stack.ports import free_port
from spallwatch.store.catalog import Catalog
from spallwatch.store.fleet import FleetView
from tests.harness import STORED
from tests.harness.cli import call
from tests.harness.releases import LATEST, RELEASE, release_folder
from tests.harness.servers import Commands, wait_for
from tests.harness.streams import by_id, drain, read, send


@pytest.fixture(scope="module", params=[RELEASE, LATEST])
def upgraded(tmp_path_factory, request):
    """Today's `up` on the home that the release left, and what the release noted."""
    home, cache = tmp_path_factory.mktemp("upgrade"), load_settings().cache
    settings = Settings(home=home, cache=cache, partitions=2, session_timeout_s=6)
    for name in ("kafka", "redis", "dashboard"):  # Another stack may be after the usual ports.
        (home / f"{name}.port").write_text(str(free_port()))
    try:
        release = release_folder(cache, request.param)
    except subprocess.CalledProcessError:
        pytest.skip(f"needs a clone with the history back to {request.param}")
    with Commands(settings) as commands, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(release))
        commands.start("up", "--servers-only").wait_for("Ready.", timeout=200)
        script = STORED / "fill_with_release.py"
        subprocess.run([sys.executable, "-P", script], env=child_environment(settings), check=True)
    with Commands(settings) as commands:
        commands.start("up").wait_for("Ready.", timeout=200)
        addresses = json.loads((home / "stack.json").read_text())
        running = settings.replace(kafka=addresses["kafka"], redis=addresses["redis"])
        yield running, json.loads((home / "later.json").read_text())


def carry_on(settings, catalog, later, skip):
    """Send the rest of the recording, and check that nothing had to be learned or raised anew."""
    records = [catalog.decode(bytes.fromhex(data)) for data in later["records"]]
    send(settings, records[skip:])
    drain(settings)
    since = records[0].time
    results = by_id(r for r in read(catalog, "rul") if "head" in r and r["head"]["time"] >= since)
    assert len(results) == len(records) and not read(catalog, "dead-letters")
    for result in results.values():
        head, before = result["head"], later["rows"][result["head"]["asset"]]
        assert head["register"] == later["register"] and head["models"]["life"] == later["model"]
        assert head["facts"]["orders"] == before["facts"]["orders"]
        assert result["health"]["running_s"] > before["health"]["running_s"]
        assert result["health"]["state"] in (
            ("abnormal", "danger") if before["cases"] else ("normal",)
        )
    (case,) = (case for row in later["rows"].values() for case in row["cases"].values())
    assert case["acknowledged"] and case["level"] == "warning"
    (alert,) = by_id(
        a for a in read(catalog, "alerts") if a["time"] >= since and a["event"] != "acknowledged"
    ).values()
    assert (alert["case"], alert["event"]) == (case["id"], "escalated")
    assert {row.number for row in FleetView(settings).rows().values()} == {120, 121}
    return alert


def test_the_home_carries_on_with_its_baselines_cases_register_models_and_archive(upgraded):
    settings, later = upgraded
    alert = carry_on(settings, Catalog(settings), later, skip=later["waiting"])
    assert later["handled"]
    assert [a["id"] for a in Client(settings).subscribe(name="orders", idle_s=1)] == [alert["id"]]

    history, total = History(settings.archive_folder), later["judged"] + len(later["records"])
    wait_for(lambda: sum(len(list(history.results(name))) for name in later["rows"]) == total)
    assert [a.id for a in history.alerts(alert["asset"])] == [*later["handled"], alert["id"]]
    for table in ("measurements", "results", "trends"):
        query = f"select count(*) from '{settings.archive_folder}/{table}/*/*.parquet'"
        wait_for(lambda query=query: duckdb.sql(query).fetchall() == [(total,)], 10)
    assert "All is well" in call(settings, "status").stdout


def test_its_backup_carries_on_under_a_new_prefix(upgraded):
    settings, later = upgraded
    moved = settings.replace(prefix="restored", partitions=3)
    call(moved, "restore", settings.home / "first.backup")
    with Commands(moved) as commands:
        commands.start("worker")
        carry_on(moved, Catalog(moved), later, skip=0)
