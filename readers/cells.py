"""What people type into a cell: names, numbers and dates. Ambiguous spellings are refused."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable
from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo

from spallwatch.schemas.measurement import to_us

ZONE: ContextVar[tzinfo] = ContextVar("zone", default=UTC)  # of times that name none
_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_FRACTION = re.compile(r"\d([.,])(\d\d?|\d{4,})$")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def tidy(text: str) -> str:
    """The text with one spelling of each accent, single spaces and no control characters."""
    spaced = re.sub(r"[\s\x00-\x1f\x7f\ufeff\u200b]+", " ", text)
    return unicodedata.normalize("NFC", spaced).strip()


def plain(text: str) -> str:
    """Full-width forms, superscripts and the typographic minus replaced by ASCII."""
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", plain(text).casefold())


@functools.lru_cache(maxsize=4096)  # a folder repeats its names in every file
def key(text: str) -> str:
    """A name without case or separators, so that `ISO class` and `iso_class` are equal."""
    return "".join(words(text))


def decimal(text: str) -> float | None:
    """A number with a decimal point or comma and no grouping, as instruments write; or None."""
    text = text.strip() if text.isascii() else plain(text)
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def is_ambiguous(text: str) -> bool:
    """Whether, as in 1,234, the mark could be a decimal one or could group thousands."""
    return bool(_AMBIGUOUS.fullmatch(text))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read only one way."""
    return {
        mark[1] for text in texts if (mark := _FRACTION.search(text)) and not is_ambiguous(text)
    }


def number(text: str, mark: str | None = None, least: float = 0) -> float:
    """A typed number, whose thousands may be grouped.

    1,234 is ambiguous unless the decimal `mark` is known or 1.234 is below `least`.
    """
    text = plain(text)
    if is_ambiguous(text):
        whole = int(re.sub("[.,]", "", text))
        if 0 < whole / 1000 < least or (mark and mark not in text):
            return float(whole)
        if not mark:
            raise ValueError(
                f"{text!r} could be {whole} or {whole / 1000:g}: "
                "write it without a thousands separator, or with one more decimal"
            )
    value = decimal(text)
    if value is None and (grouped := _GROUPED.fullmatch(text)):
        value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    if value is None or not math.isfinite(value):
        raise ValueError(f"{text!r} is not a number")
    return value


def microseconds(moment: datetime) -> int:
    """Microseconds since 1970."""
    return to_us(moment if moment.tzinfo else moment.replace(tzinfo=ZONE.get()))


def instant(text: str) -> int:
    """A date, with or without a time, in microseconds since 1970."""
    text = plain(text)
    advice = "write it as 2024-01-31 14:30:00"
    if decimal(text) is not None:
        raise ValueError(f"{text!r} is a number, not a date: {advice}")
    try:
        return microseconds(datetime.fromisoformat(text))
    except ValueError:
        from dateutil import parser

    if re.match(r"\d{4}\D", text):
        orders = (False, False)
    else:  # Dates with dots put the day first.
        orders = (True, True) if re.match(r"\d\d?\.\d\d?\.", text) else (True, False)
    try:
        # Two defaults, so that a missing year, month or day shows as a disagreement.
        one, other = (
            microseconds(
                parser.parse(text, default=datetime(2000 + n, n, n), dayfirst=first, tzinfos=_zone)
            )
            for n, first in enumerate(orders, 1)
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a date: {advice}") from None
    if one != other:
        raise ValueError(f"{text!r} does not make its day, month and year clear: {advice}")
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # An abbreviation such as CST can mean several zones.
        raise ValueError(name)
    return offset
