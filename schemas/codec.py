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
from spallwatch.schemas import avro_binary
from spallwatch.schemas.records import Record
from spallwatch.schemas.stages import TYPES

Schema = dict[str, Any]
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


@functools.cache
def _writer(kind: type[Record]) -> avro_binary.Writer:
    return avro_binary.writer(schema(kind.__name__), _own(kind.__name__)[0])


@functools.cache
def _reader(name: str) -> avro_binary.Reader:
    return avro_binary.reader(schema(name))


def encode(record: Record) -> bytes:
    return _writer(type(record))(record, {})[0]


class Encoded(msgspec.Struct):
    """A record with its bytes."""

    record: Record
    data: bytes
    carried: avro_binary.Carried


def encode_from(record: Record, source: Encoded | None) -> Encoded:
    """Fields that a stage has carried over from `source`, as the same type, keep their bytes."""
    return Encoded(record, *_writer(type(record))(record, source.carried if source else {}))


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
    try:
        if reader is None:
            fields, end = _reader(name)(data, HEADER_BYTES)
        else:
            fields, end = _read_foreign(data, writer, reader)
        if end > len(data):
            raise EOFError("it ends too early")
        record = msgspec.convert(fields, TYPES[name])
    except Exception as error:  # Damage shows as any of a dozen built-in errors.
        raise BadInput(f"corrupt record: a truncated or damaged {name} ({error!s:.200})") from None
    if end != len(data):
        raise BadInput(f"corrupt record: {len(data) - end} bytes follow the {name}")
    return record


def _read_foreign(data: bytes, writer: Any, reader: Any) -> tuple[Any, int]:
    buffer = io.BytesIO(data)
    buffer.seek(HEADER_BYTES)
    return fastavro.schemaless_reader(buffer, writer, reader), buffer.tell()
