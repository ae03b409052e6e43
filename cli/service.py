"""What the long-running commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spallwatch.logs import start_logging
from spallwatch.settings import Settings
from spallwatch.stack.signals import interrupt_once


@contextmanager
def service(settings: Settings | None = None) -> Iterator[None]:
    """Log, and end quietly on Ctrl-C or SIGTERM."""
    # A service waits for a server that is down. With no server named it would wait for ever.
    if settings:
        settings.server("kafka")
        settings.server("redis")
    interrupt_once()
    start_logging()
    with suppress(KeyboardInterrupt):
        yield
