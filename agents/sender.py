"""Send an outbox, in order, and return only when the broker has all of it."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from aiokafka import AIOKafkaProducer

from spallwatch.agents.batch import Outbox, Outgoing
from spallwatch.settings import Settings
from spallwatch.store.kafka import REQUEST_TIMEOUT_S


class Sender:
    def __init__(self, settings: Settings, producer: AIOKafkaProducer) -> None:
        self._settings, self._producer = settings, producer

    async def send(self, outbox: Outbox) -> None:
        sends = [self._send(*place, messages) for place, messages in outbox.items()]
        # Every send ends before a failure is raised, so that none overlaps the retry.
        for result in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result

    async def _send(self, topic: str, partition: int, messages: list[Outgoing]) -> None:
        batch = self._producer.create_batch()
        for key, value, headers in messages:
            while not batch.append(key=key, value=value, timestamp=None, headers=[*headers]):
                # One batch at a time: a later one must not land where an earlier was refused.
                await self._deliver(batch, topic, partition)
                batch = self._producer.create_batch()
        await self._deliver(batch, topic, partition)

    async def _deliver(self, batch: Any, topic: str, partition: int) -> None:
        async with asyncio.timeout(REQUEST_TIMEOUT_S):
            topic = self._settings.topic(topic)
            queued = await self._producer.send_batch(batch, topic, partition=partition)
            await self._acknowledged(queued)

    async def _acknowledged(self, queued: Awaitable[Any]) -> None:
        await queued
