"""Waveforms in columns of text: CSV and its kin, and workbooks."""

import functools
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from spallwatch.errors import BadInput
from spallwatch.readers import cells, labels, sheet
from spallwatch.readers.options import Options
from spallwatch.readers.sheet import Cells
from spallwatch.readers.source import Block, Channel, Source, counts_up
from spallwatch.schemas.limits import MIN_SAMPLES

BLOCK_LINES = 2**16
SAMPLE_ROWS = 48  # enough to tell what each column holds
RUN_ROWS = 8  # no block of settings has this many rows in a row that look like samples
REPORTED_CELLS = 1000
_CLOCK = re.compile(r"(.*?)[ T]?(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)(.*)")
_FAILED_NUMBER = re.compile(r"(?i)|-|nan|n/?a|null|none|[+-]?inf(inity)?|#.*|(.*[\s(~<>=])?-?\d.*")

Lines = Callable[[], Iterator[str]]


def open_text(path: Path, options: Options) -> Source:
    def lines() -> Iterator[str]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from file

    head = sheet.head(path)
    return _source("CSV", _Shape.of(head, _separator(head)), lines)


def open_workbook(path: Path, options: Options) -> Source:
    found = list(sheet.sheets(path, options.sheet))
    long = [one for one in found if len(one.rows) >= MIN_SAMPLES] or found[:1]
    if len(long) > 1:
        names = ", ".join(repr(one.name) for one in long)
        raise BadInput(f"several sheets could hold the signal: {names}. Choose one with --sheet")
    rows = long[0].rows if long else []
    lines = [""] * (rows[-1][0] if rows else 0)
    for number, row in rows:
        lines[number - 1] = "\t".join(row)
    return _source("xlsx", _Shape.of(lines[: sheet.HEAD_LINES], "\t"), lambda: iter(lines))


def _separator(head: list[str]) -> str | None:
    separator = sheet.find_separator(head)
    last = [line.strip() for line in head[-SAMPLE_ROWS:] if line.strip()]
    spaced = [line.split() for line in last if "\t" not in line]
    if 2 * sum(len(row) > 1 and None not in map(cells.decimal, row) for row in spaced) > len(last):
        trailing_commas = any(", " in line for line in last)
        return separator if trailing_commas else None
    pairs = [line for line in last if re.fullmatch(r"-?\d+,\d+([eE][-+]?\d+)?", line)]
    if 2 * len(pairs) > len(last):
        # One column with decimal commas, or two of whole numbers?
        first = next(i for i, line in enumerate(head) if re.match(r"\s*-?\d", line) or line in last)
        one_heading = first > 0 and "," not in head[first - 1]
        if one_heading or any(re.match(r"-0,|.*,0\d", line) for line in pairs):
            return ";"
    return separator


def _kind(cell: str) -> str:
    if cells.decimal(cell) is not None:
        return "number"
    return "time" if ":" in cell and _CLOCK.fullmatch(cell) else "text" if cell else ""


@dataclass
class _Shape:
    """Where the samples start and what stands above them."""

    separator: str | None
    skip: int  # lines above the first sample
    kinds: dict[int, str]  # of the columns that hold numbers or times
    labels: dict[int, str]
    preamble: list[str]
    sample: list[Cells]

    @classmethod
    def of(cls, head: list[str], separator: str | None) -> "_Shape":
        def rows(numbers: Sequence[int]) -> Iterator[tuple[int, Cells]]:
            for n in numbers:
                yield from sheet.filled([(n, sheet.split(head[n], separator))])

        last = [row for _, row in islice(rows(range(len(head))[::-1]), SAMPLE_ROWS)][::-1]
        if not last:
            raise BadInput("the file is empty")
        [(pattern, _)] = Counter(tuple(map(_kind, row)) for row in last).most_common(1)
        kinds = {i: kind for i, kind in enumerate(pattern) if kind in ("number", "time")}
        if not kinds:
            raise BadInput(f"no column holds plain numbers: a row reads {_show(last[-1])}")

        def fits(row: Cells) -> bool:
            return all(i < len(row) and _kind(row[i]) == kind for i, kind in kinds.items())

        above: list[tuple[int, Cells]] = []
        run: list[tuple[int, Cells]] = []
        for numbered in rows(range(len(head))):
            run.append(numbered)
            if not fits(numbered[1]):
                above, run = above + run, []
            elif len(run) == RUN_ROWS:
                break
        # Rows with a spoilt cell, and the good ones before them, are samples too.
        while above and (not run or _spoilt(above[-1][1], kinds)):
            run.insert(0, above.pop())
        header = _header(above, head, kinds, separator)
        sample = [row for row in last if fits(row)]
        _check_numbers(sample, kinds)
        if header and separator == "," and len(header) < max(kinds) + 1 and len(header) > 1:
            raise BadInput(
                f"the header has {len(header)} cells but the rows have {max(kinds) + 1}, as in "
                f"{_show(sample[0])}. With decimal commas, separate the columns by semicolons"
            )
        names = dict(enumerate(header)) if len(header) > max(kinds) else {}
        return cls(separator, run[0][0], kinds, names, [head[n] for n, _ in above], sample)


def _show(row: Cells) -> str:
    return repr(" | ".join(row)[:80])


def _spoilt(row: Cells, kinds: dict[int, str]) -> bool:
    if len(row) <= max(kinds) or row[0].startswith("#") and not row[0].isupper():
        return False
    values = [row[i] for i in kinds]
    some_number = len(values) == 1 or any(_kind(value) in ("number", "time") for value in values)
    alone = len(values) == 1 and re.match(r"[^\W\d].*\d", values[0])  # "Channel 1"
    return some_number and not alone and all(map(_FAILED_NUMBER.fullmatch, values))


def _header(
    above: list[tuple[int, Cells]], head: list[str], kinds: dict[int, str], separator: str | None
) -> Cells:
    """The column labels, each with the unit from a row of units below it, if there is one."""

    def labels_in(line: str) -> Cells:
        line = line.lstrip("#% ")  # as NumPy and MATLAB write a header
        if separator is None:
            return re.findall(r"\S+(?:\s+[(\[][^)\]]*[)\]])?", line)
        return sheet.split(line, separator)

    rows = [labels_in(head[n]) for n, _ in above[-2:]]
    if not rows or any(labels.pairs(cell for cell in rows[-1][:1] if re.search("[=:]", cell))):
        return []
    if any(_kind(cell) in ("number", "time") for cell in rows[-1]):
        return []
    units = [cell for cell in rows[-1] if cell]
    if len(rows) == 2 and len(rows[0]) > max(kinds) and 2 * sum(map(labels.is_unit, units)) >= len(units):
        padded = rows[1] + [""] * len(rows[0])
        return [
            f"{name} ({unit.strip('()[]')})" if labels.is_unit(unit) else name
            for name, unit in zip(rows[0], padded, strict=False)
        ]
    return rows[-1]


def _check_numbers(sample: list[Cells], kinds: dict[int, str]) -> None:
    """Refuse numbers in which a comma might group thousands."""
    numbers = [row[i] for row in sample for i, kind in kinds.items() if kind == "number"]
    commas = [cell for cell in numbers if "," in cell]
    if commas and (any("." in cell for cell in numbers) or all(map(cells.either_way, commas))):
        raise BadInput(
            f"{commas[0]!r} could hold a decimal comma or a thousands separator. "
            "Save the numbers with a decimal point and no grouping"
        )


def _source(layout: str, shape: _Shape, lines: Lines) -> Source:
    channels = []
    for i, kind in shape.kinds.items():
        name, unit = labels.split_label(shape.labels.get(i) or str(i + 1))
        channel = Channel(name, i + 1, unit)
        if kind == "time":
            channel.is_time, channel.unit = True, "s"
        elif i not in shape.labels and len(shape.kinds) > 1:
            channel.is_time = counts_up([cells.decimal(row[i]) or 0 for row in shape.sample])
        channels.append(channel)

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        columns = [channel.number - 1 for channel in chosen]
        rest, line, count = islice(lines(), shape.skip, None), shape.skip + 1, 0
        while batch := list(islice(rest, BLOCK_LINES)):
            try:
                block = _parse(batch, columns, shape)
            except ValueError:
                block = _parse_slowly(batch, columns, shape, source.bad_cells, line, count)
            line, count = line + len(batch), count + block.shape[1]
            yield block

    source = Source(layout, channels, blocks, labels.stated(labels.pairs(shape.preamble)))
    return source


def _parse(batch: list[str], columns: list[int], shape: _Shape) -> Block:
    if shape.separator != "," and any("," in cell for cell in shape.sample[0] + shape.sample[-1]):
        batch = [line.replace(",", ".") for line in batch]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # for a batch of empty lines
        return np.loadtxt(
            batch,
            delimiter=shape.separator,
            usecols=columns,
            converters={i: _seconds for i in columns if shape.kinds[i] == "time"},
            comments=None,
            quotechar='"',
            ndmin=2,
        ).T


def _parse_slowly(
    batch: list[str], columns: list[int], shape: _Shape, bad: dict[int, str], first: int, count: int
) -> Block:
    """Pass over empty rows and remarks, and put NaN for each cell that is no number."""
    parsers = [(i, _seconds if shape.kinds[i] == "time" else _value) for i in columns]
    rows = []
    for line, row in sheet.filled(enumerate((sheet.split(x, shape.separator) for x in batch), first)):
        texts = [row[i] if i < len(row) else "" for i in columns]
        try:
            rows.append([parse(text) for (_, parse), text in zip(parsers, texts, strict=True)])
        except ValueError:
            remark = row[0].startswith("#") and not row[0].isupper()  # but #N/A is a lost value
            if remark or not any(cell and _FAILED_NUMBER.fullmatch(cell) for cell in row):
                continue
            if len(bad) < REPORTED_CELLS:
                text = next((x for x in texts if _kind(x) in ("", "text")), texts[0])
                bad[count + len(rows)] = f"line {line} has {text[:40]!r} in place of a number"
            rows.append([math.nan] * len(columns))
    return np.array(rows, np.float64).reshape(-1, len(columns)).T


def _value(text: str) -> float:
    value = cells.decimal(text)
    return float(text) if value is None else value


def _seconds(text: str) -> float:
    if not (clock := _CLOCK.fullmatch(text.strip())):
        raise ValueError(text)
    return _minute(clock[1], clock[2], clock[3], clock[5]) + float(clock[4].replace(",", "."))


@functools.lru_cache(maxsize=16)
def _minute(date: str, hour: str, minute: str, rest: str) -> float:
    if date:
        # A date that is unclear leaves the recording undated; its clock still gives the rate.
        with suppress(ValueError):
            return cells.instant(f"{date} {hour:0>2}:{minute}:00{rest}") / 1e6
    return int(hour) * 3600 + int(minute) * 60
