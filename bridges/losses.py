"""Report a bridge's losses as incidents, without holding up its work."""

import logging
from contextlib import suppress
from threading import Event, Lock, Thread
from typing import NamedTuple, Self

import msgspec

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.incidents import Incidents

log = logging.getLogger(__name__)

OUTAGE_S = 300  # longer than a reboot of a broker or a file server
_REPORT_EVERY_S = 2


class Loss(NamedTuple):
    kind: str
    what: str
    remedy: str
    total: int = 1


class Losses:
    """Adds up losses and reports them from a thread.

    Many happen while Kafka is down, so they wait in the Redis hash `key`, also across a restart.
    """

    def __init__(self, settings: Settings, key: str, source: str) -> None:
        self._settings, self._key, self._source = settings, key, _printable(source)
        self._redis, self._incidents = redis.connect(settings), Incidents(settings)
        self._unsaved: list[Loss] = []
        self._adding, self._saving, self._reporting = Lock(), Lock(), Lock()

    def add(self, kind: str, what: str, remedy: str, count: int = 1) -> None:
        """The arguments are those of `Incidents.report`."""
        with self._adding:
            count += sum(loss.total for loss in self._unsaved if loss.kind == kind)
            self._unsaved = [loss for loss in self._unsaved if loss.kind != kind]
            self._unsaved.append(Loss(kind, _printable(what), remedy, count))

    def _save(self) -> None:
        with self._saving, redis.reaching(self._settings):
            with self._adding:
                losses, self._unsaved = self._unsaved, []
            try:
                with self._redis.pipeline() as pipeline:
                    for kind, what, remedy, count in losses:
                        pipeline.hset(self._key, kind, msgspec.json.encode((what, remedy)))
                        pipeline.hincrby(self._key, f"{kind}:count", count)
                    pipeline.execute()
            except BaseException:
                for loss in losses:
                    self.add(*loss)
                raise

    def _report(self) -> None:
        self._save()
        with self._reporting, redis.reaching(self._settings):
            saved = {k.decode(): value for k, value in self._redis.hgetall(self._key).items()}
            for kind, text in saved.items():
                if count := int(saved.get(f"{kind}:count", 0)):
                    what, remedy = msgspec.json.decode(text)
                    self._incidents.report(kind, self._source, what, remedy, count)
                    self._redis.hincrby(self._key, f"{kind}:count", -count)

    def _keep_reporting(self, ended: Event) -> None:
        while not ended.wait(_REPORT_EVERY_S):
            with suppress(Unavailable):
                self._report()

    def __enter__(self) -> Self:
        self._ended = Event()
        Thread(target=self._keep_reporting, args=[self._ended], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        try:
            self._report()
        except Unavailable as error:
            log.warning("%s Losses are reported at the next start.", error)
            for loss in self._unsaved:
                log.error("%s", loss.what.replace("{count}", f"{loss.total:,}"))


class Outage:
    """Adds a loss for each OUTAGE_S between `begin` and `close`, even if the caller hangs."""

    def __init__(self, losses: Losses, kind: str, remedy: str) -> None:
        self._losses, self._kind, self._remedy = losses, kind, remedy
        self._ended = Event()
        self._ended.set()
        self.what = ""

    def begin(self) -> None:
        if self._ended.is_set():
            self._ended = Event()
            Thread(target=self._remind, args=[self._ended], daemon=True).start()

    def close(self) -> None:
        self._ended.set()

    def _remind(self, ended: Event) -> None:
        while not ended.wait(OUTAGE_S):
            self._losses.add(self._kind, self.what, self._remedy)


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()
