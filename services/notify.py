"""Deliver alerts. Each receiver has its own thread and its own position in the topic."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from queue import SimpleQueue
from threading import Event, Thread

from spallwatch.client import Client
from spallwatch.schemas.records import Alert
from spallwatch.services.alerts import alerts_among, is_muted
from spallwatch.services.outages import persist
from spallwatch.services.receivers import Receiver
from spallwatch.settings import Settings

log = logging.getLogger(__name__)

# The pause grows with the outage, so a receiver that is back waits a tenth of it at most.
_PAUSE_SHARE = 0.1
_MIN_PAUSE_S, _MAX_PAUSE_S = 1, 300
_REMEMBERED = 500  # one poll, whose position an outage of Kafka can keep from being stored
_STOP_S = 1.5  # for a delivery under way to end and be recorded


def notify(settings: Settings, receivers: Sequence[Receiver]) -> None:
    """Run until interrupted."""
    stop: Event = Event()
    crashes: SimpleQueue[Exception] = SimpleQueue()

    def serve(receiver: Receiver) -> None:
        handled: deque[str] = deque(maxlen=_REMEMBERED)
        try:
            persist(lambda: _follow(settings, receiver, stop, handled))
        except Exception as error:
            crashes.put(error)

    distinct = {receiver.name: receiver for receiver in receivers}.values()
    threads = [Thread(target=serve, args=[receiver], daemon=True) for receiver in distinct]
    try:
        for thread in threads:
            thread.start()
        raise crashes.get()
    finally:
        stop.set()
        deadline = time.monotonic() + _STOP_S
        for thread in filter(Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))


def _follow(settings: Settings, receiver: Receiver, stop: Event, handled: deque[str]) -> None:
    with closing(Client(settings).subscribe(name=receiver.name)) as alerts:
        log.info("Delivering to %s", receiver.label)
        for alert in alerts_among(alerts):
            if alert.id in handled:
                continue
            wanted = alert in receiver.selection and not is_muted(alert)
            if wanted and not _insist(receiver, alert, stop):
                return  # It stays unhandled, and comes first after a restart.
            handled.append(alert.id)


def _insist(receiver: Receiver, alert: Alert, stop: Event) -> bool:
    """Try until the receiver takes the alert. False if told to stop first."""
    began, failed = time.monotonic(), False
    while not stop.is_set():
        if (problem := receiver.deliver(alert)) is None:
            if failed:
                log.info("Reached %s again", receiver.label)
            return True
        pause = min(max((time.monotonic() - began) * _PAUSE_SHARE, _MIN_PAUSE_S), _MAX_PAUSE_S)
        log.warning(
            "No delivery to %s: %s. Trying again in %.0f s.", receiver.label, problem, pause
        )
        failed = True
        stop.wait(pause)
    return False
