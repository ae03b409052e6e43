"""Losses that someone must know of. They show in `status` and on the dashboard until seen.

They are documents of the catalog, so they outlast the loss of either server.
"""

import logging
from collections.abc import Mapping
from typing import Literal

import msgspec
from kafka import TopicPartition

from spallwatch.schemas.limits import MAX_TEXT_LENGTH
from spallwatch.schemas.measurement import digest, now_us
from spallwatch.settings import Settings
from spallwatch.store.documents import Documents
from spallwatch.store.kafka.positions import Located

log = logging.getLogger(__name__)

_RESTORED = {
    "Kafka": (
        "Kafka has lost its latest records, as when it is restored from an older copy.",
        "Work goes on with what has arrived since. Measurements and alerts that were on their way "
        "are lost: check the open cases.",
    ),
    "Redis": (
        "Redis has lost its latest state, as when it comes back empty or from an older copy.",
        "The agents have rebuilt it from Kafka, as far as the topics reach back, and work goes on. "
        "Check the open cases.",
    ),
}


class Incident(msgspec.Struct, frozen=True):
    """Every occurrence of one kind of loss at one source, since someone last saw it."""

    id: str
    kind: str
    source: str
    what: str
    remedy: str
    count: int
    first: int
    last: int
    seen: bool = False


class Incidents:
    def __init__(self, settings: Settings) -> None:
        self._documents = Documents(settings)

    def unseen(self) -> list[Incident]:
        """Oldest first."""
        held = (self._read(id_) for id_ in self._documents.names("incident"))
        return sorted((one for one in held if one and not one.seen), key=lambda one: one.first)

    def report(self, kind: str, source: str, what: str, remedy: str, count: int = 1) -> None:
        """Record a loss. `{count}` in `what` stands for the total since it was last seen.

        It raises Unavailable unless Kafka has the report, so call it before moving past the loss.
        It takes a tenth of a second: add up frequent losses, and report them now and then.
        """
        id_, now = digest(kind, source), now_us()
        log.error("%s", what.replace("{count}", f"{count:,}"), extra={"source": source})
        with self._documents.changing():
            earlier = self._read(id_)
            if earlier and not earlier.seen:
                first, count = earlier.first, earlier.count + count
            else:
                first = now
            what = what.replace("{count}", f"{count:,}")[:MAX_TEXT_LENGTH]
            self._write([Incident(id_, kind, source, what, remedy, count, first, now)])

    def report_gaps(self, who: str, found: Mapping[TopicPartition, Located]) -> None:
        """Report what a reader found missing from the log."""
        if any(at.restored for at in found.values()):
            self.report_restored("Kafka")
        if count := sum(at.expired for at in found.values()):
            topics = ", ".join(sorted({p.topic for p, at in found.items() if at.expired}))
            what = f"Kafka deleted {{count}} records of {topics} before {who} had read them."
            remedy = "Keep it running, or raise the retention settings. It has carried on."
            self.report("expired", who, what, remedy, count)

    def report_restored(self, server: Literal["Kafka", "Redis"]) -> None:
        self.report("restored", server, *_RESTORED[server])

    def mark_seen(self, shown: Mapping[str, int]) -> int:
        """`shown` gives each id's `last` as it was shown: a loss that has recurred since stays."""
        with self._documents.changing():
            seen = [one for one in self.unseen() if one.last == shown.get(one.id)]
            self._write([msgspec.structs.replace(one, seen=True) for one in seen])
        return len(seen)

    def _read(self, id_: str) -> Incident | None:
        document = self._documents.cached(f"incident:{id_}")
        return msgspec.json.decode(document, type=Incident) if document else None

    def _write(self, incidents: list[Incident]) -> None:
        self._documents.put({f"incident:{one.id}": msgspec.json.encode(one) for one in incidents})
