"""Which windows of a file are new, and the times with which they are sent."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from spallwatch.bridges.folder_notes import UNSENT, Note
from spallwatch.schemas.measurement import digest
from spallwatch.schemas.records import Measurement


class Change(NamedTuple):
    """How a file compares with what was sent of it."""

    known: int = 0  # how many of its first windows have been sent
    differs: bool = False  # whether the next takes the place of one that has been sent


def compare(windows: Iterable[Measurement], note: Note, shift: int) -> Change:
    """`shift` is what is added to the windows' times. It is 0 if the file has a date."""
    if note.until < 0:
        return Change()
    first, last = (note.first, note.last) if note.windows else (-1, note.until)
    content, earlier, start, same = "", 0, None, Change(0, differs=not shift)
    for count, window in enumerate(windows, 1):
        start = window.time if start is None else start
        content = digest(content, window.samples)
        if note.windows and (start == first or shift):
            if content == note.content:
                return Change(count)
            if content == note.content_before_last:
                same = Change(count, differs=True)
            if count >= note.windows:
                return same
        elif start > first and window.time + shift > last:
            return Change(earlier)  # It is a new recording, or a log that drops its oldest rows.
        earlier = count
    # With no digest to go by, a file that was interrupted and has nothing later is done.
    done = content == note.content if note.windows else note.stamp is None
    return Change(earlier) if done else same


def unsent(
    windows: Iterable[Measurement], note: Note, known: int, shift: int, after: int
) -> Iterator[tuple[Measurement, Note]]:
    """Each window but the first `known`, with the note that holds once it is sent.

    Its time is moved by `shift`, and then as little as is needed to lie after `after`.
    """
    windows = iter(windows)
    reached = replace(UNSENT, until=note.until)
    for window in islice(windows, known):
        reached = _counted(reached, window)
    for window in windows:
        after = max(window.time + shift, after + 1)
        reached = replace(_counted(reached, window), until=after)
        yield replace(window, time=after), reached


def _counted(note: Note, window: Measurement) -> Note:
    return replace(
        note,
        first=note.first if note.windows else window.time,
        last=window.time,
        windows=note.windows + 1,
        content=digest(note.content, window.samples),
        content_before_last=note.content,
        last_bytes=len(window.samples),
    )
