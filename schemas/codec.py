"""Avro's single-object encoding: a marker, the schema's fingerprint, then the record."""

import functools
import io
import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import fastavro
import msgspec
from fastavro.schema import fingerprint as avro_fingerprint
from fastavro.schema import to_parsing_canonical_form

from spallwatch.errors import BadInput
from spallwatch.schemas.records import Record
from spallwatch.schemas.stages import TYPES

Schema = dict[str, Any]
_Writer = Callable[[Any], bytes]
NAMESPACE = "spallwatch."
MARKER = b"\xc3\x01"
HEADER_BYTES = 10

SchemaLookup = Callable[[bytes], bytes | None]
"""From a fingerprint that this version does not know to that schema's JSON."""


def schema(name: str) -> Schema:
    """A schema with every type that it names written out in it."""
    return _expanded(NAMESPACE + name)


def _source(full_name: str) -> Schema | None:
    file = files("spallwatch.schemas") / f"{full_name}.avsc"
    return json.loads(file.read_bytes()) if file.is_file() else None


def _expanded(root: str | Schema) -> Schema:
    seen = set()

    def expand(part: Any) -> Any:
        if isinstance(part, list):
            return [expand(item) for item in part]
        if isinstance(part, dict):
            nested = ("type", "fields", "items", "values")
            return {key: expand(value) if key in nested else value for key, value in part.items()}
        if part.startswith(NAMESPACE) and part not in seen:
            seen.add(part)
            if source := _source(part):  # Otherwise it was defined in place.
                return expand(source)
        return part

    expanded: Schema = expand(root)
    return expanded


def fingerprint(writer: Schema) -> bytes:
    return bytes.fromhex(avro_fingerprint(to_parsing_canonical_form(writer), "CRC-64-AVRO"))


def _parse(writer: Schema) -> Any:
    # The canonical form drops a producer's logical types, so times stay integers.
    return fastavro.parse_schema(json.loads(to_parsing_canonical_form(writer)))


@functools.cache
def _own(name: str) -> tuple[bytes, Any]:
    return MARKER + fingerprint(schema(name)), _parse(schema(name))


@functools.cache
def _own_by_header() -> dict[bytes, tuple[str, Any]]:
    return {_own(name)[0]: (name, _own(name)[1]) for name in TYPES}


@functools.lru_cache(maxsize=64)
def _foreign(text: bytes) -> tuple[str, Any, Any]:
    writer = json.loads(text)
    name = writer["name"].rpartition(".")[2]
    return name, _parse(writer), fastavro.parse_schema(schema(name))  # with its defaults


def as_builtins(value: Any) -> Any:
    """A record, or a part of one, as dicts and lists. A whole record has its name under "type"."""
    return msgspec.to_builtins(value, builtin_types=(bytes,), enc_hook=lambda number: number.item())


def encode(record: Record) -> bytes:
    header, parsed = _own(type(record).__name__)
    return _write(parsed, as_builtins(record), header)


class Encoded(msgspec.Struct):
    """A record with its bytes."""

    record: Record
    data: bytes
    fields: dict[str, tuple[object, _Writer, bytes]]  # each value, what wrote it, and its bytes


def encode_from(record: Record, source: Encoded | None) -> Encoded:
    """Fields that a stage has carried over from `source`, as the same type, keep their bytes."""
    header, writers = _field_writers(type(record).__name__)
    fields, known = {}, source.fields if source else {}
    for name, write in writers.items():
        value, field = getattr(record, name), known.get(name)
        carried = field and field[0] is value and field[1] is write
        fields[name] = field if field and carried else (value, write, write(value))
    return Encoded(record, b"".join([header, *[field[2] for field in fields.values()]]), fields)


@functools.cache
def _field_writers(name: str) -> tuple[bytes, dict[str, _Writer]]:
    """A record's bytes are this header, then what each field's writer makes of its value."""
    source = _source(NAMESPACE + name)
    assert source is not None
    return _own(name)[0], {
        f["name"]: _shared_writer(json.dumps(f["type"])) for f in source["fields"]
    }


@functools.cache
def _shared_writer(kind_json: str) -> _Writer:
    return _writer(json.loads(kind_json))


def _writer(kind: Any) -> _Writer:
    if isinstance(kind, list) and len(kind) == 2 and kind[0] == "null":
        # An optional value is its branch's index, then the value. To choose the branch itself,
        # fastavro would validate the whole value, which takes longer than writing it.
        present = _writer(kind[1])
        return lambda value: b"\x00" if value is None else b"\x02" + present(value)
    parsed = _parse(_expanded(kind))
    # An empty array or map is a count of zero. Most records have no findings.
    return lambda value: b"\x00" if value in ([], {}) else _write(parsed, as_builtins(value))


def _write(parsed: Any, value: Any, header: bytes = b"") -> bytes:
    buffer = io.BytesIO()
    buffer.write(header)
    fastavro.schemaless_writer(buffer, parsed, value)
    return buffer.getvalue()


def schemas_of(data: bytes, lookup: SchemaLookup | None) -> tuple[str, Any, Any]:
    """A record's type, the schema it was written with, and ours if that is another."""
    header = data[:HEADER_BYTES]
    if header in _own_by_header():
        return *_own_by_header()[header], None
    if lookup and (text := lookup(header[2:])):
        return _foreign(text)
    raise BadInput(
        f"unknown schema {header[2:].hex()}: make it known with `spallwatch schemas add`"
    )


def decode(data: bytes | None, lookup: SchemaLookup | None = None) -> Record:
    """Read a record, or raise BadInput with the cause."""
    if data is None or len(data) < HEADER_BYTES or data[:2] != MARKER:
        raise BadInput("corrupt record: it is not in Avro's single-object encoding")
    name, writer, reader = schemas_of(data, lookup)
    buffer = io.BytesIO(data)
    buffer.seek(HEADER_BYTES)
    try:
        record = msgspec.convert(fastavro.schemaless_reader(buffer, writer, reader), TYPES[name])
    except Exception as error:  # Damage shows as any of a dozen built-in errors.
        raise BadInput(f"corrupt record: a truncated or damaged {name} ({error!s:.200})") from None
    if buffer.tell() != len(data):
        raise BadInput(f"corrupt record: {len(data) - buffer.tell()} bytes follow the {name}")
    return record
