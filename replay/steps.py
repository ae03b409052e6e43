"""What a replay consists of, in order."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import convert
from msgspec.structs import asdict

from spallwatch.archive.history import History, as_sent
from spallwatch.archive.tables import ALERTS
from spallwatch.errors import SpallwatchError
from spallwatch.replay.commands import to_repeat
from spallwatch.replay.plan import Course
from spallwatch.schemas.command import notice_id
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Command, Measurement, Readings, subject

Step = dict[str, Facts] | Measurement | Readings | Command
"""Entries for the register, or a record for `raw`."""


def steps(
    history: History, courses: Mapping[str, Course], end: int, advance: Callable[[int], object]
) -> Iterator[Step]:
    live = ALERTS.records(history.rows(ALERTS, courses))
    kinds = {alert.source: subject(alert) for alert in live}
    due = {asset: course.facts[0][0] for asset, course in courses.items()}
    for window in history.everything(courses, 0, end):
        record = as_sent(window)
        course = courses[asset := record.asset]
        if not window.head.number or not course.begins <= record.time <= course.last:
            continue
        if asset in due:  # Register all that are due at once, as an imported sheet does.
            yield due
            due = {}
        yield record
        while course.commands and (course.commands[0].after or 0) <= record.time:
            notice = course.commands.popleft()
            if repeated := to_repeat(notice, kinds):
                # It gets another id here, and so does the replacement that a correction names.
                named = notice.replacement and notice_id(asset, notice.replacement)
                yield convert(asdict(repeated) | {"replacement": named}, Command)
        advance(1)
        if len(course.facts) > 1 and record.time >= course.facts[0][1]:
            course.facts.popleft()
            due[asset] = course.facts[0][0]


def refusal(asset: str | None, cause: str) -> SpallwatchError:
    return SpallwatchError(f"The replay refused {asset!r}: {cause}")
