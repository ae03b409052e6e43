"""A bridge's way into Kafka, for measurements and for what cannot be made into one."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from spallwatch.api.client import Client
from spallwatch.errors import BadInput, Unavailable
from spallwatch.outages import retry_while_unavailable
from spallwatch.schemas import codec, limits
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import digest, now_us
from spallwatch.schemas.records import DeadLetter, Measurement
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import Writer
from spallwatch.store.setup import open_catalog

log = logging.getLogger(__name__)

_KEPT_BYTES = limits.MAX_RECORD_BYTES  # of a refused message, in its dead letter


class Item(NamedTuple):
    """A measurement, or the cause for which there is none."""

    origin: str  # an MQTT topic or a file
    asset: str
    content: Measurement | str
    payload: bytes | bytearray | None = None  # as it came


class Outlet:
    def __init__(self, settings: Settings, agent: str) -> None:
        self._settings, self._agent = settings, agent
        self.catalog = retry_while_unavailable(lambda: open_catalog(settings))
        self._client = Client(settings)
        self._letters: Writer | None = None

    def facts(self, asset: str) -> Facts:
        return retry_while_unavailable(self.catalog.register).get(asset) or Facts()

    def deliver(self, items: Sequence[Item]) -> None:
        """Return when Kafka has them all, or raise Unavailable."""
        try:
            for item in items:
                try:
                    if isinstance(item.content, str):
                        raise BadInput(item.content)
                    self._client.send_record(item.content)
                except BadInput as error:
                    self._refuse(item, str(error))
            self._client.flush()
            if self._letters:
                self._letters.flush()
        except Unavailable:
            self.disconnect()  # Nothing still buffered may overtake the second try.
            raise

    def _refuse(self, item: Item, cause: str) -> None:
        log.warning("Refused from %r: %s", item.origin, cause)
        key = item.asset[: limits.MAX_NAME_LENGTH].encode(errors="replace")
        origin, cause = (text.encode(errors="replace").decode() for text in (item.origin, cause))
        value = None if item.payload is None else bytes(memoryview(item.payload)[:_KEPT_BYTES])
        letter = DeadLetter(
            id=digest(origin, cause, value or b""),
            agent=self._agent,
            topic=f"{self._agent}:{origin}",
            partition=-1,
            offset=-1,
            time=now_us(),
            cause=cause,
            key=key,
            value=value,
        )
        self._letters = self._letters or Writer(self._settings)
        self._letters.send("dead-letters", None, key, codec.encode(letter))

    def disconnect(self) -> None:
        """Call it when idle too: Kafka may come back from a copy that knows no such producer."""
        # As after an error, so that the client does not wait for a broker that has failed it.
        self._client.__exit__(Unavailable, Unavailable(), None)
        letters, self._letters = self._letters, None
        if letters:
            letters.close(wait=False)
