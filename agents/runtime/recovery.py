"""Keep an agent's checkpoints and Kafka's logs in step, whichever of them has lost something.

The methods block, so the runner calls them in a thread.
"""

import logging
import time
from collections.abc import Iterable

from kafka import TopicPartition

from spallwatch.agents.runtime import metrics
from spallwatch.agents.stage import Agent
from spallwatch.errors import Unavailable
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoint, Checkpoints
from spallwatch.store.incidents import Incidents
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import Located, Position, committed, locate
from spallwatch.store.second_copy import SecondCopy

log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, agent: Agent, catalog: Catalog, checkpoints: Checkpoints) -> None:
        self.agent, self.catalog, self.checkpoints = agent, catalog, checkpoints
        self.settings = catalog.settings
        # The furthest position that Redis is known to have held. Less means that it lost writes.
        self.furthest: dict[int, Position] = {}
        self._copy = SecondCopy(checkpoints)
        self._copied_at: dict[int, float] = {}
        self._reader: Reader | None = None

    def check(self, partitions: list[int]) -> dict[int, Located]:
        """Mend the checkpoints of these partitions, and say where each now stands in its log."""
        if self._reader is None:
            self._reader = Reader(self.settings, self.agent.source, group=self.agent.name)
        try:
            return self._check(self._reader, partitions)
        except Unavailable:
            self._reader.close()  # It may hold leader epochs that a restored broker never had.
            self._reader = None
            raise

    def _check(self, reader: Reader, partitions: list[int]) -> dict[int, Located]:
        if self.furthest.keys() != set(partitions):
            # The consumer group's offsets only ever trail the checkpoints.
            trailing = {p.partition: at for p, at in committed(reader).items()}
            self.furthest = {
                p: self.furthest.get(p) or trailing.get(p, Position()) for p in partitions
            }
        held = self.checkpoints.positions(partitions)
        if lost := [p for p in partitions if p not in held or held[p] < self.furthest[p]]:
            self._refill(lost, held)
            held = self.checkpoints.positions(partitions)
        sources = {self._partition(self.agent.source, p): at for p, at in held.items()}
        copies = {self._partition("checkpoints", p): at for p, at in self._copy.ends(held).items()}
        located = locate(reader, sources | copies)
        if moved := {p: located[p] for p in sources if located[p].position != sources[p]}:
            self._move(moved, held)
        for partition in {p.partition for p, at in located.items() if at.restored}:
            self._copy.forget(partition)
            self._copied_at.pop(partition, None)
        found = {p.partition: located[p] for p in sources}
        self.furthest.update({p: at.position for p, at in found.items()})
        return found

    def _partition(self, topic: str, number: int) -> TopicPartition:
        return TopicPartition(self.settings.topic(topic), number)

    def _refill(self, partitions: list[int], held: dict[int, Position]) -> None:
        """Take the second copy wherever it is newer than what Redis has."""
        self.catalog.documents.catch_up()
        copies = self._copy.read(partitions)
        if any(copy.slots or self.furthest[p].offset for p, copy in copies.items()):
            log.warning("Redis has lost state: refilling it", extra={"agent": self.agent.name})
            Incidents(self.settings).report_restored("Redis")
        for partition, copy in copies.items():
            if partition not in held or copy.position > held[partition]:
                if self.agent.view:
                    for asset, slot in copy.slots.items():
                        copy.rows[asset] = self.agent.row(self.agent.unpack(slot.state))
                self.checkpoints.commit(partition, held.get(partition), copy)

    def _move(self, moved: dict[TopicPartition, Located], held: dict[int, Position]) -> None:
        """Report what the log lacks, and only then move the checkpoints past it."""
        unread = {}
        for partition, at in moved.items():
            # Those that were processed before Redis lost its writes did not expire unread.
            count = min(at.expired, at.position.offset - self.furthest[partition.partition].offset)
            unread[partition] = at._replace(expired=max(count, 0))
        Incidents(self.settings).report_gaps(f"the {self.agent.name} agent", unread)
        metrics.AgentMetrics(self.agent.name).expired.inc(sum(at.expired for at in unread.values()))
        for (_, number), at in moved.items():
            shared = self.checkpoints.load(number, ()).shared
            if not self.checkpoints.commit(number, held[number], Checkpoint(at.position, shared)):
                raise Unavailable("a checkpoint changed while it was being checked")

    def copy_due(self, partitions: Iterable[int]) -> list[int]:
        now, every_s = time.monotonic(), self.settings.snapshot_s
        homes = (p for p in partitions if p < self.catalog.layout.partitions)
        return [p for p in homes if now - self._copied_at.get(p, -every_s) >= every_s]

    def copy(self, partitions: list[int]) -> None:
        """Write what has changed to the second copy."""
        for partition in self._copy.write(partitions):
            self._copied_at[partition] = time.monotonic()
