"""The MQTT bridge with huge messages, shared and old subscriptions, and a broker that forgets."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from paho.mqtt import publish
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from spallwatch.bridges import losses, mqtt_client, mqtt_inbox, mqtt_session
from spallwatch.schemas.measurement import signals
from spallwatch.stack.ports import LOOPBACK
from spallwatch.store import redis
from spallwatch.store.incidents import Incidents
from spallwatch.store.setup import open_catalog
from tests.harness.servers import wait_for
from tests.harness.streams import expire, read

MB = 2**20
START_S = 1_700_000_000


def window(second=0, **fields):
    return json.dumps({"time": START_S + second, "samples": [1, -1] * 32} | fields)


@pytest.fixture(scope="module")
def shared_catalog(new_settings):
    return open_catalog(new_settings(partitions=1))


@pytest.fixture
def catalog(shared_catalog):
    """Without what earlier tests have sent or reported."""
    settings = shared_catalog.settings
    expire(settings, "raw", "dead-letters")
    redis.connect(settings).delete(settings.key("mqtt", "sessions"))
    reports = Incidents(settings)
    reports.mark_seen({one.id: one.last for one in reports.unseen()})
    return shared_catalog


@pytest.fixture
def settings(catalog):
    return catalog.settings


def measurements(catalog, count):
    def arrived():
        found = [r for r in read(catalog, "raw") if r["type"] == "Measurement"]
        return len(found) >= count and found

    return wait_for(arrived, 30)


def incidents(settings):
    return {one.kind: one.count for one in Incidents(settings).unseen()}


def start(commands, broker, *topics):
    flags = [f"--topic={topic}" for topic in topics]
    bridge = commands.start("bridge", "mqtt", "--broker", broker.address, "--client-id=b", *flags)
    bridge.wait_for("Subscribed")
    return bridge


def peak_mb(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    )


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's peak memory")
def test_huge_messages_are_refused_in_bounded_memory(catalog, commands, broker):
    bridge = start(commands, broker, "plant/+")
    idle_mb = peak_mb(bridge)
    ramp = np.arange(2**21, dtype="<f4")
    head = json.dumps({"time": START_S, "encoding": "float32"}).encode()
    huge = [b'{"time": 1, "samples": [' + b"0," * (23 * MB) + b"0]}", bytes(100 * MB)]
    broker.publish("plant/fan", [*huge, head + b"\0" + ramp.tobytes()])
    (full,) = measurements(catalog, 1)
    assert peak_mb(bridge) - idle_mb < 200
    assert np.array_equal(signals(full["samples"], "1")[0], ramp)
    too_many, far_above = (letter["cause"] for letter in read(catalog, "dead-letters"))
    assert "2,097,152 samples" in too_many
    assert f"{100 * MB:,} bytes" in far_above


def test_shared_and_old_subscriptions_name_their_assets(catalog, commands, broker):
    bridge = start(commands, broker, "$share/group/plant/+/wave", "hall/+/#")
    broker.publish("plant/fan/wave", [window()])
    broker.publish("hall/mill", [window()])
    assert [m["asset"] for m in measurements(catalog, 2)] == ["fan", "mill"]
    bridge.stop()
    broker.publish("hall/saw/de", [window()])
    bridge = start(commands, broker, "yard/+")
    assert measurements(catalog, 3)[2]["asset"] == "saw/de"
    bridge.wait_for("Unsubscribing")
    broker.publish("hall/saw/de", [window(1)])
    broker.publish("yard/crane", [window()])
    assert measurements(catalog, 4)[3]["asset"] == "crane"


def test_a_subscription_that_the_bridge_never_noted_names_no_asset(catalog, commands, broker):
    settings, earlier = catalog.settings, Client(CallbackAPIVersion.VERSION2, "b", False)
    earlier.on_subscribe = lambda *_: earlier.disconnect()
    earlier.connect(LOOPBACK, broker.port)
    earlier.subscribe("old/+/wave", 1)
    earlier.loop_forever()
    broker.publish("old/fan/wave", [window(), window(asset="mill")])
    bridge = start(commands, broker, "plant/+")
    assert [m["asset"] for m in measurements(catalog, 1)] == ["mill"]
    assert bridge.stop() == 0
    assert [letter["value"] for letter in read(catalog, "dead-letters")] == [window().encode()]
    assert incidents(settings) == {"mqtt-unknown-filter": 1}


def test_a_session_lost_while_the_bridge_was_down_is_reported(catalog, commands, broker):
    start(commands, broker, "plant/+").kill()
    broker.stop()
    (broker.folder / "mosquitto.db").unlink()
    broker.start()
    start(commands, broker, "plant/+").stop()
    assert incidents(catalog.settings) == {"mqtt-session-lost": 1}


def test_dropped_messages_and_a_broker_out_of_reach_are_reported(catalog, broker, monkeypatch):
    settings = catalog.settings.replace(mqtt=broker.address)
    monkeypatch.setattr(losses, "OUTAGE_S", 0.5)
    reports = losses.Losses(settings, settings.key("mqtt", "losses"), "mqtt")
    left, session = (mqtt_session.Session(settings, "host", n, ["#"], reports) for n in "ab")
    left.subscribed()
    for _ in range(12):
        session.beat()
    client = mqtt_client.BrokerClient(settings, "b")
    monkeypatch.setattr(losses, "_REPORT_EVERY_S", 0.1)
    with reports, mqtt_inbox.Inbox(client, session, reports) as subscription:
        wait_for(lambda: session._note.subscribed)
        # Nothing is acknowledged, as when Kafka is down.
        publish.multiple([("a", bytes(33 * MB))] * 3 + [("a", b"", 1)], LOOPBACK, broker.port)
        wait_for(lambda: any(message.qos for message in subscription.take(0.1)), 10)
        broker.kill()
        wait_for(lambda: "mqtt-unreachable" in incidents(settings), 10)
    found = incidents(settings)
    assert found.pop("mqtt-dropped") == 3  # one for lack of room, and two at the end
    assert [count for kind, count in found.items() if "session-left" in kind] == [1]
