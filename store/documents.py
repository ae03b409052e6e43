"""Named documents that cannot be recomputed. A compacted topic holds them; Redis serves them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import msgspec
from redis.exceptions import LockError

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.kafka import Reader, Writer

FORMAT = 1
_LOCK_S = 20

# Only forwards, so that two processes catching up at once cannot bring an old head back,
# and with no gap, in case Redis lost writes meanwhile.
_APPLY = """
local applied = tonumber(redis.call('HGET', KEYS[1], 'offset') or 0)
if applied < tonumber(ARGV[1]) then return 0 end
if applied <= tonumber(ARGV[2]) then
  redis.call('HSET', KEYS[1], ARGV[3], ARGV[4], 'offset', ARGV[2] + 1)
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
        """Copy to Redis whatever the topic holds and Redis does not."""
        if reader is None:
            with Reader(self.settings, "catalog") as reader:
                return self.catch_up(reader)
        applied = int(self.cached("offset") or 0)
        if applied > reader.ends()[reader.partitions[0]]:
            raise self.foreign()
        reader.seek({reader.partitions[0]: applied})
        for message in reader.to_end():
            with redis.reaching(self.settings):
                if not self._apply(
                    [self._key], [applied, message.offset, message.key, message.value]
                ):
                    raise Unavailable("Redis lost writes while the catalog was copied to it.")
            applied = message.offset + 1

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
                self.catch_up()
                yield
            finally:
                with suppress(LockError):  # It expired, or Redis restarted.
                    lock.release()

    def put(self, documents: Mapping[str, bytes]) -> None:
        """Store documents, in their order. Call it inside `changing`."""
        if documents:
            with Writer(self.settings) as writer:
                for name, document in documents.items():
                    writer.send("catalog", 0, name.encode(), document)
                    writer.flush()  # A head must never name a document that was refused.
            self.catch_up()
