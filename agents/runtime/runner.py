"""The order that loses nothing, for every agent: load, compute, send, then store.

Each batch starts from the checkpoint in Redis, so after any failure it is enough to seek back to
that checkpoint.
"""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from aiokafka.errors import KafkaError

from spallwatch.agents.runtime import metrics
from spallwatch.agents.runtime.batch import Batch
from spallwatch.agents.runtime.faust_adapter import FaustAgent, Fetch
from spallwatch.agents.runtime.handover import Handed, Message
from spallwatch.agents.runtime.intake import Intake
from spallwatch.agents.runtime.recovery import Recovery
from spallwatch.agents.runtime.sender import Sender
from spallwatch.agents.stage import Agent
from spallwatch.errors import Unavailable
from spallwatch.schemas.stages import FIRST
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoint, Checkpoints
from spallwatch.store.kafka.positions import CHECK_EVERY_S
from spallwatch.store.refusals import Refusals

log = logging.getLogger(__name__)

RETRY_S = 1.0
STARTS_BEFORE_CARE = 3  # process starts with no progress, before records are tried one by one
CRASHES_PER_RECORD = 2  # one crash may be a coincidence


class Runner:
    def __init__(self, agent: Agent, catalog: Catalog, source: FaustAgent, sender: Sender) -> None:
        self.agent, self.catalog, self.source, self.sender = agent, catalog, source, sender
        self.checkpoints = Checkpoints(catalog.settings, agent.name)
        self.recovery = Recovery(agent, catalog, self.checkpoints)
        self.refusals = Refusals(catalog.settings)
        self.metrics = metrics.AgentMetrics(agent.name)
        self._log = logging.LoggerAdapter(log, {"agent": agent.name})
        self._unfinished: list[Batch] = []
        self._starts: dict[int, int] = {}
        self._behind_s: dict[int, float] = {}
        self._ends: dict[int, int] = {}
        self._check_due = 0.0
        self._trouble: str | None = "starting"

    async def handle(self, fetch: Fetch) -> None:
        """Process a fetch. An outage is waited out; anything else ends the process."""
        try:
            checking = time.monotonic() >= self._check_due
            moved = checking and await self._check()
            await self._finish()
            for partition, start in self._load({} if moved else fetch.messages).items():
                messages, sought = fetch.messages[partition], fetch.sought.get(partition)
                if batch := await self._compute(partition, start, messages, sought):
                    self._unfinished.append(batch)
            await self._finish()
            if checking:
                await self._upkeep()
        except (Unavailable, KafkaError, TimeoutError) as error:
            if self._trouble != (trouble := str(error) or "Kafka does not answer"):
                self._log.warning("waiting, and will then finish the batch: %s", trouble)
            self._trouble, self._check_due = trouble, 0.0
            with suppress(Unavailable):
                await asyncio.to_thread(self.checkpoints.say_stuck, trouble)
            await asyncio.sleep(RETRY_S)
        if fetch.parcel and not fetch.parcel.fresh:
            self._check_due = 0.0  # Kafka may have lost them since, and given out their offsets.

    async def _finish(self) -> None:
        """Send, then store. After a refusal this goes on where it stopped, and repeats nothing."""
        if not (batches := self._unfinished):
            return
        await self.sender.send(batch.outbox for batch in batches)
        for batch in batches:
            self.refusals.note(batch.refusals)
        commits = [(batch.partition, batch.start.position, batch.reached()) for batch in batches]
        for batch, stored in zip(batches, self.checkpoints.commit_each(commits), strict=True):
            if stored:
                self.recovery.furthest[batch.partition] = batch.position
                self._starts[batch.partition] = 0
                self.metrics.dead_letters.inc(batch.refused)
            else:  # Another worker has been here, or Redis has lost writes.
                self._check_due = 0.0
        self._unfinished = []

    def _load(self, messages: Mapping[int, Sequence[Message]]) -> dict[int, Checkpoint]:
        keys = {partition: {one.key for one in own} for partition, own in messages.items()}
        # A message without a key is a tick, which concerns every asset.
        return self.checkpoints.load_each({p: None if None in k else k for p, k in keys.items()})

    async def _compute(
        self, partition: int, start: Checkpoint, messages: Sequence[Message], sought: int | None
    ) -> Batch | None:
        furthest = self.recovery.furthest.get(partition)
        if not start.stored or furthest is None or start.position < furthest:
            self._check_due = 0.0
            return None
        offset, first, last = start.position.offset, messages[0].offset, messages[-1].offset
        if isinstance(messages[0], Handed):
            if not first <= offset <= last + 1:
                await self.source.fetch_again(partition, offset)
                return None
            self.source.spare_fetching(partition)
            if last < offset:  # A fetch was quicker.
                return None
        elif last < offset or (first > offset and sought != offset):
            await self.source.seek(partition, offset)
            return None
        # The log has a gap here: records have expired, or a transaction's marker is passed over.
        if first > offset and await self._check():
            return None
        began = time.perf_counter()
        kind = Intake if self.agent.name == FIRST.name else Batch
        batch = kind(self.agent, self.catalog, partition, start)
        messages = [message for message in messages if message.offset >= offset]
        if partition not in self._starts:
            self._starts[partition] = self.checkpoints.count(partition, "starts")
        for message in messages:
            if self._starts[partition] >= STARTS_BEFORE_CARE:
                self._take_with_care(batch, message)
            else:
                batch.take(message)
        self.metrics.stage_seconds.inc(time.perf_counter() - began)
        self.metrics.records.inc(len(messages))
        if isinstance(messages[0], Handed):
            self.metrics.handed.inc(len(messages))
        self._behind_s[partition] = max(0.0, time.time() - messages[-1].timestamp / 1000)
        return batch

    def _take_with_care(self, batch: Batch, message: Message) -> None:
        """Leave a mark while the stage runs, so that a record that ends the process is known."""
        mark = f"crashes-{message.offset}"
        if self.checkpoints.count(batch.partition, mark) > CRASHES_PER_RECORD:
            batch.refuse(message, f"the worker died on this record {CRASHES_PER_RECORD} times")
            return
        try:
            batch.take(message)
        finally:
            self.checkpoints.forget(batch.partition, mark)

    async def _check(self) -> bool:
        """Mend what a restore or expiry has done. True if that has moved a checkpoint."""
        began = time.monotonic()
        found = await asyncio.to_thread(self.recovery.check, self.source.assigned())
        self._ends = {p: at.position.offset + at.waiting for p, at in found.items()}
        self._unfinished = [
            batch
            for batch in self._unfinished
            if batch.partition in found and found[batch.partition].position == batch.start.position
        ]
        self._check_due = began + CHECK_EVERY_S
        return any(at.restored or at.expired for at in found.values())

    async def _upkeep(self) -> None:
        """Bring the consumer back to the checkpoints, show life, and copy them to Kafka."""
        positions = {p: self.recovery.furthest[p] for p in self._ends}
        lags = {p: max(0, end - positions[p].offset) for p, end in self._ends.items()}
        self.source.fetch_neglected(p for p, lag in lags.items() if lag)
        await self.source.align(positions)
        self.checkpoints.beat({p: self._behind_s.get(p, 0.0) if lags[p] else 0.0 for p in lags})
        if due := self.recovery.copy_due(positions):
            await asyncio.to_thread(self.recovery.copy, due)
        self.metrics.alive(sum(lags.values()))
        if self._trouble:
            self._log.info("ready")
        self._trouble = None
