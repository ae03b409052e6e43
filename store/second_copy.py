"""The copy of an agent's checkpoints in the `checkpoints` topic, from which Redis is refilled.

A copy is the slots that changed since the last one, then a marker: every slot before the marker
is at least as far as its position. Kafka may be restored between the two, so the marker's `time`
and `number` give the position of the last slot, and it counts only while the topic has that.
"""

from collections.abc import Iterable

from kafka import TopicPartition

from spallwatch.store.checkpoints import Checkpoint, Checkpoints, Slot, decode_slot, encode_slot
from spallwatch.store.kafka.clients import Reader, Writer
from spallwatch.store.kafka.positions import Position, locate


class SecondCopy:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._settings = checkpoints, checkpoints.settings
        self._marker_key = f"{checkpoints.agent}/".encode()

    def ends(self, partitions: Iterable[int]) -> dict[int, Position]:
        """Where in the topic each partition's last slot lies."""
        return self._checkpoints.positions(partitions, "marker")

    def forget(self, partition: int) -> None:
        """Make the next copy a whole one."""
        self._checkpoints.forget(partition, "copied", "marker", "marker-stamp")

    def write(self, partitions: list[int]) -> list[int]:
        """Returns the partitions that had changed."""
        held, copied = (self._checkpoints.positions(partitions, n) for n in ("offset", "copied"))
        since = {p: copied[p].offset if p in copied else 0 for p in held}
        if not (changed := [p for p, position in held.items() if position.offset != since[p]]):
            return []
        ends = self.ends(changed)
        with Writer(self._settings) as writer:
            for partition in changed:
                start = self._checkpoints.load(partition, ())
                end = ends.get(partition, Position())
                if self.send_slots(writer, partition, since[partition]):
                    end = Position().after(writer.flush())
                # Had Redis lost writes meanwhile, the marker would claim more than the slots hold.
                if self._checkpoints.positions([partition]).get(partition) == start.position:
                    at = start.position
                    marker = Slot(at.offset, end.offset, start.shared, end.stamp, at)
                    writer.send("checkpoints", partition, self._marker_key, encode_slot(marker))
                    writer.flush()
                    self._checkpoints.note(partition, copied=at, marker=end)
        return changed

    def send_slots(self, writer: Writer, partition: int, since: int = 0) -> int:
        """Returns how many there were."""
        count = 0
        for name, slot in self._checkpoints.changed_since(partition, since):
            writer.send("checkpoints", partition, self._marker_key + name, slot)
            count += 1
        return count

    def read(self, partitions: Iterable[int]) -> dict[int, Checkpoint]:
        """A partition without a copy starts from the beginning of its log."""
        found: dict[int, dict[str, Slot]] = {partition: {} for partition in partitions}
        if not found:
            return {}
        markers: dict[int, list[Slot]] = {partition: [] for partition in found}
        with Reader(self._settings, "checkpoints") as reader:
            reader.keep(found)
            for message in reader.to_end() if reader.partitions else ():
                if message.key == self._marker_key:
                    markers[message.partition].append(decode_slot(message.value))
                elif message.key.startswith(self._marker_key):
                    name = message.key[len(self._marker_key) + 1 :].decode()
                    slots, slot = found[message.partition], decode_slot(message.value)
                    if _age(slot) >= _age(slots.get(name, Slot())):
                        slots[name] = slot
            best = {
                p.partition: _latest_whole(reader, p, markers[p.partition])
                for p in reader.partitions
            }
        copies = {}
        for partition, slots in found.items():
            marker = best.get(partition, Slot(0))
            copies[partition] = Checkpoint(
                Position(marker.origin.stamp, marker.offset), marker.state, slots
            )
        return copies


def _age(slot: Slot) -> tuple[Position, int]:
    """Not its place in the topic: a former owner may write an older state after a newer one."""
    return slot.origin, slot.offset


def _latest_whole(reader: Reader, partition: TopicPartition, markers: list[Slot]) -> Slot:
    for marker in sorted(markers, key=_age, reverse=True):
        last_slot = Position(max(marker.time, 0), marker.number)
        if not locate(reader, {partition: last_slot})[partition].restored:
            return marker
    return Slot(0)
