"""What an evaluation protocol is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spallwatch.errors import BadInput

Cell = str | int | float | None  # a float is shown to four significant digits, None as a dash


@dataclass(frozen=True)
class RunOptions:
    seed: int = 0
    seeds: int = 10  # how often a protocol with a random split is repeated
    progress: Callable[[str], None] = lambda step: None  # told each step as it begins


@dataclass(frozen=True)
class Text:
    text: str
    title: str = ""
    preformatted: bool = False  # keep the spacing, as a printed tree needs


@dataclass(frozen=True)
class ResultTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float | None]
    style: Literal["line", "dashed", "points", "bars"] = "line"


@dataclass(frozen=True)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series] = field(default_factory=list)
    log_y: bool = False
    note: str = ""


Exhibit = ResultTable | Plot | Text
# Raises `MissingData` if the folder lacks the recordings that it needs.
Protocol = Callable[[Path, RunOptions], list[Exhibit]]


class MissingData(BadInput):
    """The data folder lacks a protocol's recordings. A run of all protocols skips that one."""
