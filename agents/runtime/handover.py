"""Records that an agent gives in memory to the next one in its process, which need not fetch them.

They are given only once Kafka has acknowledged them, with the offsets and the arrival time that it
gave them. So the next agent sees what a fetch would have shown it. Whatever is dropped here leaves
a gap before the next offset, and is then fetched.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from aiokafka import ConsumerRecord
from msgspec import Struct

from spallwatch.schemas.codec import Encoded
from spallwatch.store.kafka.positions import CHECK_EVERY_S

_FULL_BYTES = 2 * 2**20
_OBJECT_BYTES = 4000  # about what a record takes in memory beside its bytes
_PATIENCE_S = 5.0  # An agent that takes nothing for longer must not hold up the one before it.
_PASSAGE_S = 0.25  # several times what a small batch takes to pass all the agents


class Handed(Struct):
    """The fields of a fetched message, and its record."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes]]
    encoded: Encoded | None


Message = ConsumerRecord | Handed


class Parcel(Struct):
    """Per partition, messages with consecutive offsets."""

    sent: float  # when the first was sent, by the monotonic clock
    messages: dict[int, list[Handed]] = {}
    size: int = 0

    @property
    def fresh(self) -> bool:
        """Whether it is too young for Kafka to have come back, since, from an older copy."""
        return time.monotonic() - self.sent < CHECK_EVERY_S


class Inbox:
    def __init__(self) -> None:
        self.filled, self._taken = asyncio.Event(), asyncio.Event()
        self.settled = asyncio.Event()  # All that was put in has been dealt with.
        self.settled.set()
        self._parcels: deque[Parcel] = deque()

    def put(self, messages: list[Handed], sent: float) -> None:
        first, parcels = messages[0], self._parcels
        held = parcels[-1].messages.get(first.partition) if parcels else None
        if not (parcels and parcels[-1].fresh) or (held and held[-1].offset + 1 != first.offset):
            parcels.append(Parcel(sent))
        parcel = parcels[-1]
        parcel.messages.setdefault(first.partition, []).extend(messages)
        parcel.sent = min(parcel.sent, sent)
        parcel.size += sum(len(message.value) + _OBJECT_BYTES for message in messages)
        self.filled.set()
        self.settled.clear()

    def holds(self, partition: int) -> bool:
        return any(partition in parcel.messages for parcel in self._parcels)

    def take(self) -> Parcel | None:
        parcel = self._parcels.popleft() if self._parcels else None
        if not self._parcels:
            self.filled.clear()
        self._taken.set()
        return parcel

    def finish(self) -> None:
        """The parcel that was taken has been dealt with."""
        if not self._parcels:
            self.settled.set()

    async def make_room(self) -> None:
        """While it is full, wait for a parcel to be taken. If none is, drop them all."""
        while sum(parcel.size for parcel in self._parcels) >= _FULL_BYTES:
            self._taken.clear()
            try:
                await asyncio.wait_for(self._taken.wait(), _PATIENCE_S)
            except TimeoutError:
                self._parcels.clear()


async def passed_through(inboxes: Iterable[Inbox]) -> None:
    """Wait, but not for long, until each of these agents in turn has dealt with its parcels."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_PASSAGE_S):
            for inbox in inboxes:
                await inbox.settled.wait()
