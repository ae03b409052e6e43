"""Spare the agents of one process from decoding and encoding what they pass to each other.

Every record still travels through Kafka. When the bytes that come back are ones that this process
has just encoded, it already has their record, and the bytes of each field that is carried on.
"""

from collections import OrderedDict

from msgspec import Struct

from spallwatch.schemas import codec
from spallwatch.schemas.records import Record
from spallwatch.schemas.stages import STAGES, TOPICS

_RECORDS = 2000  # a few fetches' worth; some 30 MB at most
_LARGEST_BYTES = 8192  # so that records of many channels cannot fill the memory
_CHAINED = {TOPICS[stage.source].types[0] for stage in STAGES if not TOPICS[stage.source].samples}
_KEY_BYTES = 35  # the schema's fingerprint and the record's id


class Encoded(Struct):
    data: bytes
    record: Record
    fields: dict[str, tuple[object, bytes]]  # each value, and its bytes


_recent: OrderedDict[bytes, Encoded] = OrderedDict()


def encode(record: Record, source: Encoded | None) -> bytes:
    if type(record) not in _CHAINED:
        return codec.encode(record)
    header, writers = codec.field_writers(type(record).__name__)
    fields, known = {}, source.fields if source else {}
    for name, write in writers.items():
        value, field = getattr(record, name), known.get(name)
        # Along the chain, fields of one name have one type.
        fields[name] = field if field and field[0] is value else (value, write(value))
    data = header + b"".join([written for _, written in fields.values()])
    if len(data) <= _LARGEST_BYTES:
        _recent[data[:_KEY_BYTES]] = Encoded(data, record, fields)
        if len(_recent) > _RECORDS:
            _recent.popitem(last=False)
    return data


def recall(data: bytes | None) -> Encoded | None:
    known = _recent.pop(data[:_KEY_BYTES], None) if data else None
    return known if known and known.data == data else None
