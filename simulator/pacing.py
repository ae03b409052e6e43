"""Let records out at the pace of their own times: in real time, faster, or flat out."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from spallwatch.errors import BadInput
from spallwatch.schemas.measurement import SECOND_US, now_us

FLAT_OUT = math.inf


class _HasTime(Protocol):
    @property
    def time(self) -> int: ...


Timed = TypeVar("Timed", bound=_HasTime)


def paced(
    records: Iterable[Timed], speed: float, before_wait: Callable[[], object] | None = None
) -> Iterator[Timed]:
    """Yield each record when its time is due, with time running `speed` times as fast.

    `before_wait` is called before each pause, for example to flush a producer.
    """
    _check(speed)
    first = began = None
    for record in records:
        if first is None or began is None:
            first, began = record.time, time.monotonic()
        due = began + (record.time - first) / SECOND_US / speed
        if due > time.monotonic():
            if before_wait:
                before_wait()
            time.sleep(max(due - time.monotonic(), 0))
        yield record


def start_time(span_s: float, speed: float = FLAT_OUT) -> int:
    """When a history of `span_s` seconds must begin, to be sent from now and end at the present.

    No record is then sent before its own time. In microseconds since 1970.
    """
    _check(speed)
    return now_us() - math.ceil(span_s * max(1 - 1 / speed, 0) * SECOND_US)


def _check(speed: float) -> None:
    if not speed > 0:
        raise BadInput(f"the speed must be above zero (1 is real time), not {speed:g}")
