"""Forward measurements from an MQTT broker. A message is acknowledged only once Kafka has it."""

import functools
import logging
import re
import ssl
from collections import deque
from threading import Condition
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from spallwatch.errors import BadInput
from spallwatch.schemas import codec
from spallwatch.schemas.measurement import digest
from spallwatch.services.mqtt_messages import parse
from spallwatch.services.outages import persist
from spallwatch.services.outlet import Item, Outlet
from spallwatch.services.streams import Streams
from spallwatch.settings import Settings

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TOPIC_FILTER = re.compile(r"(?:(?:[^#+/\0]*|\+)/)*(?:[^#+/\0]*|[+#])")
_WAITING_BYTES = 64 * 2**20  # of QoS 0 messages, which no in-flight limit holds back
_MESSAGE_BYTES = 500  # beside its payload
_BATCH = 200
_BROKEN = "a gap or a change in the stream left these samples short of a window"


class Subscription:
    """A persistent session. The network runs in its own thread, so an outage of Kafka keeps it."""

    def __init__(self, settings: Settings, topics: tuple[str, ...], client_id: str) -> None:
        for topic in topics:
            if not topic or not _TOPIC_FILTER.fullmatch(topic):
                raise BadInput(f"{topic!r} is not an MQTT topic filter, such as plant/+/vibration")
        self._topics = topics
        self._change = Condition()
        self._waiting: deque[MQTTMessage] = deque()
        self._waiting_bytes = self._dropped = 0
        self._taken: list[MQTTMessage] = []
        self._refusal: str | None = None
        self._welcomed = False
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True
        )
        self._host, self._port = _configure(client, settings)
        self._broker = f"The MQTT broker at {self._host}:{self._port}"
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        client.on_connect_fail = lambda *_: log.warning("%s is not reached.", self._broker)

    def __enter__(self) -> "Subscription":
        try:
            self._client.connect(self._host, self._port)
        except ssl.SSLCertVerificationError as error:
            advice = "Name its authority's certificate in mqtt_ca."
            raise BadInput(
                f"{self._broker} is not trusted: {error.verify_message}. {advice}"
            ) from None
        except OSError as error:
            log.warning("%s is not reached: %s. Trying again.", self._broker, error)
            self._client.connect_async(self._host, self._port)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if not reason.is_failure:
            self._welcomed = True
            client.subscribe([(topic, 1) for topic in self._topics])
        elif self._welcomed or reason == "Server unavailable":
            log.warning("%s refuses the connection: %s.", self._broker, reason)
        else:
            self._refuse(f"refuses the connection: {reason}. Check the user and mqtt_password.")

    def _on_subscribe(self, _: Client, __: Any, ___: int, reasons: Any, ____: Any) -> None:
        for topic, reason in zip(self._topics, reasons, strict=False):
            if reason.value != 1:
                return self._refuse(f"does not grant {topic} at QoS 1: {reason}.")
        log.info("Subscribed to %s", ", ".join(self._topics))

    def _refuse(self, why: str) -> None:
        with self._change:
            self._refusal = f"{self._broker} {why}"
            self._change.notify()

    def _on_disconnect(self, _: Client, __: Any, ___: Any, reason: Any, ____: Any) -> None:
        with self._change:
            self._taken = []  # On the next connection their ids may mean other messages.
            for message in self._waiting:
                message.qos = 0  # Forwarded all the same, in case the broker has lost them.
        if reason.is_failure:
            log.warning("%s has closed the connection. Trying again.", self._broker)

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        with self._change:
            if message.qos == 0 and self._waiting_bytes > _WAITING_BYTES:
                if (dropped := self._dropped) % 1000 == 0:
                    log.error("Dropping QoS 0 messages (%d so far): publish at QoS 1.", dropped + 1)
                self._dropped += 1
                return
            self._waiting.append(message)
            self._waiting_bytes += len(message.payload) + _MESSAGE_BYTES
            self._change.notify()

    def take(self) -> list[MQTTMessage]:
        """Wait for the next messages."""
        with self._change:
            self._change.wait_for(lambda: self._waiting or self._refusal)
            if self._refusal:
                raise BadInput(self._refusal)
            self._taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), _BATCH))]
            self._waiting_bytes -= sum(len(m.payload) + _MESSAGE_BYTES for m in self._taken)
            return self._taken

    def acknowledge(self) -> None:
        """Those last taken, unless the connection has broken since."""
        with self._change:
            for message in self._taken:
                self._client.ack(message.mid, message.qos)
            self._taken = []

    def asset(self, topic: str) -> str:
        """What the wildcards of the first matching filter stand for."""
        for pattern in self._topics:
            pattern = re.escape(pattern).replace(r"\+", "([^/]*)").replace(r"\#", "(.*)")
            if match := re.fullmatch(pattern, topic):
                return "/".join(match.groups()) or topic
        return topic


def _configure(client: Client, settings: Settings) -> tuple[str, int]:
    address = settings.mqtt or ""
    try:
        url = urlsplit(address if "://" in address else f"mqtt://{address}")
        host, port = url.hostname, url.port or _PORTS[url.scheme]
    except (ValueError, KeyError):  # Its message may quote a part of the password.
        host = None
    if not host or url.scheme not in _PORTS or url.path.strip("/") or url.query or url.fragment:
        raise BadInput("Give --broker, or the mqtt setting, as mqtt[s]://[user@]host[:port]")
    if url.username:
        password = settings.mqtt_password or (url.password and unquote(url.password))
        client.username_pw_set(unquote(url.username), password)
    if url.scheme == "mqtts":
        try:
            client.tls_set_context(ssl.create_default_context(cafile=settings.mqtt_ca))
        except OSError as error:
            raise BadInput(f"Cannot read mqtt_ca, {settings.mqtt_ca}: {error}") from None
    elif settings.mqtt_ca:
        raise BadInput("mqtt_ca is set, so the broker's address must begin with mqtts://")
    return host, port


def bridge(
    settings: Settings, topics: tuple[str, ...], client_id: str | None, window_s: float
) -> None:
    """Run until interrupted."""
    topics = topics or (f"{settings.prefix}/#",)
    # Two bridges with one id would throw each other out. Every broker takes 23 characters.
    client_id = client_id or f"spallwatch{digest(settings.prefix, *sorted(topics))[:13]}"
    subscription = Subscription(settings, topics, client_id)
    streams = Streams(settings, digest(client_id), window_s)
    outlet = Outlet(settings, "mqtt")
    with subscription:
        while True:
            items = []
            for message in subscription.take():
                asset = subscription.asset(message.topic)
                items += persist(functools.partial(_items, message, asset, streams, outlet))
            outlet.deliver(items)
            persist(streams.save)
            subscription.acknowledge()


def _items(message: MQTTMessage, asset: str, streams: Streams, outlet: Outlet) -> list[Item]:
    topic, payload = message.topic, bytes(message.payload)
    try:
        record, is_piece = parse(payload, asset, outlet.catalog.schema)
        asset = record.asset
        if not is_piece:
            return [Item(topic, asset, record, payload)]
        if record.rate_hz is None:
            record.rate_hz = outlet.facts(asset).rate_hz
        windows, left_over = streams.add(record, resent=message.dup or message.retain)
    except BadInput as error:
        return [Item(topic, asset, str(error), payload)]
    items = [Item(topic, asset, _BROKEN, codec.encode(left_over))] if left_over else []
    return items + [Item(topic, asset, window, codec.encode(window)) for window in windows]
