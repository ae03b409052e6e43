"""The encoding of records, checked against Apache's own Avro library."""

import io
import json

import avro.io
import avro.schema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spallwatch import BadInput
from spallwatch.agents.chain import Chain
from spallwatch.schemas import codec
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
