"""Send an outbox, in order, and return only when the broker has all of it."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError

from spallwatch.agents.runtime.batch import Outbox, Outgoing
from spallwatch.errors import Unavailable
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import REQUEST_TIMEOUT_S, connection

SEND_BYTES = 4 * 2**20
_LIMIT_TOO_LOW = f"its max.message.bytes must be {MAX_TOPIC_BYTES}"


class Sender:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer = AIOKafkaProducer(
            **connection(settings), acks="all", max_batch_size=SEND_BYTES, linger_ms=0
        )

    async def start(self) -> None:
        await self._producer.start()

    async def send(self, outboxes: Iterable[Outbox]) -> None:
        """What the broker takes leaves its outbox, so that another try sends only the rest."""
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
            count = batch.record_count()
            await self._deliver(batch, self._settings.topic(topic), partition)
            del messages[:count]

    async def _deliver(self, batch: Any, topic: str, partition: int) -> None:
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                queued = await self._producer.send_batch(batch, topic, partition=partition)
                await self._acknowledged(queued)
        except (KafkaError, TimeoutError) as error:
            too_large = isinstance(error, MessageSizeTooLargeError)
            cause = _LIMIT_TOO_LOW if too_large else type(error).__name__
            raise Unavailable(f"Kafka does not take records for {topic}: {cause}") from None

    async def _acknowledged(self, queued: Awaitable[Any]) -> None:
        await queued
