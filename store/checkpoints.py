"""An agent's state in Redis, stored with the position that it stands at.

One hash per partition holds the position (`offset` and `offset-stamp`), `shared`, `@<asset>` for
each asset, and notes on the second copy.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.kafka.positions import Position

BEAT_LIFE_S = 20  # ten missed beats
_OF_THE_PARTITION = b"offset", b"offset-stamp", b"shared"

# Stores nothing unless the position is the one that the batch began at. That fences out a former
# owner, and notices writes that Redis has lost.
_COMMIT = """
local held = redis.call('HMGET', KEYS[1], 'offset', 'offset-stamp')
if (held[1] or '') ~= ARGV[2] or (held[2] or '0') ~= ARGV[1] then return 0 end
local rows = 7 + 2 * ARGV[6]
for i = 7, rows - 1, 2 do redis.call('HSET', KEYS[1], '@' .. ARGV[i], ARGV[i + 1]) end
local now = redis.call('TIME')[1]
for i = rows, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[2], ARGV[i])
  else redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
  redis.call('ZADD', KEYS[3], now, ARGV[i])
end
redis.call('HSET', KEYS[1], 'offset-stamp', ARGV[3], 'offset', ARGV[4], 'shared', ARGV[5],
  'starts', 0)
return 1
"""


class Slot(msgspec.Struct, array_like=True):
    """One asset's state in one agent."""

    offset: int = -1  # of the last input record that it includes
    number: int = 0  # of the last numbered record
    state: bytes = b""  # packed; empty for a new asset
    time: int = -1  # of the latest measurement
    origin: Position = Position()  # in `raw`, of the latest record


encode_slot = msgspec.msgpack.Encoder().encode
decode_slot = msgspec.msgpack.Decoder(Slot).decode


@dataclass
class Checkpoint:
    """A partition's position, and the slots of some or all of its assets."""

    position: Position
    shared: bytes = b""  # state that belongs to the partition, not to an asset
    slots: dict[str, Slot] = field(default_factory=dict)
    rows: dict[str, bytes] = field(default_factory=dict)  # for the fleet view; empty removes
    stored: bool = True  # False where Redis holds nothing for the partition


def _checkpoint(held: Mapping[bytes, bytes | None]) -> Checkpoint:
    return Checkpoint(
        Position(int(held.get(b"offset-stamp") or 0), int(held.get(b"offset") or 0)),
        held.get(b"shared") or b"",
        {n[1:].decode(): decode_slot(slot) for n, slot in held.items() if slot and n[:1] == b"@"},
        stored=held.get(b"offset") is not None,
    )


class Checkpoints:
    def __init__(self, settings: Settings, agent: str) -> None:
        self.settings, self.agent = settings, agent
        self._redis = redis.connect(settings)

    def _key(self, partition: int) -> str:
        return self.settings.key("checkpoint", self.agent, partition)

    def positions(self, partitions: Iterable[int], name: str = "offset") -> dict[int, Position]:
        """The checkpoints' positions, or those noted under another name, where Redis has them."""
        partitions, pipe = list(partitions), self._redis.pipeline(transaction=False)
        for partition in partitions:
            pipe.hmget(self._key(partition), f"{name}-stamp", name)
        held = zip(partitions, redis.answers(self.settings, pipe), strict=True)
        return {p: Position(int(stamp or 0), int(offset)) for p, (stamp, offset) in held if offset}

    def note(self, partition: int, **positions: Position) -> None:
        fields = {f"{name}-stamp": at.stamp for name, at in positions.items()}
        fields |= {name: at.offset for name, at in positions.items()}
        with redis.reaching(self.settings):
            self._redis.hset(self._key(partition), mapping=fields)

    def load(self, partition: int, assets: Iterable[bytes] | None = None) -> Checkpoint:
        """The position with those assets' slots, or with all, as they stood at one instant."""
        return self.load_each({partition: assets})[partition]

    def load_each(self, assets: Mapping[int, Iterable[bytes] | None]) -> dict[int, Checkpoint]:
        """The same for several partitions, in one exchange with Redis."""
        pipe, names = self._redis.pipeline(transaction=False), {}
        for partition, own in assets.items():
            if own is None:
                pipe.hgetall(self._key(partition))
            else:
                names[partition] = [*_OF_THE_PARTITION, *(b"@" + asset for asset in own)]
                pipe.hmget(self._key(partition), names[partition])
        answers = zip(assets, redis.answers(self.settings, pipe), strict=True)
        return {
            p: _checkpoint(dict(zip(names[p], held, strict=True)) if p in names else held)
            for p, held in answers
        }

    def commit(self, partition: int, began_at: Position | None, reached: Checkpoint) -> bool:
        """Store state, view and position in one step. False if Redis has left `began_at`."""
        return self.commit_each([(partition, began_at, reached)])[0]

    def commit_each(self, commits: Iterable[tuple[int, Position | None, Checkpoint]]) -> list[bool]:
        """The same for several partitions, in one exchange. After an error any may be stored."""
        pipe = self._redis.pipeline(transaction=False)
        view = self.settings.key("fleet"), self.settings.key("fleet-changes")
        for partition, began_at, reached in commits:
            arguments: list[object] = [*(began_at or (0, "")), *reached.position]
            arguments += reached.shared, len(reached.slots)
            for asset, slot in reached.slots.items():
                arguments += asset, encode_slot(slot)
            for row in reached.rows.items():
                arguments += row
            # With a registered script, a pipeline would first ask Redis whether it has that.
            pipe.eval(_COMMIT, 3, self._key(partition), *view, *arguments)
        return list(map(bool, redis.answers(self.settings, pipe)))

    def count(self, partition: int, name: str) -> int:
        """Add one to a counter that outlives the process, and return it."""
        with redis.reaching(self.settings):
            return int(self._redis.hincrby(self._key(partition), name))

    def forget(self, partition: int, *names: str) -> None:
        with redis.reaching(self.settings):
            self._redis.hdel(self._key(partition), *names)

    def beat(self, behind_s: Mapping[int, float]) -> None:
        """Say that these partitions are being served, and how long their records had waited."""
        pipe = self._redis.pipeline(transaction=False)
        for partition, seconds in behind_s.items():
            pipe.set(f"{self._key(partition)}:behind", seconds, ex=BEAT_LIFE_S)
        redis.answers(self.settings, pipe)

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

    def say_stuck(self, cause: str) -> None:
        with redis.reaching(self.settings):
            self._redis.set(self.settings.key("stuck", self.agent), cause, ex=BEAT_LIFE_S)

    def stuck(self) -> str | None:
        """What a worker has lately been waiting for in vain."""
        with redis.reaching(self.settings):
            cause: bytes | None = self._redis.get(self.settings.key("stuck", self.agent))
        return cause.decode() if cause else None

    def changed_since(self, partition: int, offset: int) -> Iterator[tuple[bytes, bytes]]:
        """The field's name and packed slot of each asset changed at or after that offset."""
        with redis.reaching(self.settings):
            for name, slot in self._redis.hscan_iter(self._key(partition), "@*", count=200):
                if not offset or decode_slot(slot).offset >= offset:
                    yield name, slot
