"""Riding out a server's outage."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from spallwatch.errors import Unavailable

log = logging.getLogger(__name__)
T = TypeVar("T")
_PAUSE_S = 2


def retry_while_unavailable(work: Callable[[], T]) -> T:
    """Call `work` again for as long as it finds a server unavailable."""
    while True:
        try:
            return work()
        except Unavailable as error:
            log.warning("%s Trying again.", error)
            time.sleep(_PAUSE_S)
