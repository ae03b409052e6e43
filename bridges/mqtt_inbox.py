"""The messages of a persistent MQTT session, in batches and within a bound on memory."""

import logging
import ssl
import time
from collections import deque
from threading import Condition
from typing import Any, Self

from paho.mqtt.client import MQTTMessage

from spallwatch.bridges.losses import Losses, Outage, every
from spallwatch.bridges.mqtt_client import BrokerClient, Message
from spallwatch.bridges.mqtt_session import BEAT_S, Session
from spallwatch.errors import BadInput

log = logging.getLogger(__name__)

# In memory, by QoS. Beyond it QoS 0 messages are dropped, and QoS 1 messages wait at the broker.
_HELD_BYTES = (64 * 2**20, 16 * 2**20)
_MESSAGE_BYTES = 500  # beside its topic and payload
_BATCH_MESSAGES, _BATCH_BYTES = 200, 4 * 2**20
_BACKLOG_S = 600  # A bridge that is never idle has worked off the broker's backlog by then.


def _cost(message: Message) -> int:
    return len(message.topic) + len(message.payload) + _MESSAGE_BYTES


class Inbox:
    """The network runs in its own thread, so an outage of Kafka keeps the connection."""

    def __init__(self, client: BrokerClient, session: Session, losses: Losses) -> None:
        self._client, self._session, self._losses = client, session, losses
        self._broker = f"The MQTT broker at {client.host}:{client.port}"
        self._outage = Outage(losses, "mqtt-unreachable", "Check the broker and the way to it.")
        self._outage.what = f"{self._broker} has been out of the bridge's reach for minutes."
        self._change = Condition()
        # Each with the number of the connection that it came over.
        self._waiting: deque[tuple[int, Message]] = deque()
        self._taken: list[tuple[int, Message]] = []
        self._connection = 0
        self._held_bytes = [0, 0]
        self._refusal: str | None = None
        self._welcomed = False
        self._subscribed_at: float | None = None
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        client.on_unsubscribe = lambda *_: session.unsubscribed()
        client.on_connect_fail = lambda *_: log.warning("%s is not reached.", self._broker)

    def __enter__(self) -> Self:
        host, port = self._client.host, self._client.port
        try:
            self._client.connect(host, port)
        except ssl.SSLCertVerificationError as error:
            advice = "Name its authority's certificate in mqtt_ca."
            raise BadInput(
                f"{self._broker} is not trusted: {error.verify_message}. {advice}"
            ) from None
        except OSError as error:
            log.warning("%s is not reached: %s. Trying again.", self._broker, error)
            self._client.connect_async(host, port)
        self._outage.begin()
        self._closed = every(BEAT_S, self._session.beat)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._change:
            self._closed.set()
            self._change.notify_all()
        self._client.disconnect()
        self._client.loop_stop()
        self._outage.close()
        if count := sum(message.qos == 0 for _, message in (*self._taken, *self._waiting)):
            self._drop(count)

    def _on_connect(self, _: Any, __: Any, flags: Any, reason: Any, ___: Any) -> None:
        if not reason.is_failure:
            self._welcomed = True
            self._outage.close()
            self._session.connected(flags.session_present)
            self._client.subscribe([(topic, 1) for topic in self._session.topics])
        elif self._welcomed or reason == "Server unavailable":
            log.warning("%s refuses the connection: %s.", self._broker, reason)
        else:
            self._refuse(f"refuses the connection: {reason}. Check the user and mqtt_password.")

    def _on_subscribe(self, _: Any, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        for topic, reason in zip(self._session.topics, reasons, strict=False):
            if reason.value != 1:
                return self._refuse(f"does not grant {topic} at QoS 1: {reason}.")
        self._session.subscribed()
        self._subscribed_at = time.monotonic()
        log.info("Subscribed to %s", ", ".join(self._session.topics))

    def _refuse(self, why: str) -> None:
        with self._change:
            self._refusal = f"{self._broker} {why}"
            self._change.notify_all()

    def _on_disconnect(self, _: Any, __: Any, ___: Any, reason: Any, ____: Any) -> None:
        with self._change:
            self._connection += 1
            self._subscribed_at = None
        self._outage.begin()
        if reason.is_failure:
            log.warning("%s has closed the connection. Trying again.", self._broker)

    def _on_message(self, _: Any, __: Any, received: MQTTMessage) -> None:
        message = self._client.whole(received)
        if not (reliable := message.qos > 0):
            self._session.received_qos_0()
        with self._change:
            if not reliable and self._held_bytes[0] > _HELD_BYTES[0]:
                return self._drop(1)
            self._waiting.append((self._connection, message))
            self._held_bytes[reliable] += _cost(message)
            self._change.notify_all()
            # While this thread waits it reads nothing, so the next messages stay at the broker.
            self._change.wait_for(
                lambda: self._held_bytes[1] <= _HELD_BYTES[1] or self._closed.is_set()
            )

    def _drop(self, count: int) -> None:
        what = "QoS 0 messages that were dropped, since Kafka did not take them in time: {count}."
        self._losses.add("mqtt-dropped", what, "Publish at QoS 1.", count)

    def take(self, timeout_s: float) -> list[Message]:
        """The next messages, or none if none comes in that time."""
        with self._change:
            self._change.wait_for(lambda: self._waiting or self._refusal, timeout_s)
            if self._refusal:
                raise BadInput(self._refusal)
            size = 0
            while self._waiting and len(self._taken) < _BATCH_MESSAGES and size < _BATCH_BYTES:
                self._taken.append(self._waiting.popleft())
                size += _cost(self._taken[-1][1])
            self._unsubscribe_after_backlog()
            return [message for _, message in self._taken]

    def _unsubscribe_after_backlog(self) -> None:
        """A broker may discard what it has queued under a filter when that filter goes."""
        since = self._subscribed_at
        if since and (not self._taken or time.monotonic() - since > _BACKLOG_S):
            self._subscribed_at = None
            if unwanted := self._session.unwanted:
                log.info("Unsubscribing from %s", ", ".join(unwanted))
                self._client.unsubscribe(unwanted)

    def acknowledge(self) -> None:
        """Tell the broker that the messages last taken are safe."""
        with self._change:
            for connection, message in self._taken:
                # On a later connection, its id may mean another message.
                if connection == self._connection:
                    self._client.ack(message.mid, message.qos)
                self._held_bytes[message.qos > 0] -= _cost(message)
            self._taken = []
            self._change.notify_all()
