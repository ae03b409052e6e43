"""Times on the command line."""

import re
from typing import Any

import click

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|min|h|d|w)", re.IGNORECASE)


class _Time(click.ParamType):
    """A date and time, in UTC unless it names a zone, or a span from now. In microseconds."""

    name = "time"

    def __init__(self, direction: int) -> None:
        self._direction = direction

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        from spallwatch.readers.cells import instant
        from spallwatch.schemas.measurement import SECOND_US, check_time, now_us

        try:
            if span := _SPAN.fullmatch(value.strip()):
                seconds = float(span[1]) * _SECONDS[span[2].lower()]
                time = now_us() + self._direction * round(seconds * SECOND_US)
            else:
                time = instant(value)
            check_time(time)
        except ValueError as error:
            self.fail(f"{error}, or as a span such as 8h or 7d", param, ctx)
        return time


FUTURE, PAST = _Time(1), _Time(-1)
