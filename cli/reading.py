"""The flags that say how to read recordings, and those that describe a machine."""

import functools
from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import Any

import click

from spallwatch.errors import BadInput

Command = Callable[..., Any]


def _number(flag: str, name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(flag, name, type=float, metavar=metavar, help=text)


_READING = {
    "rate_hz": _number("--rate", "rate_hz", "HZ", "Sample rate, if the file states none."),
    "unit": click.option(
        "--unit", metavar="U", help="g, mg, m/s2, mm/s2, V, mV or counts, if the file states none."
    ),
    "sensitivity": _number(
        "--sensitivity", "sensitivity", "N", "In mV/g for V and mV; in counts/g for counts."
    ),
    "rpm": _number("--rpm", "rpm", "N", "Shaft speed, if the file states none."),
    "columns": click.option(
        "--column",
        "columns",
        metavar="C",
        multiple=True,
        help="The signal: a name, a variable or a number from 1. Repeat it for more directions "
        "on one bearing, or say `all`.",
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    "window_s": _number(
        "--window",
        "window_s",
        "SECONDS",
        "Length of a measurement. [default: 1; in a folder, a file]",
    ),
    "interval_s": _number(
        "--interval", "interval_s", "SECONDS", "Between the files of a folder that has no dates."
    ),
    "start": click.option("--start", metavar="TIME", help="Of a recording that has no date."),
    "zone": click.option(
        "--zone",
        metavar="NAME",
        default="UTC",
        show_default=True,
        help="Of times that name none: Europe/Berlin, or `local`.",
    ),
    "asset": click.option("--asset", metavar="NAME", help="[default: the file's or folder's name]"),
}

# Each is a column of the asset sheet, and is read by its rules.
FACT_FLAGS = {
    "bearing": ("NAME", "A designation such as 6205, or ELEMENTS,DIAMETER,PITCH[,ANGLE]."),
    "orders": (
        "BPFO,BPFI,BSF,FTF",
        "Multiples of shaft speed. BSF is the ball's spin, not twice that.",
    ),
    "iso_class": ("CLASS", "Of ISO 20816-3: medium- or large-, then rigid or flexible."),
    "kind": ("KIND", "The kind of machine, which chooses the models."),
    "method": ("default|paper", "`paper` judges by the papers' own methods."),
}


def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from dateutil import tz

    if (zone := tz.tzlocal() if name == "local" else tz.gettz(name)) is None:
        raise BadInput(f"--zone: {name!r} is no time zone. Give one such as Europe/Berlin.")
    return zone


def with_reading(function: Command) -> Command:
    """Add the flags, and pass the command `reading`, a readers.ReadOptions, in their place."""

    @functools.wraps(function)
    def command(*args: Any, **options: Any) -> Any:
        from spallwatch.readers import ReadOptions, cells

        flags = {name: options.pop(name) for name in _READING}
        cells.ZONE.set(_zone(flags.pop("zone")))
        if flags["start"] is not None:
            try:
                flags["start"] = cells.instant(flags["start"])
            except ValueError as error:
                raise BadInput(f"--start: {error}") from None
        return function(*args, reading=ReadOptions(**flags), **options)

    decorated: Command = command
    for add in reversed(_READING.values()):
        decorated = add(decorated)
    return decorated


def text_flags(flags: dict[str, tuple[str, str]]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name, (metavar, text) in reversed(flags.items()):
            flag = "--" + name.removesuffix("_hz").removesuffix("_s").replace("_", "-")
            command = click.option(flag, name, metavar=metavar, help=text)(command)
        return command

    return decorate


def with_facts(function: Command) -> Command:
    """Add the flags, and pass the command `facts`. Below `with_reading`, they include --rpm."""

    @functools.wraps(function)
    def command(*args: Any, **options: Any) -> Any:
        from spallwatch.readers.tables.register import from_words
        from spallwatch.schemas.facts import Facts
        from spallwatch.settings import load_settings

        words = {name: text for name in FACT_FLAGS if (text := options.pop(name)) is not None}
        facts = Facts(rpm=options["reading"].rpm if "reading" in options else None)
        settings = options.get("settings") or (load_settings() if "bearing" in words else None)
        facts = from_words(facts, words, settings.bearings if settings else None)
        return function(*args, facts=facts, **options)

    return text_flags(FACT_FLAGS)(command)
