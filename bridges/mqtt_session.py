"""What a bridge knows of its session at the broker, which MQTT has no way to ask."""

import re
from collections import Counter
from contextlib import suppress
from threading import Lock

import msgspec

from spallwatch.bridges.formats import FORMAT, check_format
from spallwatch.bridges.losses import Losses
from spallwatch.errors import BadInput, Unavailable
from spallwatch.schemas.measurement import digest, iso, now_us
from spallwatch.settings import Settings
from spallwatch.store import redis

BEAT_S = 60
_MISSED_BEATS = 5  # after which a session counts as left behind
_FILTER = re.compile(r"(?:(?:[^#+/\0]*|\+)/)*(?:[^#+/\0]*|[+#])")
_SHARED = re.compile(r"^\$(?:share/[^/+#]+|queue)/")  # The broker leaves this out of the topic.


class _Note(msgspec.Struct):
    broker: str
    client_id: str
    filters: list[str] = []  # every one ever subscribed to, the latest first
    subscribed: list[str] = []  # those that the broker is known to hold
    qos_0: bool = False  # whether such messages came over the latest connection
    beat: int = 0  # when the bridge last ran; 0 once it has been reported as gone
    format: int = FORMAT


def check_filter(topic_filter: str) -> None:
    if not _SHARED.sub("", topic_filter) or not _FILTER.fullmatch(topic_filter):
        raise BadInput(f"{topic_filter!r} is not an MQTT topic filter, such as plant/+/vibration")


def asset_name(topic: str, filters: list[str]) -> str | None:
    """What the wildcards of the first matching filter stand for."""
    for topic_filter in filters:
        plain = _SHARED.sub("", topic_filter)
        if topic.startswith("$") and plain.startswith(("+", "#")):
            continue
        pattern = re.escape(plain).replace(r"\+", "([^/]*)")
        pattern = pattern.replace(r"/\#", "(?:/(.*))?").replace(r"\#", "(.*)")
        if match := re.fullmatch(pattern, topic, re.DOTALL):
            return "/".join(part for part in match.groups() if part is not None) or topic
    return None


class Session:
    def __init__(
        self, settings: Settings, broker: str, client_id: str, topics: list[str], losses: Losses
    ) -> None:
        self._settings, self._losses, self.topics = settings, losses, topics
        self._redis, self._key = redis.connect(settings), settings.key("mqtt", "sessions")
        self._id, self._saving = digest(broker, client_id), Lock()
        self._note = note = self._load().get(self._id) or _Note(broker, client_id)
        note.filters = list(dict.fromkeys([*topics, *note.filters]))
        self._silent_beats = Counter[tuple[str, int]]()
        self._save()

    def _load(self) -> dict[str, _Note]:
        with redis.reaching(self._settings):
            notes = self._redis.hgetall(self._key)
        for note in notes.values():
            check_format(msgspec.json.decode(note)["format"])
        return {id_.decode(): msgspec.json.decode(note, type=_Note) for id_, note in notes.items()}

    def _save(self) -> None:
        # If Redis is down, the next beat saves the note.
        with self._saving, suppress(Unavailable), redis.reaching(self._settings):
            self._note.beat = now_us()
            self._redis.hset(self._key, self._id, msgspec.json.encode(self._note))

    def asset(self, topic: str) -> str | None:
        """Earlier filters count too, since the broker delivers what it queued under them."""
        return asset_name(topic, self._note.filters)

    @property
    def unwanted(self) -> list[str]:
        """The filters that an earlier run has left at the broker."""
        return [one for one in self._note.subscribed if one not in self.topics]

    def connected(self, session_present: bool) -> None:
        note = self._note
        if note.subscribed and not session_present:
            self._losses.add(
                "mqtt-session-lost",
                f"The MQTT broker at {note.broker} had lost the bridge's session. What it had "
                "queued, and what was published until the bridge subscribed again, is lost.",
                "Have the broker keep its sessions: in Mosquitto, set `persistence true`.",
            )
            note.subscribed = []
        elif note.qos_0:
            self._losses.add(
                "mqtt-qos-0-missed",
                f"The bridge was away from the MQTT broker at {note.broker}. Some sensors publish "
                "at QoS 0, and a broker need not keep such messages meanwhile.",
                "Publish at QoS 1.",
            )
        note.qos_0 = False

    def subscribed(self) -> None:
        self._note.subscribed = self.topics + self.unwanted
        self._save()

    def unsubscribed(self) -> None:
        self._note.subscribed = self.topics
        self._save()

    def received_qos_0(self) -> None:
        if not self._note.qos_0:
            self._note.qos_0 = True
            self._save()

    def beat(self) -> None:
        """Call it every BEAT_S. It refills an emptied Redis, and reports sessions left behind."""
        self._save()
        with suppress(Unavailable), redis.reaching(self._settings):
            others = {i: n for i, n in self._load().items() if i != self._id and n.subscribed}
            beats = [(id_, note.beat) for id_, note in others.items() if note.beat]
            self._silent_beats = Counter({beat: self._silent_beats[beat] + 1 for beat in beats})
            for (id_, _), missed in self._silent_beats.items():
                if missed > _MISSED_BEATS:
                    self._report_left_behind(others[id_])
                    others[id_].beat = 0
                    self._redis.hset(self._key, id_, msgspec.json.encode(others[id_]))

    def _report_left_behind(self, note: _Note) -> None:
        flags = " ".join(f"--topic '{topic}'" for topic in note.subscribed)
        self._losses.add(
            f"mqtt-session-left-{digest(note.broker, note.client_id)[:8]}",
            f"No bridge has served the session {note.client_id} at {note.broker} since "
            f"{iso(note.beat)}. What the broker has queued for it is not forwarded.",
            f"To fetch that, run `spallwatch bridge mqtt --client-id {note.client_id} {flags}`.",
        )
