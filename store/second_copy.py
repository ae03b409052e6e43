"""The copy of an agent's checkpoints in the `checkpoints` topic, from which Redis is refilled.

A copy is the slots that changed since the last one, then a marker: every slot before the marker
is at least as far as its position.
"""

from collections.abc import Iterable

from spallwatch.store.checkpoints import Checkpoint, Checkpoints, Slot, decode_slot, encode_slot
from spallwatch.store.kafka.clients import Reader, Writer
from spallwatch.store.kafka.positions import Position


class SecondCopy:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._settings = checkpoints, checkpoints.settings
        self._marker_key = f"{checkpoints.agent}/".encode()

    def ends(self, partitions: Iterable[int]) -> dict[int, Position]:
        """Where in the topic each partition's latest marker lies."""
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
        with Writer(self._settings) as writer:
            for partition in changed:
                start = self._checkpoints.load(partition, ())
                self.send_slots(writer, partition, since[partition])
                writer.flush()
                # Had Redis lost writes meanwhile, the marker would claim more than the slots hold.
                if self._checkpoints.positions([partition]).get(partition) == start.position:
                    marker = Slot(start.position.offset, state=start.shared, origin=start.position)
                    writer.send("checkpoints", partition, self._marker_key, encode_slot(marker))
                    end = Position().after(writer.flush())
                    self._checkpoints.note(partition, copied=start.position, marker=end)
        return changed

    def send_slots(self, writer: Writer, partition: int, since: int = 0) -> None:
        for name, slot in self._checkpoints.changed_since(partition, since):
            writer.send("checkpoints", partition, self._marker_key + name, slot)

    def read(self, partitions: Iterable[int]) -> dict[int, Checkpoint]:
        """A partition without a copy starts from the beginning of its log."""
        found: dict[int, dict[str, Slot]] = {partition: {} for partition in partitions}
        if not found:
            return {}
        with Reader(self._settings, "checkpoints") as reader:
            reader.keep(found)
            for message in reader.to_end() if reader.partitions else ():
                if message.key.startswith(self._marker_key):
                    name = message.key[len(self._marker_key) + 1 :].decode()
                    slots, slot = found[message.partition], decode_slot(message.value)
                    # A former owner that wakes up may write an older state after a newer one.
                    held = slots.get(name, Slot())
                    if (slot.origin, slot.offset) >= (held.origin, held.offset):
                        slots[name] = slot
        markers = {partition: slots.pop("", Slot(0)) for partition, slots in found.items()}
        return {
            partition: Checkpoint(Position(m.origin.stamp, m.offset), m.state, found[partition])
            for partition, m in markers.items()
        }
