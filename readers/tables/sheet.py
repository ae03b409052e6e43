"""The rows of a delimited text file or of a workbook, as text."""

import csv
import gc
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

from spallwatch.errors import BadInput
from spallwatch.readers.cells import key

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
# In order of preference: a comma beside any other separator is a decimal comma.
SEPARATORS = ("\t", ";", "|", ",")
# Instruments write up to a few hundred lines of settings above their samples.
HEAD_LINES = 1000
LONGEST_LINE = 20_000  # characters, enough for a thousand columns of long numbers

Cells = list[str]


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    rows: list[tuple[int, Cells]]  # each with its number as the user's editor shows it
    separator: str | None = None


def open_utf8(path: Path) -> TextIO:
    """A waveform's numbers are ASCII, so an undecodable byte can only spoil a label."""
    return path.open(encoding="utf-8-sig", errors="replace")


def head(path: Path) -> list[str]:
    """The first whole lines of a text file."""
    with open_utf8(path) as file:
        text = "".join(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEAD_LINES))
        lines = text.split("\n")[: -1 if file.read(1) else None]
    if text.count("\0", 0, 1000) > 100:
        raise BadInput(f"{path} is not UTF-8 text. If it is a table, save it as CSV UTF-8.")
    return lines


def find_separator(lines: list[str]) -> str:
    """The separator that cuts most of the last lines into the same number of cells."""
    last = islice(filter(str.strip, reversed(lines)), 50)
    unquoted = [re.sub(r'"[^"]*"', "", line) if '"' in line else line for line in last]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return max(counts.values(), default=0)

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def split(line: str, separator: str | None) -> Cells:
    """The cells of one line; a separator of None stands for any white space."""
    if separator and '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def filled(rows: Iterable[tuple[int, Cells]]) -> Iterator[tuple[int, Cells]]:
    """The rows that are neither empty nor a Markdown fence around a pasted table."""
    return ((n, row) for n, row in rows if any(map(str.strip, row)) and row[0][:3] != "```")


def is_total(row: Cells) -> bool:
    first, *rest = filter(str.strip, row)
    return key(first) in ("total", "totals", "grandtotal", "sum") and not any(
        re.search(r"[^\W\d]", cell) for cell in rest
    )


def sheets(path: Path, name: str | None = None) -> list[Sheet]:
    """The named sheet of a workbook, else every visible one; or the table in a text file."""
    if path.suffix.lower() in WORKBOOKS:
        return list(_workbook(path, name))
    separator = find_separator(head(path))
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            return [Sheet("", list(filled(enumerate(reader, 1))), separator)]
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it as CSV UTF-8 or as xlsx.") from None
    except csv.Error as error:
        raise BadInput(f"{path} is not a readable table: {error}.") from None


def _workbook(path: Path, name: str | None) -> Iterator[Sheet]:
    import python_calamine as calamine

    def text(value: object) -> str:
        if isinstance(value, float):
            return str(value).removesuffix(".0")
        return value.value if isinstance(value, calamine.CellError) else str(value).strip()

    collecting = gc.isenabled()
    gc.disable()  # The rows make many lists and no garbage, so collecting doubles the time.
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            if name is not None and name not in book.sheet_names:
                raise BadInput(f"{path} has no sheet {name!r}, only {', '.join(book.sheet_names)}.")
            for about in book.sheets_metadata:
                visible = about.visible == calamine.SheetVisibleEnum.Visible
                if about.name == name or (name is None and visible):
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                    rows = [list(map(text, row)) for row in values]
                    # A cell that is merged down several rows, such as a site, applies to each.
                    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
                        for row in rows[top + 1 : bottom + 1]:
                            row[column : column + 1] = rows[top][column : column + 1]
                    yield Sheet(about.name, list(filled(enumerate(rows, 1))))
    except calamine.CalamineError as error:
        raise BadInput(f"{path} is not a readable workbook: {error}.") from None
    finally:
        if collecting:
            gc.enable()
