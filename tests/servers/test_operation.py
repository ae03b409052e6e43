"""`status`, `dead-letters`, `backup` and `restore`, on real servers."""

import json
import socket
from contextlib import contextmanager

import numpy as np
import pytest

from spallwatch.api.client import Client
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.settings import Settings
from spallwatch.simulator.fleet import Fleet
from spallwatch.stack.home import Home
from spallwatch.stack.ports import LOOPBACK
from spallwatch.store import redis
from spallwatch.store.backup import Backup
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.fleet import FleetView
from spallwatch.store.kafka.clients import Writer
from spallwatch.store.kafka.topics import delete_topics
from spallwatch.store.setup import prepare
from tests.harness.cli import call
from tests.harness.servers import Commands, wait_for
from tests.harness.streams import by_id, drain, offline, read, send

FLEET = Fleet(size=3, length=120, failing=0.3)
RECORDS = list(FLEET.records())
BEFORE = 3 * 100  # the failing asset's case is open by then


@contextmanager
def working(settings):
    with Commands(settings) as commands:
        commands.start("worker")
        yield


@pytest.fixture(scope="module")
def plant(new_settings):
    """A running pipeline that has watched a small fleet for a while."""
    settings = new_settings()
    with Client(settings) as client:
        client.register(FLEET.facts)
    send(settings, RECORDS[:BEFORE])
    with working(settings):
        drain(settings)
        yield settings


@pytest.fixture(scope="module")
def backup(plant):
    call(plant, "backup", plant.home / "plant.backup")
    return plant.home / "plant.backup"


def test_status_shows_the_servers_the_agents_and_the_active_models(plant):
    status = json.loads(call(plant, "status", "--json").stdout)
    assert status["kafka"]["up"] and status["redis"]["up"] and status["open_cases"] == 1
    assert [agent["running"] for agent in status["agents"].values()] == [True] * 6
    active = Catalog(plant).configuration().active
    assert sorted(model["version"] for model in status["models"]) == sorted(active)
    assert "All is well" in call(plant, "status").stdout


def test_status_gives_the_lag_and_the_remedy_when_no_worker_runs(settings):
    assert "no topics for prefix" in call(settings, "status", status=1).stdout
    send(settings, RECORDS[:7])
    waiting = len(read(Catalog(settings), "raw"))
    status = json.loads(call(settings, "status", "--json", status=1).stdout)
    assert status["agents"]["denoise"] == {
        "running": False,
        "lag_records": waiting,
        "lag_seconds": None,
    }
    assert "spallwatch worker" in status["problems"][0]["remedy"]

    Checkpoints(settings, "denoise").beat({0: 500.0, 1: 0.0})
    assert "denoise is 500 s and" in call(settings, "status", status=1).stdout


def test_status_names_a_server_that_is_down(settings):
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{closed.getsockname()[1]}"
        output = call(settings.replace(redis=address), "status", status=1).stdout
    assert f"Redis   {address}  down" in output and "Start the server" in output
    assert "No stack is running" in call(Settings(home=settings.home), "status", status=1).stdout


def test_status_names_a_program_that_keeps_ending(plant, tmp_path):
    settings, home = plant.replace(home=tmp_path), Home(tmp_path)
    home.note_exit("notify")
    call(settings, "status")
    home.note_exit("notify")
    home.note_exit("notify")
    assert "notify keeps ending" in call(settings, "status", status=1).stdout


def test_a_restored_fleet_carries_on_as_if_nothing_had_happened(plant, backup, new_settings):
    moved = new_settings(partitions=3)
    call(moved, "restore", backup)
    call(moved, "restore", backup)  # as after an interruption
    catalog = Catalog(moved)
    assert catalog.configuration() == Catalog(plant).configuration()
    assert FleetView(moved).rows() == {name: FleetView(plant).row(name) for name in FLEET.facts}

    client = redis.connect(moved)  # Even this loses nothing: the second copy is there at once.
    client.delete(*client.keys(moved.key("*")))
    send(moved, RECORDS[BEFORE:])
    with working(moved):
        drain(moved)
    undisturbed = offline(RECORDS, FLEET.facts, catalog.configuration().register)
    assert by_id(read(catalog, "rul")) == dict(list(undisturbed["rul"].items())[BEFORE:])
    later = {i: a for i, a in undisturbed["alerts"].items() if a["time"] >= RECORDS[BEFORE].time}
    assert later and by_id(read(catalog, "alerts")) == later


def test_a_backup_needs_no_kafka(settings, new_settings):
    with Client(settings) as client:
        client.register({"pump": Facts(rpm=900)})
    delete_topics(settings)
    call(settings.replace(kafka=None), "backup", settings.home / "file")
    call(fresh := new_settings(), "restore", settings.home / "file")
    assert Catalog(fresh).register() == {"pump": Facts(rpm=900)}


def test_an_emptied_redis_does_not_replace_a_good_backup(plant, backup, settings):
    call(settings, "restore", backup)
    call(settings, "backup", file := settings.home / "file")
    good, client = file.read_bytes(), redis.connect(settings)
    client.delete(*client.keys(settings.key("*")))
    call(settings, "assets", "list")  # This refills the catalog, and not the assets' state.
    assert "start a worker" in call(settings, "backup", "--force", file, status=1).stderr
    without_kafka = settings.replace(kafka=None)
    assert "it is kept" in call(without_kafka, "backup", "--force", file, status=1).stderr
    assert file.read_bytes() == good


def test_a_backup_holds_the_webhook_secret_and_the_bridges_notes(settings, new_settings):
    prepare(settings)
    notes = {b"pump/\xff.csv": b"{}"}
    redis.connect(settings).hset(settings.key("folder", "abc"), mapping=notes)
    (settings.home / "webhook-secret").write_text("generated")
    call(settings, "backup", file := settings.home / "file")
    assert file.stat().st_mode & 0o777 == 0o600
    call(moved := new_settings(), "restore", file)
    assert redis.connect(moved).hgetall(moved.key("folder", "abc")) == notes
    secret = moved.home / "webhook-secret"
    assert secret.read_text() == "generated"
    secret.write_text("another")
    assert "another secret, which stays" in call(moved, "restore", file).stdout
    assert secret.read_text() == "another"


def test_backup_and_restore_overwrite_nothing(plant, backup, settings):
    assert "--force" in call(plant, "backup", backup, status=1).stderr
    assert "already holds assets' state" in call(plant, "restore", backup, status=1).stderr
    catalog = prepare(settings)
    Checkpoints(settings, "rul").beat({1: 0.0})
    assert "Stop them" in call(settings, "restore", backup, status=1).stderr
    catalog.update_register({"other": Facts()})
    assert "already holds a register" in call(settings, "restore", backup, status=1).stderr
    assert list(catalog.register()) == ["other"]


def test_a_damaged_or_newer_backup_is_refused(backup, tmp_path):
    whole, rng = backup.read_bytes(), np.random.default_rng(0)
    cases = [(b"", "not a Spallwatch backup"), (whole.replace(b" 2\n", b" 3\n", 1), "upgrade")]
    for at in rng.integers(40, len(whole) - 10, 10):
        cases += [(whole[:at], "damaged")]
        cases += [(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :], "damaged")]
    for content, message in cases:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(BadInput, match=message):
            Backup.read(tmp_path / "file")


def test_a_dead_letter_is_listed_and_is_processed_once_its_cause_is_mended(plant, backup):
    def letters(*flags):
        lines = call(plant, "dead-letters", "list", "--json", *flags).stdout.splitlines()
        return [json.loads(line) for line in lines]

    with Client(plant) as client, Writer(plant) as writer:
        client.send("mill", np.random.default_rng(0).normal(size=2048), rate_hz=None, unit="g")
        writer.send("raw", 0, b"\x1b[2Jgarbage", b"not Avro")
    wait_for(lambda: len(letters()) == 2)
    (letter,) = letters("--asset", "mill")
    assert "no sample rate" in letter["cause"] and not letter["resent"]
    assert "\\x1b[2Jgarbage: corrupt record" in call(plant, "dead-letters", "list").stdout
    assert "Records refused: 2" in call(plant, "status").stdout
    assert (
        "nothing was sent"
        in call(plant, "dead-letters", "resend", letter["id"], "x", status=1).stderr
    )

    Catalog(plant).update_register({"mill": Facts(rate_hz=12_000)})
    assert "Sent 1 " in call(plant, "dead-letters", "resend", "--cause", "Sample Rate").stdout
    assert wait_for(lambda: FleetView(plant).row("mill")).rate_hz == 12_000
    assert letters("--asset", "mill")[0]["resent"]
    assert "Sent 0 " in call(plant, "dead-letters", "resend", "--asset", "mill").stdout
