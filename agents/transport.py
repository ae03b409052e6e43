"""Faust's Kafka driver, changed to hand an agent one whole fetch as one event.

Faust spends some 250 microseconds on each event, several times what most stages cost. This way
it spends them once per fetch, and what is buffered is bounded in bytes. Faust still owns the
consumer group, the rebalances and the agent's life. It never commits an offset.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import CommitFailedError, IllegalStateError
from faust.exceptions import ConsumerNotStarted
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store.kafka import REQUEST_TIMEOUT_S, connection
from spallwatch.store.positions import Position

logging.getLogger(__name__).setLevel(logging.WARNING)  # Faust narrates through it.

FETCH_BYTES = 4 * 2**20  # A larger record still comes, alone.
PARTITION_FETCH_BYTES = 2**20
SEND_BYTES = 4 * 2**20
_WORKER = f"spallwatch-{uuid.uuid4().hex[:8]}"
_IDLE_S = 1.0
_ANSWER_S = 5.0


@dataclass
class Fetch:
    messages: dict[int, list[ConsumerRecord]]
    # Where a partition's messages are the first since a seek: any gap before them is in the log.
    sought: dict[int, int]
    handled: asyncio.Event = field(default_factory=asyncio.Event)


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        settings: Settings = self.transport.settings  # type: ignore[attr-defined]
        session_ms = int(settings.session_timeout_s * 1000)
        return AIOKafkaConsumer(
            # Members are sorted by this id, so a worker gets the same partitions in every group.
            **connection(settings) | {"client_id": _WORKER},
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=FETCH_BYTES,
            max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
            fetch_max_wait_ms=500,
            metadata_max_age_ms=30_000,  # how soon added partitions are noticed
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=min(session_ms, REQUEST_TIMEOUT_S * 750),
            heartbeat_interval_ms=session_ms // 6,
            retry_backoff_ms=250,
        )

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check counts its own commits, so here it would always report a stall."""


class Consumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sought: dict[int, int] = {}
        self.cycled = time.monotonic()

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def perform_seek(self) -> None:
        """Faust calls this after a rebalance. The runner seeks by itself, to its checkpoint."""
        self.sought = {}

    async def _drain_messages(self, fetcher: Any) -> None:
        while not (self.should_stop or fetcher.should_stop):
            fetched, assigned = await self._wait_next_records(_IDLE_S)
            self.cycled = time.monotonic()
            if not (assigned and self.flow_active):
                self.sought = {}
                continue
            messages = {tp.partition: records for tp, records in (fetched or {}).items()}
            fetch = Fetch(messages, {p: self.sought.pop(p) for p in messages if p in self.sought})
            tp = next(iter(assigned))
            event = ConsumerMessage(
                *tp, 0, time.time(), 0, [], None, fetch, None, 0, 0, tp,  # type: ignore[arg-type]
                generation_id=self.app.consumer_generation_id,
            )  # fmt: skip
            await self.callback(event)
            # A rebalance may drop the event. The runner then sees the gap, and seeks back.
            await self.wait_first(fetch.handled.wait(), self.suspend_flow.wait())


class Producer(driver.Producer):
    def _settings_extra(self) -> Mapping[str, Any]:
        options = connection(self.transport.settings)  # type: ignore[attr-defined]
        return options | {"acks": "all", "max_batch_size": SEND_BYTES, "linger_ms": 0}


class Transport(driver.Transport):
    Consumer = Consumer
    Producer = Producer
    settings: Settings


class Partitions:
    """The runner's hold on the consumer, which lives in a thread of its own."""

    def __init__(self, consumer: Consumer, topic: str) -> None:
        self._consumer, self._topic = consumer, topic

    @property
    def cycled(self) -> float:
        """When the consumer last came round to fetch."""
        return self._consumer.cycled

    @property
    def spare(self) -> bool:
        """The group has more workers than partitions, and gave this one none."""
        return bool(self._consumer.app.unassigned)

    def assigned(self) -> list[int]:
        try:
            return sorted(tp.partition for tp in self._consumer.assignment())
        except ConsumerNotStarted:
            return []

    async def seek(self, partition: int, offset: int) -> None:
        await self._call(self._seek, partition, offset)

    async def align(self, positions: Mapping[int, Position]) -> None:
        """Stand at these positions, and publish them as the group's."""
        await self._call(self._align, positions)

    async def _call(self, method: Any, *args: Any) -> Any:
        thread: Any = self._consumer._thread

        async def bounded() -> Any:
            # The thread runs one call at a time, so one that hung would hold up all others.
            try:
                async with asyncio.timeout(_ANSWER_S):
                    return await method(thread._ensure_consumer(), *args)
            except (IllegalStateError, AssertionError):
                raise Unavailable("the partitions are being reassigned") from None

        return await thread.call_thread(bounded)

    async def _seek(self, kafka: AIOKafkaConsumer, partition: int, offset: int) -> None:
        kafka.seek(TopicPartition(self._topic, partition), offset)
        self._consumer.sought[partition] = offset

    async def _align(self, kafka: AIOKafkaConsumer, positions: Mapping[int, Position]) -> None:
        wanted = {TopicPartition(self._topic, p): at for p, at in positions.items()}
        for tp, at in wanted.items():
            if await kafka.position(tp) != at.offset:
                await self._seek(kafka, tp.partition, at.offset)
        if wanted:
            with suppress(CommitFailedError):  # The group's offsets may trail.
                await kafka.commit({tp: (at.offset, str(at.stamp)) for tp, at in wanted.items()})
