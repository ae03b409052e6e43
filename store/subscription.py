"""The records of one topic without repeats, for programs and for the notifier."""

import logging
import time
from collections import OrderedDict
from collections.abc import Generator
from contextlib import ExitStack, closing

from spallwatch.errors import BadInput, Unavailable
from spallwatch.schemas.measurement import record_id
from spallwatch.schemas.records import DeadLetter, Record, Tick
from spallwatch.store.bookmark import Bookmark
from spallwatch.store.catalog import Catalog
from spallwatch.store.dead_letters import letter_key
from spallwatch.store.follower import Follower
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import Position, at_the_end

log = logging.getLogger(__name__)

_REMEMBERED_IDS = 100_000  # far more than a restarted agent sends again
_RECALLED_ALERTS = 10_000  # in all partitions; an alert is repeated within minutes, or never
_RETRY_S = 1


class Subscription:
    """One with a `name` resumes where it stopped. `who` stands for that name in incidents."""

    def __init__(
        self,
        catalog: Catalog,
        topic: str,
        name: str | None = None,
        *,
        from_beginning: bool = False,
        who: str | None = None,
    ) -> None:
        settings, self._catalog = catalog.settings, catalog
        self._seen: OrderedDict[str, None] = OrderedDict()
        with ExitStack() as failing, Reader(settings, topic) as reader:
            self._bookmark = None
            positions = {}
            if name:
                self._bookmark = failing.enter_context(closing(Bookmark(settings, topic, name)))
                positions = self._bookmark.load()
            if not (positions or from_beginning):
                positions = at_the_end(reader)
            for partition, offset in reader.beginnings().items():
                positions.setdefault(partition, Position(0, offset))
            self.follower = Follower(
                settings, (topic,), positions, name and (who or f"subscriber {name}")
            )
            if self._bookmark:
                self._bookmark.save(positions, idle=True)
                if topic == "alerts":
                    self._recall(reader)
            self._open = failing.pop_all()
        self._open.enter_context(self.follower)

    def _recall(self, reader: Reader) -> None:
        """Remember the alerts already handled: after a restore of Redis they are sent again."""
        beginnings, ends = reader.beginnings(), reader.ends()
        last = {p: min(self.follower.positions[p].offset, end) for p, end in ends.items()}
        stamps = {p: at.stamp for p, at in self.follower.positions.items()}
        reader.seek({p: max(last[p] - _RECALLED_ALERTS // len(last), beginnings[p]) for p in last})
        for message in reader.to_end(last):
            # A later arrival at an earlier offset is new: Kafka has been restored.
            if message.timestamp <= (stamps[message.topic, message.partition] or message.timestamp):
                self._news(message.value)

    def records(self, idle_s: float | None = None) -> Generator[Record, None, None]:
        """A record counts as handled when the next is asked for. Outages are waited out."""
        heard, trouble = time.monotonic(), None
        with self._open:
            try:
                while idle_s is None or time.monotonic() - heard < idle_s:
                    try:
                        before = heard
                        for message in self.follower.poll(min(1.0, idle_s or 1.0)):
                            if record := self._news(message.value):
                                yield record
                                heard = time.monotonic()
                        if self._bookmark:
                            self._bookmark.save(self.follower.positions, idle=heard == before)
                        trouble = None
                    except Unavailable as error:
                        if trouble != (trouble := str(error)):
                            log.warning("%s Trying again.", error)
                        self.follower.close()
                        time.sleep(_RETRY_S)
            finally:
                if self._bookmark:
                    self._bookmark.commit(self.follower.positions)

    def _news(self, data: bytes) -> Record | None:
        try:
            record = self._catalog.decode(data)
        except BadInput:
            return None  # The agent that reads this topic reports it as a dead letter.
        if isinstance(record, Tick):
            return None
        id_ = letter_key(record) if isinstance(record, DeadLetter) else record_id(record)
        if id_ in self._seen:
            return None
        self._seen[id_] = None
        if len(self._seen) > _REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return record
