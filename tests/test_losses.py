"""Whatever is lost or stuck shows in `status` and on the dashboard."""

import json

import pytest
from dashboards import chromium, dashboard, tab
from inboxes import Inbox
from kafka.admin import ConfigResource
from playwright.sync_api import expect
from servers import call, wait_for
from streams import drain, offline, read, send

from spallwatch.api.client import Client
from spallwatch.schemas import codec
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.simulator.fleet import Fleet
from spallwatch.stack import problems as losses
from spallwatch.store import redis
from spallwatch.store.catalog import Catalog
from spallwatch.store.incidents import Incidents
from spallwatch.store.kafka.clients import Reader, Writer, admin
from spallwatch.store.setup import prepare

FLEET = Fleet(size=4, length=100, failing=1, rate_hz=5120, samples=1024)
RECORDS = list(FLEET.records())


@pytest.fixture(scope="module")
def alerts():
    return list(offline(RECORDS, FLEET.facts, "")["alerts"].values())


def publish(settings, alerts, partition=0):
    with Writer(settings) as writer:
        for alert in alerts:
            writer.send("alerts", partition, alert["asset"].encode(), codec.encode(alert))


def expire(settings, topic):
    with Reader(settings, topic) as reader, admin(settings) as kafka:
        ends, beginnings = reader.ends(), reader.beginnings()
        kafka.delete_records(ends)
    return sum(ends.values()) - sum(beginnings.values())


def problems(settings):
    status = json.loads(call(settings, "status", "--json", status=None).stdout)
    return " ".join(problem["what"] for problem in status["problems"])


def handled(settings, **options):
    return [a["id"] for a in Client(settings).subscribe(name="orders", idle_s=0.7, **options)]


def test_a_subscriber_keeps_its_place_when_kafka_forgets_its_offsets(settings, alerts):
    prepare(settings)
    publish(settings, alerts[:1])
    assert handled(settings) == []
    publish(settings, alerts[1:2], partition=1)
    with admin(settings) as kafka:
        kafka.delete_groups([settings.topic("subscriber.orders")])
    server = redis.connect(settings)
    server.delete(*server.keys(settings.key("*")))
    assert handled(settings) == [alerts[1]["id"]]

    publish(settings, alerts[:3])  # as an agent does that has gone back to an older state
    assert handled(settings) == [alerts[2]["id"]]

    publish(settings, alerts[3:5])
    expire(settings, "alerts")
    assert handled(settings) == []
    assert f"2 records of {settings.prefix}.alerts before subscriber orders" in problems(settings)


def test_records_that_expired_unread_show_until_they_are_seen(settings, commands):
    send(settings, RECORDS[:10])
    count = expire(settings, "raw")
    commands.start("worker")
    drain(settings)
    wait_for(lambda: "No worker" not in problems(settings))
    assert f"deleted {count} records of {settings.prefix}.raw before the denoise" in problems(
        settings
    )
    server = redis.connect(settings)
    server.delete(settings.key("catalog"))
    Catalog(settings).head()
    assert f"deleted {count} records" in call(settings, "status", "--seen").stdout
    assert "All is well" in call(settings, "status").stdout

    # A topic that refuses the results: the cause shows, and what was taken is not sent again.
    def limit(size):
        topic = ConfigResource("topic", settings.topic("dead-letters"), {"max.message.bytes": size})
        with admin(settings) as kafka:
            kafka.alter_configs([topic])
            wait_for(lambda: size in str(kafka.describe_configs([topic])))

    limit("77")
    send(settings, [*RECORDS[20:24], RECORDS[0]])  # The last is late.
    wait_for(lambda: f"not take records for {settings.prefix}.dead-letters" in problems(settings))
    limit(str(MAX_TOPIC_BYTES))
    drain(settings)
    assert len(read(Catalog(settings), "denoised")) == 4


def test_a_stopped_archive_and_a_stuck_receiver_show(settings, commands, alerts, monkeypatch):
    prepare(settings)
    with Inbox(status=503) as inbox:
        archive = commands.start("archive")
        commands.start(
            "alerts", "notify", settings=settings.replace(notify=(f"http://{inbox.address}",))
        )
        wait_for(
            lambda: (
                len(json.loads(call(settings, "status", "--json", status=1).stdout)["outputs"]) == 2
            )
        )
        archive.stop()
        publish(settings, alerts[:3])
        monkeypatch.setattr("spallwatch.store.outputs.BEAT_LIFE_S", 3)
        wait_for(lambda: "The archive is not running, and 3 records wait" in problems(settings))
        wait_for(lambda: "3 records behind: it answered 503" in problems(settings))
    call(settings, "status", "--forget", "archive", status=1)
    assert "archive" not in problems(settings)


def test_a_full_disk_shows(settings, monkeypatch):
    prepare(settings)
    assert "disk" not in problems(settings)
    monkeypatch.setattr(losses, "_LEAST_FREE_BYTES", 1e18)
    monkeypatch.setattr(losses, "_LEAST_FREE_SHARE", 1)
    assert "disk of the home" in problems(settings) and "disk of Kafka" in problems(settings)


@pytest.mark.browser
def test_the_dashboard_shows_a_loss_until_someone_has_seen_it(settings, commands):
    prepare(settings)
    incidents = Incidents(settings)
    for _ in range(2):
        incidents.report("lost", "gateway", "{count} of <b>pump-7</b> are lost.", "Look.", 3)
    with dashboard(commands) as http, chromium() as browser:
        (shown,) = wait_for(lambda: http.get("/api/status").json()["problems"])
        incidents.report("lost", "gateway", "{count} of <b>pump-7</b> are lost.", "Look.")
        seen = {"id": shown["id"], "last": shown["last"]}
        assert http.post("/api/status/seen", json=seen).status_code == 409
        with tab(browser, str(http.base_url)) as page:
            page.goto(str(http.base_url.join("/alerts")))
            expect(page.locator(".loss")).to_contain_text("7 of <b>pump-7</b> are lost.")
            page.get_by_role("button", name="Mark as seen").click()
            expect(page.locator(".loss")).to_have_count(0)
    assert "are lost" not in problems(settings)
