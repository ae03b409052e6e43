"""Send an outbox, in order, and return only when the broker has all of it."""

import asyncio
import time
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from aiokafka.structs import RecordMetadata

from spallwatch.agents.runtime.batch import Outbox, Outgoing
from spallwatch.agents.runtime.handover import Handed, Inbox
from spallwatch.errors import Unavailable
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.schemas.stages import TOPICS
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import REQUEST_TIMEOUT_S, connection

SEND_BYTES = 4 * 2**20
_LOG_APPEND_TIME = 1  # Kafka's number for that type of timestamp
_LIMIT_TOO_LOW = f"its max.message.bytes must be {MAX_TOPIC_BYTES}"


class Sender:
    def __init__(self, settings: Settings, sink: str, inboxes: Mapping[str, Inbox]) -> None:
        """`inboxes` are those of the agents that are also given what is sent, by their topics."""
        self._settings, self._inboxes = settings, inboxes
        # Samples shrink little for the work, so those are left to the broker to compress.
        compressed = TOPICS[sink].interim and not TOPICS[sink].samples
        self._producer = AIOKafkaProducer(
            **connection(settings),
            acks="all",
            max_batch_size=SEND_BYTES,
            linger_ms=0,
            compression_type="zstd" if compressed else None,
        )

    async def start(self) -> None:
        await self._producer.start()

    async def send(self, outboxes: Iterable[Outbox]) -> None:
        """What the broker takes leaves its outbox, so that another try sends only the rest."""
        for inbox in self._inboxes.values():
            await inbox.make_room()
        sends = [self._send(*place, some) for box in outboxes for place, some in box.items()]
        # Every send ends before a failure is raised, so that none overlaps the retry.
        for result in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result

    async def _send(self, topic: str, partition: int, messages: list[Outgoing]) -> None:
        # One batch at a time: a later one must not land where an earlier was refused.
        while messages:
            batch = self._producer.create_batch()
            for one in messages:
                if not batch.append(
                    timestamp=None, key=one.key, value=one.value, headers=one.headers
                ):
                    break
            count, sent = batch.record_count(), time.monotonic()
            first = await self._deliver(batch, self._settings.topic(topic), partition)
            if topic in self._inboxes and first and first.timestamp_type == _LOG_APPEND_TIME:
                self._inboxes[topic].put(_as_fetched(messages[:count], first), sent)
            del messages[:count]

    async def _deliver(self, batch: Any, topic: str, partition: int) -> RecordMetadata | None:
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                queued = await self._producer.send_batch(batch, topic, partition=partition)
                return await self._acknowledged(queued)
        except (KafkaError, TimeoutError) as error:
            too_large = isinstance(error, MessageSizeTooLargeError)
            cause = _LIMIT_TOO_LOW if too_large else type(error).__name__
            raise Unavailable(f"Kafka does not take records for {topic}: {cause}") from None

    async def _acknowledged(self, queued: Awaitable[RecordMetadata]) -> RecordMetadata | None:
        return await queued


def _as_fetched(batch: list[Outgoing], first: RecordMetadata) -> list[Handed]:
    """Kafka gives a batch consecutive offsets, and one arrival time."""
    topic, partition, time_ms = first.topic, first.partition, first.timestamp or 0
    return [
        Handed(topic, partition, offset, time_ms, one.key, one.value, one.headers, one.encoded)
        for offset, one in enumerate(batch, first.offset)
    ]
