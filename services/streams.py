"""Cut continuous streams into windows.

A window may take more messages than a broker sends unacknowledged, so the samples that do not
fill one yet are kept in Redis, and their messages are acknowledged once they are there.
"""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from spallwatch.errors import BadInput
from spallwatch.schemas import limits
from spallwatch.schemas.codec import Record
from spallwatch.schemas.measurement import SECOND_US, iso, measurement, now_us, signals
from spallwatch.schemas.units import unit_name
from spallwatch.settings import Settings
from spallwatch.store import redis

FORMAT = 1
_KEPT_S = 30 * 86_400  # of a stream that has stopped


class _Place(msgspec.Struct):
    """Where a stream stands."""

    rate_hz: float
    unit: str | None
    channels: list[str]
    start: int = 0  # of the samples in hand
    last: int = -1  # the time of the latest piece
    last_us: float = 0  # its length
    rpm: float | None = None
    format: int = FORMAT


@dataclass
class _Stream:
    place: _Place | None = None
    frames: bytearray = field(default_factory=bytearray)  # interleaved, so that pieces append
    stored: int = 0  # how many of those bytes Redis has


class Streams:
    def __init__(self, settings: Settings, name: str, window_s: float) -> None:
        self._settings, self._name, self._window_s = settings, name, window_s
        self._redis = redis.connect(settings)
        self._streams: dict[str, _Stream] = {}
        self._changed: set[str] = set()

    def add(self, piece: Record, resent: bool) -> tuple[list[Record], Record | None]:
        """The windows that the piece completes, and any samples that a break has left over."""
        size = self._window_samples(piece)
        asset, time = piece["asset"], piece["time"]
        stream, left_over = self._stream(asset), None
        form = piece["rate_hz"], piece["unit"], piece["channels"]
        if (place := stream.place) and time <= place.last:
            if resent or time == place.last:
                return [], None
            raise BadInput(f"late: taken at {iso(time)}, and the stream is at {iso(place.last)}")
        # Clocks jitter, but a lost piece must never be spliced over.
        if not (
            place
            and form == (place.rate_hz, place.unit, place.channels)
            and abs(time - place.last - place.last_us)
            <= min(place.last_us, self._window_s * SECOND_US) / 2
        ):
            left_over = _take(asset, stream, len(stream.frames)) if stream.frames else None
            stream.place = place = _Place(*form)
        samples, frame = signals(piece["samples"], place.channels), 4 * len(place.channels)
        period_us = SECOND_US / place.rate_hz
        if not stream.frames:
            place.start = time
        place.last, place.last_us, place.rpm = time, samples.shape[1] * period_us, piece["rpm"]
        stream.frames += samples.T.tobytes()
        windows = []
        while len(stream.frames) >= size * frame:
            windows.append(_take(asset, stream, size * frame))
            # By the piece's own time, so that windows follow the sensor's clock as it drifts.
            place.start = time + round(place.last_us - len(stream.frames) // frame * period_us)
        self._changed.add(asset)
        return windows, left_over

    def _window_samples(self, piece: Record) -> int:
        limits.check_name(piece["asset"])
        if piece["rate_hz"] is None:
            raise BadInput("no sample rate: neither the stream nor the register gives one")
        limits.check_rate(piece["rate_hz"])
        if piece["unit"] is not None:
            unit_name(piece["unit"])
        if not piece["samples"]:
            raise BadInput("the piece is empty")
        if piece["time"] > now_us() + limits.MAX_AHEAD_S * SECOND_US:
            raise BadInput(
                f"in the future: taken at {iso(piece['time'])}; check the sender's clock"
            )
        size: int = round(self._window_s * piece["rate_hz"])
        if not limits.MIN_SAMPLES <= size <= limits.MAX_RECORD_BYTES / 4 / len(piece["channels"]):
            raise BadInput(
                f"a window of {self._window_s:g} s would have {size:,} samples a channel, "
                "which a record cannot hold: change --window"
            )
        return size

    def _keys(self, asset: str) -> list[str]:
        return [
            self._settings.key(kind, self._name, asset) for kind in ("stream", "stream-samples")
        ]

    def _stream(self, asset: str) -> _Stream:
        if asset not in self._streams:
            with redis.reaching(self._settings):
                place, frames = self._redis.mget(self._keys(asset))
            stream = _Stream()
            if place is not None:
                if msgspec.json.decode(place)["format"] != FORMAT:
                    raise BadInput("a newer Spallwatch has stored this stream: upgrade Spallwatch")
                stream.place = msgspec.json.decode(place, type=_Place)
                stream.frames, stream.stored = bytearray(frames or b""), len(frames or b"")
            self._streams[asset] = stream
        return self._streams[asset]

    def save(self) -> None:
        """Store the samples in hand. Call it once Kafka has the windows cut so far."""
        with redis.reaching(self._settings):
            # Append only to what Redis really has: it may have lost writes, or taken a failed try.
            lengths = self._redis.pipeline(transaction=False)
            for asset in self._changed:
                lengths.strlen(self._keys(asset)[1])
            changes = self._redis.pipeline()
            for asset, length in zip(self._changed, lengths.execute(), strict=True):
                stream, (place, frames) = self._streams[asset], self._keys(asset)
                changes.set(place, msgspec.json.encode(stream.place), ex=_KEPT_S)
                if stream.stored and stream.stored == length:
                    changes.setrange(frames, length, bytes(stream.frames[stream.stored :]))
                    changes.expire(frames, _KEPT_S)
                else:
                    changes.set(frames, bytes(stream.frames), ex=_KEPT_S)
            changes.execute()
        for asset in self._changed:
            self._streams[asset].stored = len(self._streams[asset].frames)
        self._changed.clear()


def _take(asset: str, stream: _Stream, size: int) -> Record:
    place, frames = stream.place, bytes(stream.frames[:size])
    assert place
    del stream.frames[:size]
    stream.stored = 0
    return measurement(
        asset,
        place.start,
        np.frombuffer(frames, "<f4").reshape(-1, len(place.channels)).T,
        rate_hz=place.rate_hz,
        unit=place.unit,
        rpm=place.rpm,
        channels=place.channels,
    )
