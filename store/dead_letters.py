"""The records that agents have refused, and sending them again."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import asdict

from spallwatch.errors import BadInput
from spallwatch.schemas.records import DeadLetter
from spallwatch.schemas.stages import TOPICS
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.catalog import Catalog
from spallwatch.store.kafka.clients import Reader, Writer

TOPIC = "dead-letters"


class Letter(DeadLetter, kw_only=True):
    asset: str
    resent: bool


def letter_key(letter: DeadLetter) -> str:
    """An agent's letter is named by an offset, which a restored Kafka gives out again."""
    return f"{letter.id}@{letter.time}" if letter.offset >= 0 else letter.id


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._catalog = Catalog(settings)
        self._redis = redis.connect(settings)
        self._resent = settings.key("resent")

    def count(self) -> int:
        """How many the topic still holds, resent ones included."""
        with Reader(self.settings, TOPIC) as reader:
            beginnings = reader.beginnings()
            return sum(end - beginnings[partition] for partition, end in reader.ends().items())

    def __iter__(self) -> Iterator[Letter]:
        """Each letter once, in order within its partition."""
        with redis.reaching(self.settings):
            resent = {id_.decode() for id_ in self._redis.smembers(self._resent)}
        seen = set()
        with Reader(self.settings, TOPIC) as reader:
            for message in reader.to_end():
                with suppress(BadInput):  # a stranger's record on the topic is no letter
                    letter = self._catalog.decode(message.value)
                    if isinstance(letter, DeadLetter) and letter_key(letter) not in seen:
                        seen.add(letter_key(letter))
                        asset = (letter.key or b"").decode(errors="replace")
                        was_resent = letter_key(letter) in resent or letter.id in resent
                        yield Letter(**asdict(letter), asset=asset, resent=was_resent)

    def resend(self, letters: Iterable[Letter]) -> int:
        """Put each record back where it was refused, and return how many there were."""
        topics = {self.settings.topic(name): name for name in TOPICS}
        sent = []
        with Writer(self.settings) as writer:
            for letter in letters:
                if letter.value is not None and letter.topic in topics:
                    place = topics[letter.topic], letter.partition
                    writer.send(*place, letter.key, letter.value)
                    sent.append(letter_key(letter))
        if sent:
            with redis.reaching(self.settings):
                self._redis.sadd(self._resent, *sent)
                # Twice the retention, since the topic deletes only whole segments.
                life_days = 2 * self.settings.results_retention_days + 1
                self._redis.expire(self._resent, int(life_days * 86_400))
        return len(sent)
