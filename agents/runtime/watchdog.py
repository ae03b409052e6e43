"""Write ticks into `raw`, by which silence is judged and a missed configuration is made good."""

import logging
import time
from collections.abc import Callable

from spallwatch.errors import Unavailable
from spallwatch.store.catalog import Catalog
from spallwatch.store.kafka.clients import Reader, Writer

log = logging.getLogger(__name__)


def tick_for_ever(catalog: Catalog, assigned: Callable[[], list[int]]) -> None:
    """Each worker ticks the assets' partitions that it serves. It blocks, so give it a thread."""
    settings = catalog.settings
    pause_s = min(settings.tick_s, settings.min_silence_s / 4)
    while True:
        time.sleep(pause_s)
        try:
            with Reader(settings, "catalog") as reader, Writer(settings) as writer:
                while True:
                    catalog.documents.catch_up(reader)
                    catalog.tick(writer, [p for p in assigned() if p < catalog.layout.partitions])
                    time.sleep(pause_s)
        except Unavailable as error:
            log.warning("no tick, so no silence is reported for now: %s", error)
