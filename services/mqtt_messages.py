"""The forms that a measurement may take on MQTT. docs/live-data.md describes them."""

import math
from datetime import datetime
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from spallwatch.errors import BadInput
from spallwatch.schemas import codec, limits
from spallwatch.schemas.measurement import SECOND_US, check_time, measurement, to_us
from spallwatch.schemas.records import Measurement

MAX_MESSAGE_BYTES = 6 * limits.MAX_RECORD_BYTES  # a full record as JSON, at 24 bytes a sample
_AVRO = b"\xc3\x01"
_ENCODINGS = {"float32": "<f4", "int16": "<i2", "int32": "<i4"}


class _Message(msgspec.Struct, kw_only=True):
    time: datetime | float
    asset: str | None = None
    rate_hz: float | None = None
    unit: str | None = None
    rpm: float | None = None
    channels: list[str] | None = None
    stream: bool = False
    samples: list[float | list[float]] | None = None  # in the JSON form
    encoding: Literal["float32", "int16", "int32"] | None = None  # in the binary form
    interleaved: bool | None = None


_decode = msgspec.json.Decoder(_Message).decode


def parse(
    payload: bytes, asset: str, lookup: codec.SchemaLookup | None
) -> tuple[Measurement, bool]:
    """A Measurement, and whether it is a piece of a stream. `asset` serves if it names none."""
    if len(payload) > MAX_MESSAGE_BYTES:
        raise BadInput(
            f"the message has {len(payload):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
        )
    if payload.startswith(_AVRO):
        # Whoever may publish a sensor's data may not thereby resolve its alerts.
        if not isinstance(record := codec.decode(payload, lookup), Measurement):
            raise BadInput(f"a {type(record).__name__} is not accepted from MQTT")
        return record, False
    text, binary, data = payload.partition(b"\0")  # JSON never holds a zero byte.
    try:
        message = _decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"not a measurement in JSON: {error!s:.200}") from None
    # Firmware in C often sends a string's final zero along.
    samples = _unpacked(message, data) if binary and not message.samples else _listed(message)
    with np.errstate(over="ignore"):  # What float32 cannot hold is refused later, as infinite.
        record = measurement(
            asset if message.asset is None else message.asset,
            _time(message.time),
            samples,
            rate_hz=message.rate_hz,
            unit=message.unit,
            rpm=message.rpm,
            channels=message.channels,
        )
    return record, message.stream


def _time(time: datetime | float) -> int:
    if not isinstance(time, datetime) and not 0 <= time <= limits.MAX_TIME_US / SECOND_US:
        raise BadInput(f"the time {time:g} is not in seconds since 1970")
    time_us = to_us(time) if isinstance(time, datetime) else math.floor(time * SECOND_US + 0.5)
    check_time(time_us)
    return time_us


def _listed(message: _Message) -> NDArray[np.float64]:
    if message.samples is None:
        raise BadInput("the message has no samples")
    try:
        return np.array(message.samples, np.float64)
    except ValueError:
        raise BadInput("samples are numbers, or a list of them per channel, all as long") from None


def _unpacked(message: _Message, data: bytes) -> NDArray:
    # Either guess would give a signal that looks sound and is not.
    channels = len(message.channels or "1")
    if message.encoding is None:
        raise BadInput(f"binary samples need an encoding: {', '.join(_ENCODINGS)}")
    if channels > 1 and message.interleaved is None:
        raise BadInput("binary samples of several channels need `interleaved`: true or false")
    kind = np.dtype(_ENCODINGS[message.encoding])
    count, rest = divmod(len(data), kind.itemsize * channels)
    if rest:
        raise BadInput(f"{len(data)} bytes are not {channels} equal channels of {message.encoding}")
    values = np.frombuffer(data, kind)
    return (
        values.reshape(count, channels).T
        if message.interleaved
        else values.reshape(channels, count)
    )
