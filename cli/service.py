"""What the long-running commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def service() -> Iterator[None]:
    """Log, and end quietly on Ctrl-C or SIGTERM."""
    from spallwatch.logs import start_logging
    from spallwatch.stack.signals import interrupt_once

    interrupt_once()
    start_logging()
    with suppress(KeyboardInterrupt):
        yield
