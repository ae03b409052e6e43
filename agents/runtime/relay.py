"""Spare the agents of one process from decoding and encoding what they pass to each other.

Every record still travels through Kafka. When the bytes that come back are ones that this process
has just encoded, it already has their record, and the bytes of each field that is carried on.
"""

from collections import OrderedDict
from typing import NamedTuple

from spallwatch.schemas import codec
from spallwatch.schemas.records import Record
from spallwatch.schemas.stages import STAGES, TOPICS

_RECORDS = 2000  # a few fetches' worth; some 30 MB at most
_LARGEST_BYTES = 8192  # so that records of many channels cannot fill the memory
_CHAINED = {TOPICS[stage.source].types[0] for stage in STAGES if not TOPICS[stage.source].samples}
_KEY_BYTES = 35  # the schema's fingerprint and the record's id


class Encoded(NamedTuple):
    data: bytes
    record: Record
    fields: dict[str, bytes]


_recent: OrderedDict[bytes, Encoded] = OrderedDict()


def encode(record: Record, source: Encoded | None) -> bytes:
    if type(record) not in _CHAINED:
        return codec.encode(record)
    header, writers = codec.field_writers(type(record).__name__)
    fields = {}
    for name, write in writers.items():
        value = getattr(record, name)
        # Along the chain, fields of one name have one type.
        carried = source and name in source.fields and value is getattr(source.record, name)
        fields[name] = source.fields[name] if source and carried else write(value)
    data = b"".join([header, *fields.values()])
    if len(data) <= _LARGEST_BYTES:
        _recent[data[:_KEY_BYTES]] = Encoded(data, record, fields)
        if len(_recent) > _RECORDS:
            _recent.popitem(last=False)
    return data


def recall(data: bytes | None) -> Encoded | None:
    known = _recent.pop(data[:_KEY_BYTES], None) if data else None
    return known if known and known.data == data else None
