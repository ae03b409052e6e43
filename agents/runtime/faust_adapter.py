"""Faust, behind the one class that the rest of Spallwatch sees.

Faust owns the consumer group, the rebalances and the agent's life. It hands the agent one whole
fetch as one event: it spends some 250 microseconds on an event, several times what most stages
cost, and this way what is buffered is bounded in bytes. It commits no offset and sends nothing,
since its own acknowledgements lose records when a send is refused or an agent raises.

It has no public way to do that, so the methods in `PRIVATE` are replaced or called.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import CommitFailedError, IllegalStateError
from faust.app.base import BootStrategy
from faust.exceptions import ConsumerNotStarted
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from spallwatch.agents.runtime.handover import Inbox, Message, Parcel, passed_through
from spallwatch.errors import Unavailable
from spallwatch.schemas.stages import FIRST
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import REQUEST_TIMEOUT_S, connection
from spallwatch.store.kafka.positions import Position

logging.getLogger(__name__).setLevel(logging.WARNING)  # Faust narrates through it.

PRIVATE = {
    driver.AIOKafkaConsumerThread: ["_create_consumer", "_fetch_records"],
    driver.Consumer: [
        "_new_consumer_thread",
        "_drain_messages",
        "_wait_next_records",
        "_get_active_partitions",
    ],
}
_FETCH_BYTES = 3 * 2**20  # A larger record still comes, alone.
_DENOISED_FETCH_BYTES = 2 * _FETCH_BYTES  # so that its reader can catch up with its writer
_FETCH_RECORDS = 1000  # Small records take far more memory as objects than as bytes.
_UNPACKED_AT_ONCE = 8  # records
_WORKER = f"spallwatch-{uuid.uuid4().hex[:8]}"
_IDLE_S = 1.0
_TOP_UP_S = 0.02  # more than a broker takes to answer
_ANSWER_S = 5.0
_LULL_S = 1.0  # A shorter gap between handovers may be a send that is not yet acknowledged.


@dataclass
class Fetch:
    messages: Mapping[int, Sequence[Message]]
    # Where a partition's messages are the first since a seek: any gap before them is in the log.
    sought: dict[int, int]
    parcel: Parcel | None = None  # where they were handed over instead
    handled: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def small(self) -> bool:
        """Whether it has records, but too few to be a part of a backlog."""
        sizes = [len(one.value or b"") for own in self.messages.values() for one in own]
        return 0 < len(sizes) < _FETCH_RECORDS / 3 and sum(sizes) < _FETCH_BYTES / 3

    def followed_by(self, later: "Fetch") -> list["Fetch"]:
        """The two as one, unless the offsets show that something has happened between them."""
        joined = dict(self.messages)
        for partition, more in later.messages.items():
            own = joined.get(partition, ())
            if own and own[-1].offset + 1 != more[0].offset:
                return [self, later]
            joined[partition] = [*own, *more]
        sought = {p: offset for p, offset in later.sought.items() if p not in self.messages}
        return [Fetch(joined, self.sought | sought)]


class FaustAgent:
    """A member of the consumer group `name`, on the topic `source`.

    `handle` gets each fetch, what is put in `inbox`, and an empty fetch every second while nothing
    arrives. Any may be dropped, so it must check the offsets. An error of its own goes to `fail`.
    """

    def __init__(self, settings: Settings, name: str, source: str, scratch: Path) -> None:
        self._name, self._topic = name, settings.topic(source)
        self._app = _App(
            settings.topic(name),
            broker="kafka://127.0.0.1",  # The consumer connects from the settings.
            datadir=scratch / name,
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            web_bind="127.0.0.1",
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            broker_session_timeout=60,  # only how long Faust lets its rebalance callbacks take
        )
        self._app.settings = settings
        self._app.fetch_bytes = _DENOISED_FETCH_BYTES if source == FIRST.sink else _FETCH_BYTES
        self._app.transport = _Transport(self._app.conf.broker, self._app)
        self._consumer: _Consumer = self._app.consumer  # type: ignore[assignment]
        self.inbox = self._consumer.inbox

    def give_way_to(self, inboxes: Sequence[Inbox]) -> None:
        """Let a small fetch pass through the agents with these inboxes before the next is taken.

        Agents that all worked at once would each wait for the other five at every step.
        """
        self._consumer.ahead = inboxes

    async def start(
        self, handle: Callable[[Fetch], Awaitable[None]], fail: Callable[[Exception], None]
    ) -> None:
        async def run(fetches: Any) -> None:
            async for fetch in fetches:
                try:
                    await handle(fetch)
                except Exception as error:  # Faust would restart the agent and carry on.
                    fail(error)
                fetch.messages, fetch.parcel = {}, None  # Faust's event lives on, in a cycle.
                fetch.handled.set()

        source = self._app.topic(self._topic, schema=_AsFetched(), acks=False, maxsize=1)
        self._app.agent(source, name=self._name, concurrency=1)(run)
        await self._app.start()

    async def stop(self) -> None:
        await self._app.stop()

    def failure(self, hung_s: float) -> BaseException | None:
        """Why it will never fetch again, if it has crashed or has not done so for that long."""
        if self._app.crashed or time.monotonic() - self._consumer.cycled > hung_s:
            return self._app.crash_reason or RuntimeError(f"the {self._name} agent has stalled")
        return None

    @property
    def spare(self) -> bool:
        """The group has more workers than partitions, and gave this one none."""
        return bool(self._app.unassigned)

    def assigned(self) -> list[int]:
        try:
            return sorted(tp.partition for tp in self._consumer.assignment())
        except ConsumerNotStarted:
            return []

    async def seek(self, partition: int, offset: int) -> None:
        """Fetch from there on."""
        self._consumer.spared.pop(partition, None)
        await self._in_thread(self._seek, partition, offset)

    def spare_fetching(self, partition: int) -> None:
        """Its records are being handed over. That holds until a seek, or `fetch_neglected`."""
        if partition not in self._consumer.spared:
            self._consumer.thread.kafka_loop.call_soon_threadsafe(self._pause, partition)
        self._consumer.spared[partition] = time.monotonic()

    async def fetch_again(self, partition: int, offset: int) -> None:
        if partition in self._consumer.spared:
            await self.seek(partition, offset)

    def fetch_neglected(self, waiting: Iterable[int]) -> None:
        """From the next `align`, fetch those of these partitions that nothing is handed over for.

        Their records are another worker's or a resent dead letter, or their parcel was dropped.
        """
        spared = self._consumer.spared
        for partition in waiting:
            lull = time.monotonic() - spared.get(partition, 0) > _LULL_S
            if lull and not self.inbox.holds(partition):
                spared.pop(partition, None)

    async def align(self, positions: Mapping[int, Position]) -> None:
        """Stand at these positions, and publish them as the group's."""
        await self._in_thread(self._align, positions)

    async def _in_thread(self, method: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        thread = self._consumer.thread

        async def bounded() -> None:
            try:
                async with asyncio.timeout(_ANSWER_S):
                    await method(thread.kafka, *arguments)
            except (IllegalStateError, AssertionError):
                raise Unavailable("the partitions are being reassigned") from None

        # Not through Faust's queue of calls, where it would wait for the fetch that is under way.
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(bounded(), thread.kafka_loop))

    def _pause(self, partition: int) -> None:
        with suppress(IllegalStateError, AssertionError):  # It has gone to another worker.
            self._consumer.thread.kafka.pause(TopicPartition(self._topic, partition))

    async def _seek(self, kafka: AIOKafkaConsumer, partition: int, offset: int) -> None:
        kafka.seek(tp := TopicPartition(self._topic, partition), offset)
        kafka.resume(tp)
        self._consumer.sought[partition] = offset

    async def _align(self, kafka: AIOKafkaConsumer, positions: Mapping[int, Position]) -> None:
        wanted = {TopicPartition(self._topic, p): at for p, at in positions.items()}
        for tp, at in wanted.items():
            if tp.partition in self._consumer.spared:
                kafka.pause(tp)
            elif tp in kafka.paused() or await kafka.position(tp) != at.offset:
                await self._seek(kafka, tp.partition, at.offset)
        if wanted:
            with suppress(CommitFailedError):  # The group's offsets may trail.
                await kafka.commit({tp: (at.offset, str(at.stamp)) for tp, at in wanted.items()})


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _WithoutProducer
    settings: Settings
    fetch_bytes: int


class _AsFetched(faust.Schema):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        assert isinstance(self.app, _App)
        self.kafka_loop, self._fetch_bytes = loop, self.app.fetch_bytes
        session_ms = int(self.app.settings.session_timeout_s * 1000)
        self.kafka = AIOKafkaConsumer(
            # Members are sorted by this id, so a worker gets the same partitions in every group.
            **connection(self.app.settings) | {"client_id": _WORKER},
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=self.app.fetch_bytes,
            max_partition_fetch_bytes=self.app.fetch_bytes // 2,
            fetch_max_wait_ms=500,
            metadata_max_age_ms=30_000,  # how soon added partitions are noticed
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=min(session_ms, REQUEST_TIMEOUT_S * 750),
            heartbeat_interval_ms=session_ms // 6,
            retry_backoff_ms=250,
        )
        return self.kafka

    async def _fetch_records(
        self,
        consumer: Any,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Mapping[TP, list[Any]]:
        """Up to a size as unpacked: a dead sensor's records compress to almost nothing."""
        found: dict[TP, list[ConsumerRecord]] = {}
        count = size = 0
        while count < _FETCH_RECORDS and size < 2 * self._fetch_bytes:
            # Without a timeout the call does not wait, so no seek can come between two.
            more = await super()._fetch_records(
                consumer, active_partitions, 0 if found else timeout, _UNPACKED_AT_ONCE
            )
            if not more:
                break
            for tp, records in more.items():
                found.setdefault(tp, []).extend(records)
                count += len(records)
                size += sum(len(record.value or b"") for record in records)
        return found

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check counts its own commits, so here it would always report a stall."""


class _Consumer(driver.Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sought: dict[int, int] = {}
        self.inbox = Inbox()
        self.ahead: Sequence[Inbox] = ()
        self.spared: dict[int, float] = {}  # the partitions that are not fetched: the last handover
        self.cycled = time.monotonic()  # when it last came round to fetch

    def _new_consumer_thread(self) -> _Thread:
        self.thread = _Thread(self, loop=self.loop, beacon=self.beacon)
        return self.thread

    async def perform_seek(self) -> None:
        """Faust calls this after a rebalance. The runner seeks by itself, to its checkpoint."""
        self.sought, self.spared = {}, {}

    async def _drain_messages(self, fetcher: Any) -> None:
        fetching, handed = asyncio.create_task(self._fetch()), asyncio.create_task(self._handed())
        try:
            while not (self.should_stop or fetcher.should_stop):
                await asyncio.wait([fetching, handed], return_when=asyncio.FIRST_COMPLETED)
                if handed.done():
                    if parcel := self.inbox.take():
                        await self._deliver(Fetch(parcel.messages, {}, parcel))
                    self.inbox.finish()
                    handed = asyncio.create_task(self._handed())
                if fetching.done():
                    give_way = bool(self.ahead) and all(one.small for one in fetching.result())
                    for fetch in fetching.result():
                        await self._deliver(fetch)
                    fetching = asyncio.create_task(self._fetch(give_way=give_way))
        finally:
            fetching.cancel()
            handed.cancel()

    async def _handed(self) -> None:
        await self.inbox.filled.wait()

    async def _fetch(self, *, give_way: bool = False) -> list[Fetch]:
        if give_way:
            await passed_through(self.ahead)
            # The client fetches ahead, so it holds only what had come before that wait.
            if (held := await self._next(0)).messages:
                return held.followed_by(await self._next(_TOP_UP_S)) if held.small else [held]
        return [await self._next(_IDLE_S)]

    async def _next(self, timeout_s: float) -> Fetch:
        # The runner may seek during the fetch, which then proves nothing.
        before = dict(self.sought)
        fetched, _ = await self._wait_next_records(timeout_s)
        self.cycled = time.monotonic()
        messages = {tp.partition: records for tp, records in (fetched or {}).items()}
        sought = {p: self.sought.pop(p) for p in messages if p in self.sought}
        return Fetch(messages, dict(sought.items() & before.items()))

    async def _deliver(self, fetch: Fetch) -> None:
        """Give it to the agent, as one event, and wait until that is handled."""
        if not (assigned := self.flow_active and self._get_active_partitions()):
            self.sought = {}
            return
        # As in the consumer's own buffer, a seek voids what was fetched before it.
        own = {tp.partition for tp in assigned} - (set() if fetch.parcel else set(self.sought))
        fetch.messages = {p: messages for p, messages in fetch.messages.items() if p in own}
        tp = next(iter(assigned))
        event = ConsumerMessage(
            *tp, 0, time.time(), 0, [], None, fetch, None, 0, 0, tp,  # type: ignore[arg-type]
            generation_id=self.app.consumer_generation_id,
        )  # fmt: skip
        await self.callback(event)
        await self.wait_first(fetch.handled.wait(), self.suspend_flow.wait())


class _Transport(driver.Transport):
    Consumer = _Consumer
