"""The forms of a measurement on MQTT, and cutting streams into windows."""

import json
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spallwatch.bridges.mqtt_messages import parse
from spallwatch.bridges.mqtt_session import asset_name
from spallwatch.bridges.streams import Streams
from spallwatch.errors import BadInput
from spallwatch.schemas import codec
from spallwatch.schemas.measurement import measurement, signals
from spallwatch.schemas.records import Tick
from spallwatch.store import redis
from spallwatch.store.kafka.clients import Reader, Writer
from spallwatch.store.kafka.topics import create_topics

SAMPLES = np.arange(200).reshape(2, 100) - 50
HEAD = {"time": "2024-01-01T01:00:00+01:00", "rate_hz": 1000, "unit": "g", "channels": ["x", "y"]}
TIME = 1_704_067_200_000_000
RECORD = measurement("a", TIME, SAMPLES, rate_hz=1000, unit="g", channels=["x", "y"])


def message(data=None, **fields):
    return json.dumps(HEAD | fields, indent=1).encode() + (b"" if data is None else b"\0" + data)


@pytest.mark.parametrize(
    "payload",
    [
        message(samples=SAMPLES.tolist()),
        message(b"", samples=SAMPLES.tolist(), time=TIME / 1e6, battery=3.1),
        message(SAMPLES.astype("<f4").tobytes(), encoding="float32", interleaved=False),
        message(SAMPLES.T.astype("<i2").tobytes(), encoding="int16", interleaved=True),
        codec.encode(RECORD),
    ],
    ids=["JSON", "JSON from C", "binary", "interleaved", "Avro"],
)
def test_every_form_gives_the_same_record(payload):
    assert parse(payload, "a", None) == (RECORD, False)


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "not a measurement"),
        (b'{"samples": [1]}', "time"),
        (b'{"time": 1, "x": ' + b"[" * 100_000, "not a measurement"),
        (message(), "no samples"),
        (message(samples=[[1, 2], [3]]), "all as long"),
        (message(samples=[1, 2]), "2 channel names for 1"),
        (message(samples=[[1], [2]], time="2024-01-01T00:00:00"), "no time zone"),
        (message(samples=[[1], [2]], time=TIME / 1000), "not in seconds"),
        (message(b"1234"), "need an encoding"),
        (message(b"1234", encoding="int16"), "interleaved"),
        (message(b"123", encoding="int16", interleaved=True), "3 bytes"),
        (
            codec.encode(Tick(9, "", 1)),
            "Tick",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(payload, cause):
    with pytest.raises(BadInput, match=cause):
        parse(payload, "a", None)


MB = 2**20
HUGE = {
    "lists": lambda: b'{"time": 1, "samples": [' + b"[]," * MB + b"[]]}",
    "lists in a channel": lambda: b'{"time": 1, "samples": [[' + b"[]," * MB + b"[]]]}",
    "channels": lambda: b'{"time": 1, "channels": [' + b'"ab",' * MB + b'"ab"]}',
    "name": lambda: message(asset="\N{GEAR}\N{WRENCH}" + "a" * 10 * MB),
    "binary": lambda: message(bytes(16 * MB), encoding="int16", interleaved=True),
    "Avro samples": lambda: codec.encode(RECORD | {"samples": bytes(24 * MB)}),
    "Avro channels": lambda: codec.encode(RECORD | {"channels": ["ab"] * (MB // 2)}),
}


@pytest.mark.parametrize("form", HUGE)
def test_a_huge_message_is_refused_before_it_is_built(form):
    payload = HUGE[form]()
    tracemalloc.start()
    try:
        with pytest.raises(BadInput):
            parse(payload, "a", None)
        assert tracemalloc.get_traced_memory()[1] < 16 * MB
    finally:
        tracemalloc.stop()


def test_long_channels_are_read_as_the_json_module_reads_them():
    samples = np.random.default_rng(0).normal(size=(2, 40_000)).tolist()
    record, _ = parse(message(samples=samples), "a", None)
    assert record["samples"] == np.array(samples, "<f4").tobytes()


@pytest.mark.parametrize(
    ("topic_filter", "topic", "asset"),
    [
        ("$queue/plant/+/wave", "plant/fan/wave", "fan"),
        ("$share/group/#", "hall/fan", "hall/fan"),
        ("plant/#", "plant", "plant"),
        ("plant/#", "planted", None),
        ("+/wave", "$SYS/wave", None),
    ],
)
def test_a_filter_matches_as_mqtt_specifies(topic_filter, topic, asset):
    assert asset_name(topic, [topic_filter]) == asset


VALUES = st.recursive(st.none() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=6)


@given(st.dictionaries(st.sampled_from([*HEAD, "samples", "rpm", "asset"]), VALUES), st.binary())
def test_no_message_raises_anything_but_bad_input(fields, data):
    for payload in (data, message(**fields), message(data, encoding="int16", **fields)):
        with suppress(BadInput):
            codec.encode(parse(payload, "a", None)[0])


def piece(signal, first, stop, jitter_us=0):
    time = TIME + first * 1000 + jitter_us
    return measurement("a", time, signal[:, first:stop], rate_hz=1000, unit="g")


def test_a_stream_gives_the_same_windows_however_it_is_cut_repeated_and_restarted(settings):
    create_topics(settings)
    random = np.random.default_rng(0)
    signal = random.normal(size=(2, 2050)).astype("<f4")
    cuts = [0, *np.sort(random.choice(np.arange(1, 2050), 40, replace=False)), 2050]
    streams, windows = Streams(settings, "s", 0.1), []
    for index in range(len(cuts) - 1):
        for repeat in (index, max(index - 2, 0)):
            made, left_over = streams.add(piece(signal, *cuts[repeat : repeat + 2]), resent=True)
            windows += made
            assert left_over is None
        streams.save()
        if index % 3 == 0:
            streams = Streams(settings, "s", 0.1)
    assert windows == [piece(signal, first, first + 100) for first in range(0, 2000, 100)]


def test_an_unfinished_window_needs_only_what_compaction_leaves_in_kafka(settings, new_settings):
    compacted, signal = new_settings(), np.arange(200, dtype="<f4")[None]
    create_topics(settings)
    create_topics(compacted)
    streams = Streams(settings, "s", 0.1)
    for first in range(0, 130, 10):
        streams.add(piece(signal, first, first + 10), False)
        streams.save()
    assert not redis.connect(settings).keys(settings.key("*"))
    with Reader(settings, "streams") as reader, Writer(compacted) as writer:
        latest = {message.key: message for message in reader.to_end()}
        assert len(latest) < 10
        for message in sorted(latest.values(), key=lambda message: message.offset):
            writer.send("streams", message.partition, message.key, message.value)
    windows, _ = Streams(compacted, "s", 0.1).add(piece(signal, 130, 200), False)
    assert windows == [piece(signal, 100, 200)]


def test_jitter_is_spliced_and_a_lost_piece_is_not(settings):
    create_topics(settings)
    signal, streams = np.arange(400, dtype="<f4")[None], Streams(settings, "s", 0.1)
    streams.add(piece(signal, 0, 40), False)
    streams.add(piece(signal, 40, 80, jitter_us=9000), False)
    assert streams.add(piece(signal, 120, 160), False) == ([], piece(signal, 0, 80))
    (window,), _ = streams.add(piece(signal, 160, 230), False)
    assert np.array_equal(signals(window.samples, "1"), signal[:, 120:220])
    with pytest.raises(BadInput, match="late"):
        streams.add(piece(signal, 80, 120), False)
    with pytest.raises(BadInput, match="same time"):
        streams.add(piece(-signal, 160, 230), False)


def test_a_window_is_not_spliced_from_what_an_older_kafka_holds(settings):
    create_topics(settings)
    signal, streams = np.arange(300, dtype="<f4")[None], Streams(settings, "s", 0.1)
    for first, stop in [(0, 30), (30, 130), (130, 160)]:
        streams.add(piece(signal, first, stop), False)
        streams.save()
    with Reader(settings, "streams") as reader, Writer(settings) as writer:
        # The second entry is the one that was written after the copy, and lost.
        for message in list(reader.to_end())[::2]:
            writer.send("streams", message.partition, message.key, message.value)
    restarted = Streams(settings, "s", 0.1)
    assert restarted.add(piece(signal, 160, 260), False) == ([piece(signal, 160, 260)], None)
    assert restarted.lost == ["a"]
