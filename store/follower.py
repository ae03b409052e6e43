"""Read topics for a long time: through outages, restores of Kafka and expiry."""

import logging
import time
from collections.abc import Iterator, Mapping
from typing import Self

from kafka import TopicPartition
from kafka.consumer.fetcher import ConsumerRecord

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store.incidents import Incidents
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import CHECK_EVERY_S, Position, locate

log = logging.getLogger(__name__)


class Follower:
    """`positions` moves past a message when the next one is asked for.

    A partition that it lacks is read from its beginning. What the reader misses is reported as an
    incident under the name `who`, unless that is None.
    """

    def __init__(
        self,
        settings: Settings,
        topics: tuple[str, ...],
        positions: Mapping[TopicPartition, Position],
        who: str | None,
    ) -> None:
        self.settings, self.topics, self.who = settings, topics, who
        self.positions = dict(positions)
        # Two connections, since a broker answers a check only after the fetch before it.
        self._reader: Reader | None = None
        self._checker: Reader | None = None
        self._check_due = 0.0

    def poll(self, timeout_s: float) -> Iterator[ConsumerRecord]:
        """The next messages. After Unavailable it may be called again."""
        try:
            yield from self._poll(timeout_s)
        except Unavailable:
            self.close()  # A client may hold leader epochs that a restored broker never had.
            raise

    def to_end(self) -> Iterator[ConsumerRecord]:
        """At least the messages that the topics hold now."""
        ends = self._connect().ends()
        while any(self.positions[partition].offset < end for partition, end in ends.items()):
            yield from self.poll(0.25)

    def _poll(self, timeout_s: float) -> Iterator[ConsumerRecord]:
        messages = self._connect().poll(timeout_s)
        if time.monotonic() >= self._check_due and self._check():
            return
        for message in messages:
            partition = TopicPartition(message.topic, message.partition)
            if message.offset != self.positions[partition].offset:
                if self._check():
                    return
                if message.offset < self.positions[partition].offset:
                    return self._seek()
            yield message
            self.positions[partition] = self.positions[partition].after(message)

    def _connect(self) -> Reader:
        if self._reader is None:
            self._checker = self._checker or Reader(self.settings, *self.topics)
            for partition, offset in self._checker.beginnings().items():
                self.positions.setdefault(partition, Position(0, offset))
            self._reader = Reader(self.settings, *self.topics)
            if not self._check():
                self._seek()
        return self._reader

    def _seek(self) -> None:
        assert self._reader
        self._reader.seek({p: self.positions[p].offset for p in self._reader.partitions})

    def _check(self) -> bool:
        """Whether a position had to move. What was fetched before is then of no use."""
        assert self._checker
        began = time.monotonic()
        found = locate(self._checker, {p: self.positions[p] for p in self._checker.partitions})
        if moved := {p: at for p, at in found.items() if at.position != self.positions[p]}:
            if self.who:
                Incidents(self.settings).report_gaps(self.who, moved)
            else:
                log.warning("Kafka has lost or deleted records of %s.", ", ".join(self.topics))
            self.positions.update({partition: at.position for partition, at in moved.items()})
            self._seek()
        self._check_due = began + CHECK_EVERY_S
        return bool(moved)

    def close(self) -> None:
        for reader in filter(None, (self._reader, self._checker)):
            reader.close()
        self._reader = self._checker = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
