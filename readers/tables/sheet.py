"""The rows of a delimited text file or of a workbook, as text."""

import csv
import gc
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from spallwatch.errors import BadInput
from spallwatch.readers.cells import key

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
# In order of preference: a comma beside any other separator is a decimal comma.
SEPARATORS = ("\t", ";", "|", ",")
# Instruments write up to a few hundred lines of settings above their samples.
HEAD_LINES = 1000
LONGEST_LINE = 20_000  # in the head: a thousand columns of long numbers

Cells = list[str]


@dataclass(frozen=True)
class Sheet:
    name: str  # empty for a text file
    rows: list[tuple[int, Cells]]  # each with its number as the user's editor shows it
    separator: str | None = None


def head(path: Path) -> list[str]:
    """The first lines of a text file. Undecodable bytes can only spoil a label here."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(40_000)
        if text.count("\n") < HEAD_LINES:
            text += "".join(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEAD_LINES))
        lines = text.split("\n", HEAD_LINES)
        if len(lines) > HEAD_LINES or file.read(1):
            lines.pop()
    if text.count("\0", 0, 1000) > 100:
        raise BadInput(f"{path} is not UTF-8 text. If it is a table, save it as CSV UTF-8.")
    return lines


def newlines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # count() is slower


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


def filled(rows: Iterable[tuple[int, Cells]]) -> list[tuple[int, Cells]]:
    """The rows that hold something. A Markdown fence around a pasted table does not."""
    return [
        (number, cells)
        for number, cells in rows
        if any(map(str.strip, cells)) and not cells[0].startswith("```")
    ]


def is_total(row: Cells) -> bool:
    first, *rest = filter(str.strip, row)
    return key(first) in ("total", "totals", "grandtotal", "sum") and not any(
        re.search(r"[^\W\d]", cell) for cell in rest
    )


def sheets(path: Path, name: str | None = None) -> Iterator[Sheet]:
    """The named sheet of a workbook, else every visible one; or the table in a text file."""
    if path.suffix.lower() in WORKBOOKS:
        yield from list(_workbook(path, name))
        return
    separator = find_separator(head(path))
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            yield Sheet("", filled(enumerate(reader, 1)), separator)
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
    gc.disable()  # A list for each row and no garbage: collecting would double the time.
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
                    # A site written once, in a cell merged down its machines' rows, is on each.
                    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
                        for row in rows[top + 1 : bottom + 1]:
                            row[column : column + 1] = rows[top][column : column + 1]
                    yield Sheet(about.name, filled(enumerate(rows, 1)))
    except calamine.CalamineError as error:
        raise BadInput(f"{path} is not a readable workbook: {error}.") from None
    finally:
        if collecting:
            gc.enable()
