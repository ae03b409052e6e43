"""Named documents that cannot be recomputed. A compacted topic holds them; Redis serves them."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import msgspec
from redis.exceptions import LockError

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.kafka.clients import Reader, Writer
from spallwatch.store.kafka.positions import Position, locate

FORMAT = 1
_LOCK_S = 20

# Only forwards, so that two processes catching up at once cannot bring an old head back,
# and with no gap, in case Redis lost writes meanwhile.
_APPLY = """
local applied = tonumber(redis.call('HGET', KEYS[1], 'offset') or 0)
if applied < tonumber(ARGV[1]) then return 0 end
if applied <= tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], ARGV[3], ARGV[4], 'offset', ARGV[2] + 1, 'stamp', ARGV[5])
end
return 1
"""


class Layout(msgspec.Struct, frozen=True):
    """Fixed when a prefix is first used."""

    format: int  # of the catalog's documents and the agents' checkpoints
    log: str  # tells this Kafka log from any other that had the same topic names
    partitions: int


class Documents:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.redis = redis.connect(settings)
        self._key = settings.key("catalog")
        self._locked_by: int | None = None  # the thread
        self._apply = self.redis.register_script(_APPLY)

    def cached(self, name: str) -> bytes | None:
        """What Redis holds under the name."""
        with redis.reaching(self.settings):
            document: bytes | None = self.redis.hget(self._key, name)
        return document

    def get(self, name: str) -> bytes | None:
        """The document, from Kafka if Redis has lost it."""
        if (document := self.cached(name)) is None:
            self.catch_up()
            document = self.cached(name)
        return document

    def names(self, kind: str) -> list[str]:
        with redis.reaching(self.settings):
            names = [name.decode().partition(":") for name in self.redis.hkeys(self._key)]
        return sorted(name for found, _, name in names if found == kind)

    def catch_up(self, reader: Reader | None = None) -> None:
        """Copy to Redis whatever the topic holds and Redis does not, and the other way round."""
        if reader is None:
            with Reader(self.settings, "catalog") as reader:
                return self.catch_up(reader)
        # An administrator may have given the topic more partitions. Only the first is written.
        partition, applied = min(reader.partitions), self._applied()
        found = locate(reader, {partition: applied})[partition]
        if found.restored:
            if self._locked_by == threading.get_ident():
                self._publish_again(reader, applied, found.position)
                return self.catch_up(reader)
            with self.changing():  # It catches up, with the lock.
                return
        reader.seek({partition: found.position.offset})
        for message in reader.to_end() if found.waiting else ():
            after = applied.after(message)
            arguments = [applied.offset, message.offset, message.key, message.value, after.stamp]
            with redis.reaching(self.settings):
                if not self._apply([self._key], arguments):
                    raise Unavailable("Redis lost writes while the catalog was copied to it.")
            applied = after

    def _applied(self) -> Position:
        with redis.reaching(self.settings):
            return Position(*(int(n or 0) for n in self.redis.hmget(self._key, "stamp", "offset")))

    def _publish_again(self, reader: Reader, applied: Position, resume: Position) -> None:
        """Kafka is back from an older copy: give it the documents that only Redis still has."""
        reader.seek(reader.beginnings())
        logged = {message.key: message for message in reader.to_end()}
        with redis.reaching(self.settings):
            held = self.redis.hgetall(self._key)
        if b"layout" not in logged or logged[b"layout"].value != held.get(b"layout"):
            raise self.foreign()

        def is_lacking(name: bytes) -> bool:
            if name not in logged:
                return name not in (b"offset", b"stamp")
            written_since = logged[name].timestamp > applied.stamp > 0
            return logged[name].value != held[name] and not written_since

        names = sorted(filter(is_lacking, held), key=lambda name: name == b"head")
        self._send({name.decode(): held[name] for name in names})
        with redis.reaching(self.settings):
            self.redis.hset(self._key, mapping=resume._asdict())

    def check_origin(self) -> None:
        """Refuse a Redis whose offsets count the records of some other Kafka."""
        with Reader(self.settings, "catalog") as reader:
            if (held := self.cached("layout")) is not None:
                first = next((m.value for m in reader.to_end() if m.key == b"layout"), None)
                if first != held:
                    raise self.foreign()

    def foreign(self) -> Unavailable:
        return Unavailable(
            f"Redis holds state for prefix {self.settings.prefix} that this Kafka's topics did "
            "not make. Name the Kafka that it belongs to; or run `spallwatch backup`, then "
            "`spallwatch restore` under a new prefix."
        )

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the right to write, with Redis up to date."""
        lock = self.redis.lock(self.settings.key("catalog-lock"), timeout=_LOCK_S)
        with redis.reaching(self.settings):
            if not lock.acquire(blocking_timeout=3 * _LOCK_S):
                raise Unavailable("Other processes are changing the catalog. Try again.")
            try:
                self._locked_by = threading.get_ident()
                self.catch_up()
                yield
            finally:
                self._locked_by = None
                with suppress(LockError):  # It expired, or Redis restarted.
                    lock.release()

    def put(self, documents: Mapping[str, bytes]) -> None:
        """Store documents, in their order. Call it inside `changing`."""
        if documents:
            self._send(documents)
            self.catch_up()

    def _send(self, documents: Mapping[str, bytes]) -> None:
        with Writer(self.settings) as writer:
            for name, document in documents.items():
                writer.send("catalog", 0, name.encode(), document)
                writer.flush()  # A head must never name a document that was refused.
