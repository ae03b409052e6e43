"""What the names in a folder give: which files are recordings, their order and their times."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from spallwatch.errors import BadInput
from spallwatch.readers.catalog import SIDECARS
from spallwatch.readers.cells import microseconds
from spallwatch.readers.formats import suffix

log = logging.getLogger("spallwatch.readers")

_CLOCK = r"(?:[T _.-]{0,3}(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?)?(?!\d)"
_YEAR_FIRST = re.compile(r"(?<!\d)((?:19[7-9]|20\d)\d)[-_.]?(\d\d)[-_.]?(\d\d)" + _CLOCK)
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.](20\d\d)" + _CLOCK)
_UNIX = re.compile(r"(?<!\d)(1\d{9})(\d{3})?(?!\d)")


def is_recording(path: Path) -> bool:
    """Whether a file of this name in a folder of recordings is one of them."""
    name = path.name.lower()
    aside = name.startswith((".", "~$", "readme")) or re.fullmatch(r"temp_\d+\.csv", name)
    return not aside and name not in SIDECARS and suffix(path) is not None


def in_order(name: str) -> str:
    """The sort key that puts 2.csv before 10.csv."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower())


def files_in(folder: Path) -> list[Path]:
    """The recordings of a folder, in order. Strays are reported and left out."""
    files = [path for path in folder.iterdir() if is_recording(path) and path.is_file()]
    files.sort(key=lambda path: in_order(path.name))
    kept = files
    if len(counts := Counter(map(suffix, files))) > 1:
        # The size breaks a tie: a collector may put a small text file beside each recording.
        sizes = {kind: sum(p.stat().st_size for p in files if suffix(p) == kind) for kind in counts}
        usual = max(counts, key=lambda kind: (counts[kind], sizes[kind]))
        kept = [path for path in files if suffix(path) == usual]
    dated = [p for p in kept if any(x.search(p.name) for x in (_YEAR_FIRST, _YEAR_LAST, _UNIX))]
    if 2 * len(dated) > len(kept):
        kept = dated
    if strays := sorted(set(files) - set(kept)):
        log.warning("Left out %s%s: unlike the other files.", strays[0], _others(len(strays) - 1))
    return kept


def _others(count: int) -> str:
    return f" and {count:,} more" if count else ""


def stem(path: Path) -> str:
    return path.stem if suffix(path) else path.name


def last_number(path: Path) -> int | None:
    numbers = re.findall(r"\d{1,9}", stem(path))
    return int(numbers[-1]) if numbers else None


def named_times(files: Sequence[Path]) -> list[int] | None:
    """The time in each name, if every name has one."""
    names = [stem(path) for path in files]
    if times := _times(names, _YEAR_FIRST, (1, 2, 3)):
        return times
    unix = [match for name in names if (match := _UNIX.search(name))]
    if len(unix) == len(names):
        return [int(match[1]) * 10**6 + int(match[2] or 0) * 1000 for match in unix]
    day_first, month_first = (_times(names, _YEAR_LAST, o) for o in ((3, 2, 1), (3, 1, 2)))
    if day_first and month_first and day_first != month_first:
        if re.search(r"\d\.\d\d?\.20", names[0]):  # only those who put the day first write dots
            return day_first
        if len(files) == 1:
            return None
        raise BadInput(
            f"{files[0].parent}: names such as {files[0].name} could put the day or the month "
            "first, which decides their order. Name the files as 2024-01-31"
        )
    return day_first or month_first


def _times(names: list[str], pattern: re.Pattern[str], order: tuple[int, int, int]) -> list[int]:
    times = []
    for name in names:
        if not (match := pattern.search(name)):
            return []
        year, month, day, hour, minute, second = (int(match[i] or 0) for i in (*order, 4, 5, 6))
        try:
            times.append(microseconds(datetime(year, month, day, hour, minute, second)))
        except ValueError:
            return []
    return times
