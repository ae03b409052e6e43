"""Avro's single-object encoding: a marker, the schema's fingerprint, then the record."""

import functools
import io
import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import fastavro
from fastavro.schema import fingerprint as avro_fingerprint
from fastavro.schema import to_parsing_canonical_form

from spallwatch.errors import BadInput

Record = dict[str, Any]
"""The fields of an .avsc file, and "type", its name.

Times are plain longs, in microseconds since 1970 UTC. With the logical type, Apache's Python
library would compute another fingerprint than the specification and the other libraries do.
"""

NAMESPACE = "spallwatch."
TOPIC_TYPES = {
    "raw": ("Measurement", "Command", "Tick"),
    "denoised": ("Denoised", "Notice"),
    "features": ("Features", "Notice"),
    "states": ("States", "Notice"),
    "diagnoses": ("Diagnoses", "Notice"),
    "rul": ("Prognosis", "Notice"),
    "alerts": ("Alert",),
    "dead-letters": ("DeadLetter",),
}
TYPES = sorted({name for names in TOPIC_TYPES.values() for name in names})
_MARKER = b"\xc3\x01"
_HEADER_BYTES = 10

SchemaLookup = Callable[[bytes], bytes | None]
"""From a fingerprint that this version does not know to that schema's JSON."""


def schema(name: str) -> Record:
    """A schema with every type that it names written out in it."""
    return _expanded(NAMESPACE + name)


def _source(full_name: str) -> Record | None:
    file = files("spallwatch.schemas") / f"{full_name}.avsc"
    return json.loads(file.read_bytes()) if file.is_file() else None


def _expanded(root: str | Record) -> Record:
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

    expanded: Record = expand(root)
    return expanded


def fingerprint(writer: Record) -> bytes:
    return bytes.fromhex(avro_fingerprint(to_parsing_canonical_form(writer), "CRC-64-AVRO"))


def _parse(writer: Record) -> Any:
    # The canonical form drops a producer's logical types, so times stay integers.
    return fastavro.parse_schema(json.loads(to_parsing_canonical_form(writer)))


@functools.cache
def _own(name: str) -> tuple[bytes, Any]:
    return _MARKER + fingerprint(schema(name)), _parse(schema(name))


@functools.cache
def _own_by_header() -> dict[bytes, tuple[str, Any]]:
    return {_own(name)[0]: (name, _own(name)[1]) for name in TYPES}


@functools.lru_cache(maxsize=64)
def _foreign(text: bytes) -> tuple[str, Any, Any]:
    writer = json.loads(text)
    name = writer["name"].rpartition(".")[2]
    return name, _parse(writer), fastavro.parse_schema(schema(name))  # with its defaults


def encode(record: Record) -> bytes:
    header, parsed = _own(record["type"])
    return _write(header, parsed, record)


@functools.cache
def field_writers(name: str) -> tuple[bytes, dict[str, Callable[[Record], bytes]]]:
    """A record's bytes are this header, then what each field's writer makes of the record."""
    source = _source(NAMESPACE + name)
    assert source is not None
    alone = {field["name"]: source | {"fields": [field]} for field in source["fields"]}
    writers = {n: functools.partial(_write, b"", _parse(_expanded(s))) for n, s in alone.items()}
    return _own(name)[0], dict(writers)


def _write(header: bytes, parsed: Any, record: Record) -> bytes:
    buffer = io.BytesIO()
    buffer.write(header)
    fastavro.schemaless_writer(buffer, parsed, record)
    return buffer.getvalue()


def decode(data: bytes | None, lookup: SchemaLookup | None = None) -> Record:
    """Read a record, or raise BadInput with the cause."""
    if data is None or len(data) < _HEADER_BYTES or data[:2] != _MARKER:
        raise BadInput("corrupt record: it is not in Avro's single-object encoding")
    header, reader = data[:_HEADER_BYTES], None
    if header in _own_by_header():
        name, writer = _own_by_header()[header]
    elif lookup and (text := lookup(header[2:])):
        name, writer, reader = _foreign(text)
    else:
        raise BadInput(
            f"unknown schema {header[2:].hex()}: make it known with `spallwatch schemas add`"
        )
    buffer = io.BytesIO(data)
    buffer.seek(_HEADER_BYTES)
    try:
        record: Any = fastavro.schemaless_reader(buffer, writer, reader)
    except Exception as error:  # Damage shows as any of a dozen built-in errors.
        raise BadInput(f"corrupt record: a truncated or damaged {name} ({error!s:.200})") from None
    if buffer.tell() != len(data):
        raise BadInput(f"corrupt record: {len(data) - buffer.tell()} bytes follow the {name}")
    record["type"] = name
    return record
