"""Where a named subscriber stands.

Its consumer group holds the latest position. Kafka forgets that after `offsets.retention.minutes`
without a commit, so the catalog keeps a copy.
"""

import time
from collections.abc import Mapping

import msgspec
from kafka import TopicPartition

from spallwatch.settings import Settings
from spallwatch.store.documents import Documents
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import Position, committed

# A change to the catalog is slow, so the copy is made in a pause, or at the latest after a minute.
_COPY_WHEN_IDLE_S, _COPY_WHEN_BUSY_S = 2, 60


class Bookmark:
    def __init__(self, settings: Settings, topic: str, name: str) -> None:
        self._topic, self._name = settings.topic(topic), f"subscriber:{topic}/{name}"
        self._documents = Documents(settings)
        self._reader = Reader(settings, topic, group=f"subscriber.{name}")
        self._committed: Mapping[TopicPartition, Position] = {}
        self._copied: Mapping[TopicPartition, Position] = {}
        self._copied_at = -float(_COPY_WHEN_BUSY_S)

    def load(self) -> dict[TopicPartition, Position]:
        """Empty for a new subscriber."""
        self._documents.catch_up()
        text = self._documents.cached(self._name) or b"{}"
        copy = msgspec.json.decode(text, type=dict[int, Position])
        self._copied = {TopicPartition(self._topic, p): position for p, position in copy.items()}
        return self._copied | committed(self._reader)

    def commit(self, positions: Mapping[TopicPartition, Position]) -> None:
        if positions != self._committed:
            self._reader.commit({p: (at.offset, str(at.stamp)) for p, at in positions.items()})
            self._committed = dict(positions)

    def save(self, positions: Mapping[TopicPartition, Position], *, idle: bool) -> None:
        """Commit, and renew the copy if that is due."""
        self.commit(positions)
        now, pause_s = time.monotonic(), _COPY_WHEN_IDLE_S if idle else _COPY_WHEN_BUSY_S
        if positions != self._copied and now - self._copied_at >= pause_s:
            self._copied_at = now
            text = msgspec.json.encode({p.partition: at for p, at in positions.items()})
            with self._documents.changing():
                self._documents.put({self._name: text})
            self._copied = dict(positions)

    def close(self) -> None:
        self._reader.close()
