"""How far the archive and each of the notifier's receivers have come, for `status`."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from kafka import TopicPartition

from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.checkpoints import BEAT_LIFE_S
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import Position, locate


class _Beat(msgspec.Struct):
    label: str
    at_s: int  # by Redis's clock
    positions: list[tuple[TopicPartition, Position]]
    trouble: str | None


class OutputLag(NamedTuple):
    label: str
    running: bool
    records: int
    seconds: float  # how long the oldest of them has waited
    trouble: str | None


class Outputs:
    """An entry outlives its process, so that one that has stopped is missed."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._key = settings, settings.key("outputs")
        self._redis = redis.connect(settings)

    def beat(
        self,
        name: str,
        label: str,
        positions: Mapping[TopicPartition, Position],
        trouble: str | None = None,
    ) -> None:
        with redis.reaching(self._settings):
            beat = _Beat(label, self._redis.time()[0], list(positions.items()), trouble)
            self._redis.hset(self._key, name, msgspec.json.encode(beat))

    def forget(self, start: str, keep: Collection[str] = ()) -> None:
        """Remove the entries whose names begin so."""
        with redis.reaching(self._settings):
            for name in map(bytes.decode, self._redis.hkeys(self._key)):
                if name.startswith(start) and name not in keep:
                    self._redis.hdel(self._key, name)

    def lags(self) -> dict[str, OutputLag]:
        with redis.reaching(self._settings):
            held, now_s = self._redis.hgetall(self._key), self._redis.time()[0]
        if not held:
            return {}
        found = {}
        with Reader(self._settings) as reader:
            for name, text in sorted(held.items()):
                beat = msgspec.json.decode(text, type=_Beat)
                located = locate(reader, {TopicPartition(*p): at for p, at in beat.positions})
                behind = {p: at.position.stamp for p, at in located.items() if at.waiting}
                arrivals = (first.timestamp / 1000 for first in reader.first_after(behind).values())
                found[name.decode()] = OutputLag(
                    beat.label,
                    now_s - beat.at_s <= BEAT_LIFE_S,
                    sum(at.waiting + at.expired for at in located.values()),
                    max(0.0, now_s - min(arrivals, default=now_s)),
                    beat.trouble,
                )
        return found
