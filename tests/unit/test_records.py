"""The encoding of records, checked against Apache's own Avro library."""

import io
import json
from types import SimpleNamespace

import avro.io
import avro.schema
import fastavro
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spallwatch import BadInput
from spallwatch.agents.chain import Chain
from spallwatch.schemas import avro_binary, codec
from spallwatch.schemas.evolution import readable
from spallwatch.schemas.measurement import check_measurement, measurement
from spallwatch.schemas.records import Notice
from spallwatch.schemas.units import g_per_unit
from spallwatch.simulator.fleet import Fleet

RAW = codec.encode(measurement("pump", 5, range(64), rate_hz=1000, unit="g"))


@pytest.fixture(scope="module")
def outcome():
    """One that raises an alert, so that its optional parts are there."""
    fleet = Fleet(size=1, length=120, failing=1)
    chain = Chain(*fleet.facts.values())
    outcomes = (chain.feed(record) for record in fleet.records())
    return next(each for each in outcomes if each.alerts and each.rul.rul)


def test_every_record_reads_the_same_with_apache_avro(outcome):
    for record in (*outcome[:-1], *outcome.alerts):
        data = codec.encode(record)
        assert codec.decode(data) == record
        schema = avro.schema.parse(json.dumps(codec.schema(type(record).__name__)))
        assert data[:10] == b"\xc3\x01" + schema.fingerprint()
        theirs = avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(io.BytesIO(data[10:])))
        assert theirs | {"type": schema.name} == codec.as_builtins(record)


def test_carrying_bytes_along_the_chain_gives_the_plain_encoding(outcome):
    known = None
    for record in (*outcome[:-1], *outcome.alerts):
        known = codec.encode_from(record, known)
        assert known.data == codec.encode(record)


def test_a_value_that_is_carried_into_a_field_of_another_type_is_encoded_anew(outcome):
    alert = outcome.alerts[0]
    shared = {
        name: getattr(alert, name) for name in ("id", "asset", "time", "facts", "case", "level")
    }
    notice = Notice(**shared, number=1, action="acknowledge")  # Here the last two are optional.
    assert codec.encode_from(alert, codec.encode_from(notice, None)).data == codec.encode(alert)


PRIMITIVES = {
    "string": st.text(max_size=4) | st.just("é" * 1100),
    "bytes": st.binary(max_size=4) | st.just(bytes(70)),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1),
    "double": st.floats(allow_nan=False),
    "boolean": st.booleans(),
}
PAIR = {"type": "record", "name": "Pair", "fields": [{"name": "a", "type": ["null", "string"]}]}
KINDS = [
    *PRIMITIVES,
    ["null", {"type": "array", "items": {"type": "array", "items": "double"}}],
    {"type": "array", "items": {"type": "map", "values": "double"}},
    {"type": "map", "values": {"type": "array", "items": "string"}},
]
EVERY_TYPE = {
    "type": "record",
    "name": "All",
    "fields": [{"name": f"f{n}", "type": kind} for n, kind in enumerate([*KINDS, PAIR, "Pair"])],
}
WRITE, READ = avro_binary.writer(EVERY_TYPE, b""), avro_binary.reader(EVERY_TYPE)


def values(kind):
    match PAIR if kind == "Pair" else kind:
        case ["null", inner]:
            return st.none() | values(inner)
        case {"items": inner}:
            return st.lists(values(inner), max_size=3)
        case {"values": inner}:
            return st.dictionaries(PRIMITIVES["string"], values(inner), max_size=3)
        case {"fields": fields}:
            return st.fixed_dictionaries({one["name"]: values(one["type"]) for one in fields})
    return PRIMITIVES[kind]


@given(values(EVERY_TYPE))
def test_the_generated_code_agrees_with_fastavro_on_every_type(fields):
    theirs = io.BytesIO()
    fastavro.schemaless_writer(theirs, EVERY_TYPE, fields)
    pairs = {name: SimpleNamespace(**fields[name]) for name in ("f9", "f10")}
    data, _ = WRITE(SimpleNamespace(**fields | pairs), {})
    assert data == theirs.getvalue()
    assert READ(data, 0) == (fields, len(data))


def test_samples_that_are_not_bytes_are_never_written():
    with pytest.raises(TypeError):
        codec.encode(replace(codec.decode(RAW), samples=np.zeros(256, "<f4")))


def test_an_array_is_read_from_several_blocks_with_or_without_their_sizes():
    assert RAW.count(one := b"\x02\x021\x00") == 1
    blocks = b"\x01\x04\x02a" + b"\x04\x02b\x02c" + b"\x00"
    assert codec.decode(RAW.replace(one, blocks)).channels == ["a", "b", "c"]


@pytest.mark.parametrize(
    "damage",
    [
        RAW[:-1],
        RAW.replace(b"\x08pump", b"\x07pump"),  # a negative length
        RAW.replace(b"pump\x0a", b"pump" + b"\xff" * 10 + b"\x01"),  # an endless number
        RAW.replace(b"pump\x0a\x02", b"pump\x0a\x04"),  # a third branch of an optional value
        RAW.replace(b"\x02\x021\x00", b"\xfe" + b"\xff" * 7 + b"\x01\x021\x00"),  # a vast count
    ],
    ids=range(5),
)
def test_what_avro_does_not_allow_is_refused(damage):
    with pytest.raises(BadInput, match="truncated or damaged"):
        codec.decode(damage)


@given(st.integers(0, len(RAW) - 1), st.binary(max_size=12), st.integers(0, 12))
def test_damaged_bytes_are_read_or_refused_with_a_cause(at, inserted, removed):
    try:
        record = codec.decode(RAW[:at] + inserted + RAW[at + removed :])
        check_measurement(record)
    except BadInput as error:
        assert len(str(error)) > 15
    else:
        assert codec.decode(codec.encode(record)) == record


def test_a_schema_that_lacks_a_field_is_refused_by_its_name():
    poorer = codec.schema("Measurement")
    poorer["fields"] = [field for field in poorer["fields"] if field["name"] != "samples"]
    with pytest.raises(BadInput, match="samples"):
        readable(json.dumps(poorer).encode())


@pytest.mark.parametrize(
    ("unit", "sensitivity", "g"),
    [("G", None, 1), ("M/s²", None, 1 / 9.80665), ("mm/s^2", None, 1 / 9806.65), ("V", 100, 10)],
)
def test_units_convert_to_g(unit, sensitivity, g):
    assert g_per_unit(unit, sensitivity) == pytest.approx(g)
