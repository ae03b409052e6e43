"""Choosing alerts, and writing them as a line of text or JSON."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from spallwatch.api.words import SHORT_ID, change, plain
from spallwatch.schemas import codec
from spallwatch.schemas.measurement import iso, to_datetime
from spallwatch.schemas.records import Alert, OpenCase
from spallwatch.schemas.vocabulary import LEVELS, Level


@dataclass(frozen=True)
class Selection:
    """Any of these sites and any of these assets, at this level or worse. `*` is a wildcard."""

    sites: tuple[str, ...] = ()
    assets: tuple[str, ...] = ()
    level: Level = "warning"

    def names(self, asset: str) -> bool:
        return _matches(asset, self.assets)

    def covers(self, asset: str, site: str | None) -> bool:
        sites = tuple(name.casefold() for name in self.sites)
        return self.names(asset) and _matches((site or "").casefold(), sites)

    def __contains__(self, alert: Alert | OpenCase) -> bool:
        severe = LEVELS.index(alert.level) >= LEVELS.index(self.level)
        return severe and self.covers(alert.asset, alert.facts.site)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    # Brackets and question marks are ordinary characters in a name.
    escaped = (pattern.replace("[", "[[]").replace("?", "[?]") for pattern in patterns)
    return not patterns or any(fnmatchcase(name, pattern) for pattern in escaped)


def alerts_among(subscription: Iterable[dict[str, Any]]) -> Iterator[Alert]:
    return (msgspec.convert(found, Alert) for found in subscription if found["type"] == "Alert")


def is_muted(alert: Alert) -> bool:
    return (alert.muted_until or 0) > alert.time


def when(time_us: int) -> str:
    return f"{to_datetime(time_us):%Y-%m-%d %H:%M:%S}Z"


def to_json(record: Alert | OpenCase) -> str:
    """An alert or a case on one line of ASCII, with its times in ISO 8601."""
    shown = codec.as_builtins(record)
    shown.pop("type", None)
    for name in ("time", "opened", "muted_until"):
        if shown.get(name) is not None:
            shown[name] = iso(shown[name])
    return json.dumps(shown, separators=(",", ":"))


def headline(alert: Alert) -> str:
    by = f" by {alert.user}" if alert.user else ""
    return plain(f"{alert.asset}: {change(alert)}{by}")


def line(alert: Alert) -> str:
    case = plain(alert.case[:SHORT_ID])
    return f"{when(alert.time)}  {case}  {headline(alert)}. {plain(alert.reason)}"
