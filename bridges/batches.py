"""Write batches of records to one topic, over a connection that is made when it is needed."""

from collections.abc import Iterable

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import Writer


class BatchWriter:
    def __init__(self, settings: Settings, topic: str, partition: int | None = None) -> None:
        self._settings, self._topic, self._partition = settings, topic, partition
        self._writer: Writer | None = None

    def write(self, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Return when Kafka has each key and value, or raise Unavailable."""
        try:
            for key, value in records:
                self._writer = self._writer or Writer(self._settings)
                self._writer.send(self._topic, self._partition, key, value)
            if self._writer:
                self._writer.flush()
        except Unavailable:
            self.close()  # Nothing still buffered may overtake the second try.
            raise

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close(wait=False)
