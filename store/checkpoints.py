"""An agent's state in Redis, stored with the offset that it stands at.

One hash per partition holds the fields `offset`, `shared`, `copied`, and `@<asset>` for each
asset. The `checkpoints` topic holds a second copy, from which an emptied Redis is refilled.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.kafka import Reader

BEAT_LIFE_S = 20  # ten missed beats

# Stores nothing unless the offset is the one that the batch began at. That fences out a former
# owner, and notices writes that Redis has lost.
_COMMIT = """
if (redis.call('HGET', KEYS[1], 'offset') or '') ~= ARGV[1] then return 0 end
local rows = 5 + 2 * ARGV[4]
for i = 5, rows - 1, 2 do redis.call('HSET', KEYS[1], '@' .. ARGV[i], ARGV[i + 1]) end
local now = redis.call('TIME')[1]
for i = rows, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[2], ARGV[i])
  else redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
  redis.call('ZADD', KEYS[3], now, ARGV[i])
end
redis.call('HSET', KEYS[1], 'offset', ARGV[2], 'shared', ARGV[3], 'starts', 0)
return 1
"""


class Slot(msgspec.Struct, array_like=True):
    """One asset's state in one agent."""

    offset: int = -1  # of the last input record that it includes
    number: int = 0  # of the last numbered record
    state: bytes = b""  # packed; empty for a new asset


encode_slot = msgspec.msgpack.Encoder().encode
decode_slot = msgspec.msgpack.Decoder(Slot).decode


@dataclass
class Checkpoint:
    """A partition's position, and the slots of some or all of its assets."""

    offset: int | None = None  # the next record to read; None where Redis holds nothing
    shared: bytes = b""  # state that belongs to the partition, not to an asset
    slots: dict[str, Slot] = field(default_factory=dict)
    rows: dict[str, bytes] = field(default_factory=dict)  # for the fleet view; empty removes


class Checkpoints:
    def __init__(self, settings: Settings, agent: str) -> None:
        self.settings, self.agent = settings, agent
        self._redis = redis.connect(settings)
        self._commit = self._redis.register_script(_COMMIT)

    def _key(self, partition: int) -> str:
        return self.settings.key("checkpoint", self.agent, partition)

    def _fields(self, partitions: Iterable[int], name: str) -> dict[int, int | None]:
        partitions, pipe = list(partitions), self._redis.pipeline(transaction=False)
        for partition in partitions:
            pipe.hget(self._key(partition), name)
        with redis.reaching(self.settings):
            values = pipe.execute()
        return {p: None if v is None else int(v) for p, v in zip(partitions, values, strict=True)}

    def offsets(self, partitions: Iterable[int]) -> dict[int, int | None]:
        return self._fields(partitions, "offset")

    def load(self, partition: int, assets: Iterable[bytes] | None = None) -> Checkpoint:
        """The position with those assets' slots, or with all, as they stood at one instant."""
        with redis.reaching(self.settings):
            if assets is None:
                held = self._redis.hgetall(self._key(partition))
            else:
                names = [b"offset", b"shared", *(b"@" + asset for asset in assets)]
                held = dict(zip(names, self._redis.hmget(self._key(partition), names), strict=True))
        return Checkpoint(
            None if held.get(b"offset") is None else int(held[b"offset"]),
            held.get(b"shared") or b"",
            {
                n[1:].decode(): decode_slot(slot)
                for n, slot in held.items()
                if slot and n[:1] == b"@"
            },
        )

    def commit(self, partition: int, began_at: int | None, reached: Checkpoint) -> bool:
        """Store state, view and offset in one step. False if the offset is no longer `began_at`."""
        arguments: list[object] = ["" if began_at is None else began_at, reached.offset]
        arguments += reached.shared, len(reached.slots)
        for asset, slot in reached.slots.items():
            arguments += asset, encode_slot(slot)
        for row in reached.rows.items():
            arguments += row
        keys = self._key(partition), self.settings.key("fleet"), self.settings.key("fleet-changes")
        with redis.reaching(self.settings):
            return bool(self._commit(keys, arguments))

    def count(self, partition: int, name: str) -> int:
        """Add one to a counter that outlives the process, and return it."""
        with redis.reaching(self.settings):
            return int(self._redis.hincrby(self._key(partition), name))

    def forget(self, partition: int, name: str) -> None:
        with redis.reaching(self.settings):
            self._redis.hdel(self._key(partition), name)

    def beat(self, behind_s: Mapping[int, float]) -> None:
        """Say that these partitions are being served, and how long their records had waited."""
        pipe = self._redis.pipeline(transaction=False)
        for partition, seconds in behind_s.items():
            pipe.set(f"{self._key(partition)}:behind", seconds, ex=BEAT_LIFE_S)
        with redis.reaching(self.settings):
            pipe.execute()

    def leave(self, partitions: Iterable[int]) -> None:
        """Say at once that these partitions are no longer served."""
        with redis.reaching(self.settings):
            for partition in partitions:
                self._redis.delete(f"{self._key(partition)}:behind")

    def behind_s(self, partitions: Iterable[int]) -> float | None:
        """The longest wait in any of these partitions, or None if no worker serves one."""
        with redis.reaching(self.settings):
            beats = self._redis.mget([f"{self._key(p)}:behind" for p in partitions])
        return None if None in beats else max(map(float, beats))

    def copied(self, partitions: Iterable[int]) -> dict[int, int | None]:
        """The offset that each partition's second copy stands at."""
        return self._fields(partitions, "copied")

    def mark_copied(self, partition: int, offset: int) -> None:
        with redis.reaching(self.settings):
            self._redis.hset(self._key(partition), "copied", offset)

    def changed_since(self, partition: int, offset: int) -> Iterator[tuple[bytes, bytes]]:
        """The second copy's key and value for each asset changed at or after that offset."""
        with redis.reaching(self.settings):
            for name, slot in self._redis.hscan_iter(self._key(partition), "@*", count=200):
                if not offset or decode_slot(slot).offset >= offset:
                    yield f"{self.agent}/".encode() + name, slot

    def marker(self, reached: Checkpoint) -> tuple[bytes, bytes]:
        """The key and value that end a second copy: every slot before it is at least this far."""
        assert reached.offset is not None
        return f"{self.agent}/".encode(), encode_slot(Slot(reached.offset, 0, reached.shared))

    def second_copies(self, partitions: Iterable[int]) -> Mapping[int, Checkpoint]:
        """Read the second copy. A partition without one starts from the beginning of its log."""
        prefix = f"{self.agent}/".encode()
        found: dict[int, dict[str, Slot]] = {partition: {} for partition in partitions}
        with Reader(self.settings, "checkpoints") as reader:
            reader.keep(found)
            for message in reader.to_end() if reader.partitions else ():
                if message.key.startswith(prefix):
                    slots, name = found[message.partition], message.key[len(prefix) + 1 :].decode()
                    slot = decode_slot(message.value)
                    # A former owner that wakes up may write an older state after a newer one.
                    if slot.offset >= slots.get(name, Slot()).offset:
                        slots[name] = slot
        markers = {partition: slots.pop("", Slot(0)) for partition, slots in found.items()}
        return {p: Checkpoint(m.offset, m.state, found[p]) for p, m in markers.items()}
