"""Losses that someone must know of. They show in `status` and on the dashboard until seen.

They are documents of the catalog, so they outlast the loss of either server.
"""

import logging
from collections.abc import Mapping

import msgspec

from spallwatch.schemas.limits import MAX_TEXT_LENGTH
from spallwatch.schemas.measurement import digest, now_us
from spallwatch.settings import Settings
from spallwatch.store.documents import Documents

log = logging.getLogger(__name__)


class Incident(msgspec.Struct, frozen=True, kw_only=True):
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
            text = {"kind": kind, "source": source, "what": what, "remedy": remedy}
            self._write([Incident(id=id_, count=count, first=first, last=now, **text)])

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
