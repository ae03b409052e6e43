"""A server comes back from an older copy: every new measurement is judged and archived."""

import json
from contextlib import contextmanager

import msgspec
import pyarrow.parquet as pq
import pytest

from spallwatch.simulator.fleet import Fleet
from spallwatch.store import redis
from spallwatch.store.catalog import Catalog
from spallwatch.store.kafka.clients import home_partition
from spallwatch.store.setup import prepare
from tests.harness.cli import call
from tests.harness.own_servers import Servers
from tests.harness.servers import Commands, wait_for
from tests.harness.streams import by_id, drain, expire, offline, publish, read, send

ASSETS = 6
FLEET = Fleet(size=ASSETS, length=145, failing=0.34, rate_hz=5120, samples=1024)
RECORDS = list(FLEET.records())
FIRST, SINCE_COPY, NEW = (
    RECORDS[a * ASSETS : b * ASSETS] for a, b in [(0, 25), (25, 75), (75, 145)]
)
MOVED = {name: msgspec.structs.replace(facts, site="east") for name, facts in FLEET.facts.items()}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("restores")) as servers:
        yield servers


@contextmanager
def working(settings):
    with Commands(settings) as commands:
        commands.start("worker")
        yield commands
        drain(settings)
        commands.run("archive", "--once")


def begin(servers, name):
    """A plant whose servers were copied, and which then went on for a while."""
    settings = servers.settings(name, tick_s=600)  # No tick may make up for a lost configuration.
    settings.home.mkdir()
    prepare(settings).update_register(FLEET.facts)
    with working(settings):
        measure(settings, FIRST)
        drain(settings)
        servers.copy()
        Catalog(settings).update_register(MOVED)
        measure(settings, SINCE_COPY)
    return settings


def measure(settings, records):
    """One gateway picks the wrong partition, so its records are forwarded."""
    astray = RECORDS[0].asset
    send(settings, [record for record in records if record.asset != astray])
    wrong = (home_partition(astray.encode(), settings.partitions) + 1) % settings.partitions
    publish(settings, "raw", [record for record in records if record.asset == astray], wrong)


def assert_carried_on(settings, history, facts, lost_by):
    """The new results are those of a chain that has seen `history`, and all are archived."""
    catalog, since = Catalog(settings), NEW[0].time
    assert catalog.register() == facts
    expected = offline(history + NEW, facts, catalog.configuration().register)
    results = by_id(r for r in read(catalog, "rul") if r["head"]["time"] >= since)
    assert len(results) == len(NEW)
    for id_, result in results.items():
        result["head"]["number"] = expected["rul"][id_]["head"]["number"]
        assert result == expected["rul"][id_]
    alerts = {id_: alert for id_, alert in expected["alerts"].items() if alert["time"] >= since}
    assert "danger" in {alert["level"] for alert in alerts.values()}
    assert by_id(a for a in read(catalog, "alerts") if a["time"] >= since) == alerts
    for table in ("measurements", "results"):
        ids = pq.read_table(settings.archive_folder / table)["id"].to_pylist()
        assert len(ids) == len(set(ids)) == len(RECORDS)
    assert not read(catalog, "dead-letters")
    status = json.loads(call(settings, "status", "--json", status=1).stdout)
    assert {(one["kind"], one["source"]) for one in status["incidents"]} >= {("restored", lost_by)}


@pytest.mark.parametrize("emptied", [False, True], ids=["older", "empty"])
def test_redis_goes_back_after_the_samples_have_expired(own, emptied):
    settings = begin(own, f"redis-{emptied}")
    expire(settings, "raw", "denoised")
    measure(settings, NEW)
    own.empty_redis() if emptied else own.put_back(own.redis)
    with working(settings):
        pass
    assert_carried_on(settings, FIRST + SINCE_COPY, MOVED, "Redis")


def test_kafka_goes_back_and_passes_the_old_offsets_before_a_worker_looks(own):
    settings = begin(own, "older-kafka")
    own.put_back(own.kafka)
    measure(settings, NEW)
    with working(settings):
        pass
    assert_carried_on(settings, FIRST + SINCE_COPY, MOVED, "Kafka")

    server = redis.connect(settings)  # Kafka has been given again what only Redis had.
    server.delete(*server.keys(settings.key("*")))
    assert Catalog(settings).register() == MOVED


def test_both_go_back_and_the_archive_is_kept(own):
    settings = begin(own, "both")
    own.put_back(own.redis, own.kafka)
    measure(settings, NEW)
    with working(settings):
        pass
    assert_carried_on(settings, FIRST, FLEET.facts, "Kafka")


def test_a_batch_is_sent_once_while_redis_refuses_writes(own):
    settings, server = own.settings("refused"), redis.connect(own.settings("refused"))
    settings.home.mkdir()
    with Commands(settings) as commands:
        worker = commands.start("worker", "--agents", "denoise")
        send(settings, FIRST)
        drain(settings, ("denoise",))
        server.config_set("maxmemory", 1)
        try:
            send(settings, SINCE_COPY[:36])
            worker.wait_for("maxmemory")
            for _ in range(3):  # The worker tries again every second.
                refused = server.info("errorstats")["errorstat_OOM"]["count"]
                wait_for(
                    lambda n=refused: server.info("errorstats")["errorstat_OOM"]["count"] > n + 1
                )
            assert "Redis refuses writes" in call(settings, "status", status=1).stdout
        finally:
            server.config_set("maxmemory", 0)
        drain(settings, ("denoise",))
    assert len(read(Catalog(settings), "denoised")) == len(FIRST) + 36
