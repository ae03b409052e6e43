"""The order that loses nothing, for every agent: load, compute, send, then store.

The runner keeps no state of its own. Each batch starts from the checkpoint in Redis, so after
any failure it is enough to seek back to that checkpoint.
"""

import asyncio
import logging
import time

from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError

from spallwatch.agents import metrics
from spallwatch.agents.batch import Batch, Outbox, Outgoing
from spallwatch.agents.intake import Intake
from spallwatch.agents.sender import Sender
from spallwatch.agents.stage import Agent
from spallwatch.agents.transport import Fetch, Partitions
from spallwatch.errors import Unavailable
from spallwatch.schemas.stages import FIRST
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoints

log = logging.getLogger(__name__)

UPKEEP_S = 2.0
RETRY_S = 1.0
STARTS_BEFORE_CARE = 3  # process starts with no progress, before records are tried one by one
CRASHES_PER_RECORD = 2  # one crash may be a coincidence
_COPY_BYTES = 4 * 2**20


class Runner:
    def __init__(self, agent: Agent, catalog: Catalog, source: Partitions, sender: Sender) -> None:
        self.agent, self.catalog, self.source, self.sender = agent, catalog, source, sender
        self.checkpoints = Checkpoints(catalog.settings, agent.name)
        self.metrics = metrics.AgentMetrics(agent.name)
        self._log = logging.LoggerAdapter(log, {"agent": agent.name})
        self._starts: dict[int, int] = {}
        self._behind_s: dict[int, float] = {}
        self._copied_at: dict[int, float] = {}
        self._upkeep_due = 0.0
        self._trouble: str | None = "starting"

    async def handle(self, fetch: Fetch) -> None:
        """Process a fetch. An outage is waited out; anything else ends the process."""
        try:
            await self._process(fetch)
            if time.monotonic() >= self._upkeep_due:
                await self._upkeep()
        except (Unavailable, KafkaError, TimeoutError) as error:
            if self._trouble != (trouble := str(error) or "Kafka does not answer"):
                self._log.warning("waiting, and will repeat the unfinished batch: %s", trouble)
            self._trouble, self._upkeep_due = trouble, 0.0
            await asyncio.sleep(RETRY_S)

    async def _process(self, fetch: Fetch) -> None:
        batches = []
        for partition, messages in fetch.messages.items():
            if batch := await self._compute(partition, messages, fetch.sought.get(partition)):
                batches.append(batch)
        outbox: Outbox = {}
        for batch in batches:
            for place, outgoing in batch.outbox.items():
                outbox.setdefault(place, []).extend(outgoing)
        await self.sender.send(outbox)
        for batch in batches:
            if self.checkpoints.commit(batch.partition, batch.start.offset, batch.reached()):
                self._starts[batch.partition] = 0
                self.metrics.dead_letters.inc(batch.refused)
            else:  # Another worker has been here, or Redis has lost writes.
                self._upkeep_due = 0.0

    async def _compute(
        self, partition: int, messages: list[ConsumerRecord], sought: int | None
    ) -> Batch | None:
        keys = {message.key for message in messages}
        # A message without a key is a tick, which concerns every asset.
        start = self.checkpoints.load(partition, None if None in keys else keys)
        if start.offset is None:
            self._upkeep_due = 0.0
            return None
        first, last = messages[0].offset, messages[-1].offset
        if last < start.offset or (first > start.offset and sought != start.offset):
            await self.source.seek(partition, start.offset)
            return None
        if first > start.offset and (lost := await self.source.first(partition) - start.offset) > 0:
            self._log.error("%d records of partition %d expired unread", lost, partition)
            self.metrics.expired.inc(lost)
        began = time.perf_counter()
        kind = Intake if self.agent.name == FIRST.name else Batch
        batch = kind(self.agent, self.catalog, partition, start)
        messages = [message for message in messages if message.offset >= start.offset]
        if partition not in self._starts:
            self._starts[partition] = self.checkpoints.count(partition, "starts")
        for message in messages:
            if self._starts[partition] >= STARTS_BEFORE_CARE:
                self._take_with_care(batch, message)
            else:
                batch.take(message)
        self.metrics.stage_seconds.inc(time.perf_counter() - began)
        self.metrics.records.inc(len(messages))
        self._behind_s[partition] = max(0.0, time.time() - messages[-1].timestamp / 1000)
        return batch

    def _take_with_care(self, batch: Batch, message: ConsumerRecord) -> None:
        """Leave a mark while the stage runs, so that a record that ends the process is known."""
        mark = f"crashes-{message.offset}"
        if self.checkpoints.count(batch.partition, mark) > CRASHES_PER_RECORD:
            batch.refuse(message, f"the worker died on this record {CRASHES_PER_RECORD} times")
            return
        try:
            batch.take(message)
        finally:
            self.checkpoints.forget(batch.partition, mark)

    async def _upkeep(self) -> None:
        """Bring the consumer back to the checkpoints, copy them to Kafka, and show life."""
        partitions = self.source.assigned()
        offsets = await self._offsets(partitions)
        lags = await self.source.align(offsets)
        await self._copy(offsets)
        self.checkpoints.beat({p: self._behind_s.get(p, 0.0) if lags[p] else 0.0 for p in lags})
        self.metrics.alive(sum(lags.values()))
        if self._trouble:
            self._log.info("ready")
        self._trouble, self._upkeep_due = None, time.monotonic() + UPKEEP_S

    async def _offsets(self, partitions: list[int]) -> dict[int, int]:
        offsets = self.checkpoints.offsets(partitions)
        if missing := [partition for partition, offset in offsets.items() if offset is None]:
            await asyncio.to_thread(self.catalog.documents.catch_up)
            copies = await asyncio.to_thread(self.checkpoints.second_copies, missing)
            for partition, copy in copies.items():
                if copy.slots:
                    self._log.warning(
                        "Redis lacks partition %d: refilling it from Kafka", partition
                    )
                if self.agent.view:
                    for asset, slot in copy.slots.items():
                        copy.rows[asset] = self.agent.row(self.agent.unpack(slot.state))
                self.checkpoints.commit(partition, None, copy)
            offsets = self.checkpoints.offsets(partitions)
        return {partition: offset for partition, offset in offsets.items() if offset is not None}

    async def _copy(self, offsets: dict[int, int]) -> None:
        """Write what has changed to the `checkpoints` topic, every `snapshot_s`."""
        now, homes = time.monotonic(), self.catalog.layout.partitions
        every_s = self.catalog.settings.snapshot_s
        due = [
            p for p in offsets if p < homes and now - self._copied_at.get(p, -every_s) >= every_s
        ]
        for partition, copied in self.checkpoints.copied(due).items():
            if offsets[partition] == (copied or 0):
                continue
            start, pending, size = self.checkpoints.load(partition, ()), [], 0
            for key, value in self.checkpoints.changed_since(partition, copied or 0):
                pending.append(Outgoing(key, value))
                if (size := size + len(value)) > _COPY_BYTES:
                    await self.sender.send({("checkpoints", partition): pending})
                    pending, size = [], 0
            # Had Redis lost writes meanwhile, the marker would claim more than the slots hold.
            if start.offset and self.checkpoints.offsets([partition])[partition] == start.offset:
                pending.append(Outgoing(*self.checkpoints.marker(start)))
                await self.sender.send({("checkpoints", partition): pending})
                self.checkpoints.mark_copied(partition, start.offset)
                self._copied_at[partition] = now
