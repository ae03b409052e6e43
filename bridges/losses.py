"""Report a bridge's losses as incidents, without holding up its work."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import Self

import msgspec

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.incidents import Incidents

log = logging.getLogger(__name__)

OUTAGE_S = 300  # longer than a reboot of a broker or a file server
_REPORT_EVERY_S = 2


def every(seconds: float, work: Callable[[], object]) -> Event:
    """Repeat `work` in a thread, through outages, until the returned event is set."""
    ended = Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(Unavailable):
                work()

    Thread(target=repeat, daemon=True).start()
    return ended


class Losses:
    """Adds up losses and reports them from a thread.

    Many happen while Kafka is down, so they wait in the Redis hash `key`, also across a restart.
    """

    def __init__(self, settings: Settings, key: str, source: str) -> None:
        self._settings, self._key, self._source = settings, key, _printable(source)
        self._redis, self._incidents = redis.connect(settings), Incidents(settings)
        self._unsaved = Counter[str]()  # by kind
        self._texts: dict[str, tuple[str, str]] = {}  # by kind: the latest `what` and remedy
        self._adding, self._reporting = Lock(), Lock()

    def add(self, kind: str, what: str, remedy: str, count: int = 1) -> None:
        """The arguments are those of `Incidents.report`."""
        with self._adding:
            self._unsaved[kind] += count
            self._texts[kind] = _printable(what), remedy

    def _save(self) -> None:
        with self._adding:
            counts = self._unsaved.copy()
        with self._redis.pipeline() as pipeline:
            for kind, count in counts.items():
                pipeline.hset(self._key, kind, msgspec.json.encode(self._texts[kind]))
                pipeline.hincrby(self._key, f"{kind}:count", count)
            pipeline.execute()
        with self._adding:
            self._unsaved -= counts

    def _report(self) -> None:
        with self._reporting, redis.reaching(self._settings):
            self._save()
            saved = {k.decode(): value for k, value in self._redis.hgetall(self._key).items()}
            for kind, text in saved.items():
                if count := int(saved.get(f"{kind}:count", 0)):
                    what, remedy = msgspec.json.decode(text)
                    self._incidents.report(kind, self._source, what, remedy, count)
                    self._redis.hincrby(self._key, f"{kind}:count", -count)

    def __enter__(self) -> Self:
        self._ended = every(_REPORT_EVERY_S, self._report)
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        try:
            self._report()
        except Unavailable as error:
            log.warning("%s Losses are reported at the next start.", error)
            for kind, count in self._unsaved.items():
                log.error("%s", self._texts[kind][0].replace("{count}", f"{count:,}"))


class Outage:
    """Adds a loss for each OUTAGE_S between `begin` and `close`, even if the caller hangs."""

    def __init__(self, losses: Losses, kind: str, remedy: str) -> None:
        self._losses, self._kind, self._remedy = losses, kind, remedy
        self._ended = Event()
        self._ended.set()
        self.what = ""

    def begin(self) -> None:
        if self._ended.is_set():
            self._ended = every(OUTAGE_S, self._remind)

    def close(self) -> None:
        self._ended.set()

    def _remind(self) -> None:
        self._losses.add(self._kind, self.what, self._remedy)


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()
