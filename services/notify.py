"""Deliver alerts. Each receiver has its own thread and its own position in the topic."""

import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from queue import SimpleQueue
from threading import Event, Thread

from spallwatch.client import Client
from spallwatch.services.alerts import is_muted
from spallwatch.services.courier import Courier
from spallwatch.services.outages import persist
from spallwatch.services.receivers import Receiver
from spallwatch.settings import Settings

log = logging.getLogger(__name__)

_REMEMBERED = 500  # one poll, whose position an outage of Kafka can keep from being stored
_STOP_S = 1.5  # for a delivery under way to end and be recorded


def notify(settings: Settings, receivers: Sequence[Receiver]) -> None:
    """Run until interrupted."""
    stop: Event = Event()
    crashes: SimpleQueue[Exception] = SimpleQueue()

    def serve(receiver: Receiver) -> None:
        handled: deque[str] = deque(maxlen=_REMEMBERED)
        try:
            courier = Courier(settings, receiver, stop)
            persist(lambda: _follow(settings, receiver, courier, handled))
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


def _follow(settings: Settings, receiver: Receiver, courier: Courier, handled: deque[str]) -> None:
    with closing(Client(settings).subscribe(name=receiver.name)) as alerts:
        log.info("Delivering to %s", receiver.label)
        for alert in alerts:
            if alert["type"] != "Alert" or alert["id"] in handled:
                continue
            wanted = alert in receiver.selection and not is_muted(alert)
            if wanted and not courier.carry(alert):
                return  # It stays unhandled, and comes first after a restart.
            handled.append(alert["id"])
