"""Why a Kafka client could not connect. kafka-python logs the cause, and raises only a timeout."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from kafka.errors import KafkaTimeoutError, RequestTimedOutError

from spallwatch.errors import Unavailable
from spallwatch.settings import Settings

# The client drops a refusal that arrives together with the end of the connection.
_HUNG_UP = (
    "it hangs up, as it does when authentication fails, or when kafka_tls or kafka_mechanism "
    "does not match its listener"
)

# Its warnings are wanted here, and nowhere else: it repeats them throughout an outage.
_log = logging.getLogger("kafka.net.manager")
_log.setLevel(logging.WARNING)
_log.propagate = False
_log.addHandler(logging.NullHandler())


class _Failures(logging.Handler):
    latest: object = None

    def emit(self, record: logging.LogRecord) -> None:
        errors = [argument for argument in record.args or () if isinstance(argument, Exception)]
        # The last attempt is often cut short by the deadline, which says nothing.
        if errors and not isinstance(errors[0], KafkaTimeoutError | RequestTimedOutError):
            self.latest = errors[0]


@contextmanager
def naming_the_cause(settings: Settings) -> Iterator[None]:
    """Around the making of a client: a wrong password or certificate is then named as such."""
    _log.addHandler(failures := _Failures())
    try:
        yield
    except KafkaTimeoutError:
        if failures.latest is None:
            raise
        cause = _HUNG_UP if "disconnected" in str(failures.latest) else failures.latest
        raise Unavailable(f"Kafka at {settings.kafka} is unavailable: {cause}") from None
    finally:
        _log.removeHandler(failures)
