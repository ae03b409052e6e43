"""Spare the agents of one process from decoding and encoding what they pass to each other.

Every record still travels through Kafka. When the bytes that come back are ones that this process
has just encoded, it already has their record, and the bytes of each field that is carried on.
"""

from collections import OrderedDict
from typing import NamedTuple

from spallwatch.schemas import codec
from spallwatch.schemas.codec import Record

_RECORDS = 2000  # a few fetches' worth; some 30 MB at most
_LARGEST_BYTES = 8192  # so that records of many channels cannot fill the memory
_CHAINED = {"Features", "States", "Diagnoses", "Prognosis"}
_KEY_BYTES = 35  # the schema's fingerprint and the record's id


class Encoded(NamedTuple):
    data: bytes
    record: Record
    fields: dict[str, bytes]


_recent: OrderedDict[bytes, Encoded] = OrderedDict()


def encode(record: Record, source: Encoded | None) -> bytes:
    if record["type"] not in _CHAINED:
        return codec.encode(record)
    header, writers = codec.field_writers(record["type"])
    fields = {}
    for name, write in writers.items():
        # Along the chain, fields of one name have one type.
        carried = source and name in source.fields and record[name] is source.record[name]
        fields[name] = source.fields[name] if source and carried else write(record)
    data = b"".join([header, *fields.values()])
    if len(data) <= _LARGEST_BYTES:
        _recent[data[:_KEY_BYTES]] = Encoded(data, record, fields)
        if len(_recent) > _RECORDS:
            _recent.popitem(last=False)
    return data


def recall(data: bytes | None) -> Encoded | None:
    known = _recent.pop(data[:_KEY_BYTES], None) if data else None
    return known if known and known.data == data else None
