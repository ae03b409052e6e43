"""What the long-running commands share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spallwatch.settings import Settings


@contextmanager
def service(settings: "Settings") -> Iterator[None]:
    """Log, and end quietly on Ctrl-C or SIGTERM."""
    from spallwatch.stack.signals import interrupt_once

    interrupt_once()
    logging.basicConfig()
    logging.getLogger("spallwatch").setLevel("INFO")
    with suppress(KeyboardInterrupt):
        yield
