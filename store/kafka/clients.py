"""Synchronous Kafka access: connecting, sending with acknowledgement, and reading."""

import contextlib
import functools
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.consumer.fetcher import ConsumerRecord
from kafka.errors import KafkaError, OutOfOrderSequenceNumberError, UnknownProducerIdError
from kafka.partitioner.default import murmur2
from kafka.structs import OffsetAndMetadata

from spallwatch.errors import BadInput, Unavailable
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.schemas.stages import FIRST
from spallwatch.settings import Settings
from spallwatch.store.kafka.bootstrap import naming_the_cause
from spallwatch.store.kafka.errors import explain

T = TypeVar("T")

CONNECT_TIMEOUT_S = 10
REQUEST_TIMEOUT_S = 20
_FORGOTTEN = (OutOfOrderSequenceNumberError, UnknownProducerIdError)
_UNACKNOWLEDGED_BYTES = 16 * 2**20  # kafka-python's own buffer has no bound


def connection(settings: Settings) -> dict[str, Any]:
    """The options that kafka-python and aiokafka share."""
    tls = settings.kafka_tls or settings.kafka_ca is not None
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in settings.server("kafka").split(",")],
        "security_protocol": "SSL" if tls else "PLAINTEXT",
        "client_id": "spallwatch",
        "request_timeout_ms": REQUEST_TIMEOUT_S * 1000,
    }
    if tls:
        try:
            options["ssl_context"] = ssl.create_default_context(cafile=settings.kafka_ca)
        except OSError as error:
            raise BadInput(f"Cannot read kafka_ca, {settings.kafka_ca}: {error}") from None
    login = (settings.kafka_mechanism, settings.kafka_user, settings.kafka_password)
    if any(login):
        if not all(login):
            raise BadInput("Set all of kafka_mechanism, kafka_user and kafka_password, or none.")
        options |= {
            "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
            "sasl_mechanism": settings.kafka_mechanism,
            "sasl_plain_username": settings.kafka_user,
            "sasl_plain_password": settings.kafka_password,
        }
    return options


@contextlib.contextmanager
def reaching(settings: Settings) -> Iterator[None]:
    """Turn the client's errors into Unavailable."""
    try:
        yield
    except KafkaError as error:
        raise Unavailable(explain(error, settings)) from None


def _connect(client: Any, settings: Settings, **options: Any) -> Any:
    with reaching(settings), naming_the_cause(settings):
        return client(
            **connection(settings),
            bootstrap_timeout_ms=CONNECT_TIMEOUT_S * 1000,
            reconnect_backoff_max_ms=2000,
            **options,
        )


@contextlib.contextmanager
def admin(settings: Settings) -> Iterator[KafkaAdminClient]:
    with contextlib.closing(_connect(KafkaAdminClient, settings)) as client, reaching(settings):
        yield client


@functools.lru_cache(maxsize=2**16)
def home_partition(key: bytes, partitions: int) -> int:
    """Where an asset's records belong: Java's default choice for that key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class _Producer(KafkaProducer):
    forgotten = False  # by a broker that came back from an older copy

    def flush(self, timeout: float | None = None) -> None:
        """Writer waits for each record itself. `close` calls this, and gives up if it fails."""

    def stop_if_forgotten(self, error: Exception) -> None:
        """It would go on with later records, and those that failed would then be late."""
        if isinstance(error, _FORGOTTEN):
            self.forgotten = True
            self.close(timeout=0)


class Writer:
    """Sends in order. Nothing counts as sent until `flush` has returned."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer = self._new_producer()
        self._pending: deque[tuple[Any, tuple[Any, ...]]] = deque()  # each future, and its record
        self._pending_bytes = 0
        self._last: Any = None

    def _new_producer(self) -> Any:
        options = {"max_request_size": MAX_TOPIC_BYTES, "batch_size": 2**20, "linger_ms": 5}
        return _connect(_Producer, self._settings, allow_auto_create_topics=False, **options)

    def send(self, topic: str, partition: int | None, key: bytes | None, value: bytes) -> None:
        record = self._settings.topic(topic), value, key, None, partition
        self._pending.append(self._despite_restore(lambda: self._start(record)))
        self._pending_bytes += len(value)
        while self._pending and (
            self._pending_bytes > _UNACKNOWLEDGED_BYTES or self._pending[0][0].is_done
        ):
            self._settle_oldest()

    def _start(self, record: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        future = self._producer.send(*record)
        future.add_errback(self._producer.stop_if_forgotten)
        return future, record

    def _despite_restore(self, work: Callable[[], T]) -> T:
        """Where the broker has forgotten the producer, a new one sends what it has not taken."""
        with reaching(self._settings):
            try:
                return work()
            except (KafkaError, AssertionError) as error:  # the latter from a closing producer
                if not (self._producer.forgotten or isinstance(error, _FORGOTTEN)):
                    raise
            self._producer = self._new_producer()
            self._pending = deque(
                (future, record) if future.succeeded() else self._start(record)
                for future, record in self._pending
            )
            return work()

    def flush(self, timeout_s: float | None = None) -> Any:
        """Wait until the broker has acknowledged everything, or raise Unavailable.

        Returns the last record's offset and timestamp. `timeout_s` is for each record.
        """
        while self._pending:
            self._settle_oldest(timeout_s)
        return self._last

    def _settle_oldest(self, timeout_s: float | None = None) -> None:
        try:
            self._last = self._despite_restore(lambda: self._pending[0][0].get(timeout_s))
        finally:
            self._pending_bytes -= len(self._pending.popleft()[1][1])

    def close(self, *, wait: bool = True) -> None:
        try:
            if wait:
                self.flush()
        finally:
            self._producer.close(timeout=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        # After Ctrl-C or an outage, the wait for the broker could take two minutes.
        self.close(wait=not isinstance(error, KeyboardInterrupt | Unavailable))


class Reader:
    """Reads every partition of some topics, from their beginning unless told otherwise.

    With a `group` it can read and write that group's offsets. It joins no group, so it starts at
    once and shares no work with another reader.
    """

    def __init__(self, settings: Settings, *topics: str, group: str | None = None) -> None:
        self._settings = settings
        self.consumer = _connect(
            KafkaConsumer,
            settings,
            group_id=group and settings.topic(group),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            fetch_max_bytes=16 * 2**20,
            fetch_max_wait_ms=250,
            # A dead sensor's samples compress to almost nothing, so few are unpacked at a time.
            max_poll_records=16 if FIRST.sink in topics else 500,
        )
        self.partitions: list[TopicPartition] = []
        with reaching(settings):
            for topic in map(settings.topic, topics):
                if not (numbers := self.consumer.partitions_for_topic(topic)):
                    self.close()
                    raise Unavailable(f"Kafka has no topic {topic}. Start a worker to create it.")
                self.partitions += [TopicPartition(topic, number) for number in sorted(numbers)]
            self.consumer.assign(self.partitions)

    def ends(self, partitions: Iterable[TopicPartition] | None = None) -> dict[TopicPartition, int]:
        return self._offsets(self.consumer.end_offsets, partitions)

    def beginnings(
        self, partitions: Iterable[TopicPartition] | None = None
    ) -> dict[TopicPartition, int]:
        """The oldest offsets that retention has left."""
        return self._offsets(self.consumer.beginning_offsets, partitions)

    def _offsets(
        self, ask: Any, partitions: Iterable[TopicPartition] | None
    ) -> dict[TopicPartition, int]:
        wanted = list(self.partitions if partitions is None else partitions)
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        while time.monotonic() < deadline:
            # The client raises KeyError while it knows the leaders of only some partitions.
            with reaching(self._settings), contextlib.suppress(KeyError):
                return dict(ask(wanted, REQUEST_TIMEOUT_S * 1000))
            time.sleep(0.05)
        raise Unavailable(f"Kafka at {self._settings.kafka} has partitions without a leader.")

    def first_after(self, stamps: Mapping[TopicPartition, int]) -> dict[TopicPartition, Any]:
        """The offset and timestamp of the first record that arrived later, where there is one."""
        with reaching(self._settings):
            found = self.consumer.offsets_for_times({p: stamp + 1 for p, stamp in stamps.items()})
        return {partition: first for partition, first in found.items() if first}

    def seek(self, offsets: Mapping[TopicPartition, int]) -> None:
        for partition, offset in offsets.items():
            self.consumer.seek(partition, offset)

    def keep(self, partitions: Iterable[int]) -> None:
        """Read only the partitions with these numbers."""
        wanted = set(partitions)
        self.partitions = [p for p in self.partitions if p.partition in wanted]
        self.consumer.assign(self.partitions)

    def poll(self, timeout_s: float = 1.0) -> list[ConsumerRecord]:
        with reaching(self._settings):
            fetched = self.consumer.poll(timeout_ms=int(timeout_s * 1000))
        return [message for messages in fetched.values() for message in messages]

    def to_end(self, ends: Mapping[TopicPartition, int] | None = None) -> Iterator[ConsumerRecord]:
        """The messages up to these offsets, or to what is now the end of each partition."""
        ends, progress = ends or self.ends(), time.monotonic()
        while any(self.position(partition) < end for partition, end in ends.items()):
            if messages := self.poll(0.25):
                yield from (m for m in messages if m.offset < ends[m.topic, m.partition])
                progress = time.monotonic()
            elif time.monotonic() - progress > REQUEST_TIMEOUT_S:
                raise Unavailable(f"Kafka at {self._settings.kafka} has stopped answering.")

    def position(self, partition: TopicPartition) -> int:
        with reaching(self._settings):
            position = self.consumer.position(partition, REQUEST_TIMEOUT_S * 1000)
        if position is None:
            raise Unavailable(f"Kafka at {self._settings.kafka} has stopped answering.")
        return int(position)

    def committed(self) -> dict[TopicPartition, tuple[int, str]]:
        """The group's offsets, each with the note that was committed beside it."""
        with reaching(self._settings):
            found = {
                p: self.consumer.committed(p, metadata=True, timeout_ms=REQUEST_TIMEOUT_S * 1000)
                for p in self.partitions
            }
        return {p: (at.offset, at.metadata or "") for p, at in found.items() if at}

    def commit(self, offsets: Mapping[TopicPartition, tuple[int, str]]) -> None:
        """Record, under the group's name, the next offset to read and a note."""
        with reaching(self._settings):
            self.consumer.commit(
                {partition: OffsetAndMetadata(*at, -1) for partition, at in offsets.items()},
                timeout_ms=REQUEST_TIMEOUT_S * 1000,
            )

    def close(self) -> None:
        self.consumer.close(autocommit=False, timeout_ms=1000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
