"""What a replay of history will run: which assets, how far, with which facts and models."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, Literal

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from spallwatch.api.alerts import Selection, when
from spallwatch.archive import tables
from spallwatch.archive.files import FOR_EVER
from spallwatch.archive.history import History
from spallwatch.archive.replacements import standing
from spallwatch.errors import BadInput, Unavailable
from spallwatch.models.artefact import Artefact
from spallwatch.models.choice import choose_models
from spallwatch.models.limits import choose_profile, still_usable
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Alert, Build, CarriedFacts, Profile
from spallwatch.store.catalog import Catalog

_ROWS_AT_ONCE = 1000
_SENT: tuple[tables.Table, ...] = (tables.MEASUREMENTS, tables.READINGS)


class _Window(msgspec.Struct):
    """What planning needs of an archived measurement."""

    asset: str
    time: int
    number: int
    register: str  # This field and those after it decide the facts to replay with.
    facts: CarriedFacts
    models: dict[str, str]
    rate_hz: float
    samples: int
    profile: Profile = Profile()
    build: Build = Build()


def _same_entry(one: _Window, other: _Window) -> bool:
    limited_alike = (one.profile, one.build.rules) == (other.profile, other.build.rules)
    return one.register == other.register and limited_alike


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    selection: Selection
    start: int = 0
    end: int = FOR_EVER
    models: tuple[Artefact, ...] = ()  # serve before any other
    others: Literal["active", "then"] = "active"  # the models of the remaining roles
    register: Literal["then", "now"] = "then"


@dataclass
class Course:
    """One asset's part in a replay. It runs from the earliest measurement that is held."""

    begins: int
    first: int  # of the measurements whose alerts are compared
    in_range: int = 0  # measurements
    warm_up: int = 0
    last: int = 0
    number: int = 0  # of the last record
    # Each set of facts, with the time of the last measurement that it holds for.
    facts: deque[tuple[Facts, int]] = field(default_factory=deque)
    commands: deque[tables.ArchivedNotice] = field(default_factory=deque)
    lacks_history: bool = False
    set_back: bool = False  # by a restore, so live may have forgotten some of its records

    # Waveforms and readings are numbered as they arrived, which need not be as they were taken.
    unordered: bool = False
    absent: int = 0  # numbers below the highest that have not come

    def count(self, number: int) -> None:
        if self.unordered:
            self.absent += max(number - self.number, 0) - 1
            self.number = max(number, self.number)
            self.lacks_history, self.set_back = self.absent > 0, self.absent < 0
            return
        self.lacks_history |= number > self.number + 1
        self.set_back |= number <= self.number
        self.number = number


class Plan:
    def __init__(self, history: History, catalog: Catalog, request: ReplayRequest) -> None:
        self.history, self.catalog, self.request = history, catalog, request
        self.active = catalog.configuration().active if request.others == "active" else ()
        self.courses: dict[str, Course] = {}
        self.swaps: set[tuple[str, str | None, str | None]] = set()  # role, live, replayed
        self.passed_over: dict[str, str] = {}  # asset -> why a requested model does not serve it
        self._requested = {model.version: model for model in request.models}
        self._kind_limits = catalog.configuration().kind_limits
        self._served: set[str] = set()
        self._entries = functools.cache(self._read_entries)
        self._survey()
        self.in_range = sum(course.in_range for course in self.courses.values())
        self.warm_up = sum(course.warm_up for course in self.courses.values())

    def model(self, version: str) -> Artefact:
        return self._requested.get(version) or self.catalog.model(version)

    def pins(self) -> set[str]:
        return {pin for c in self.courses.values() for facts, _ in c.facts for pin in facts.pins}

    def live_alerts(self) -> list[Alert]:
        return tables.ALERTS.records(self.history.rows(tables.ALERTS, self.courses))

    def _rows(self, assets: set[str]) -> Iterator[_Window]:
        """Each asset's in the order of their times, and then of their numbers."""
        columns, history = _Window.__struct_fields__, self.history
        for start, end in self._days(0):
            both = [history.rows(one, assets, start, end, columns).select(columns) for one in _SENT]
            rows = pa.concat_tables(both, promote_options="permissive")
            rows = rows.filter(pc.field("number") > 0)  # Live did not judge the late ones.
            rows = rows.sort_by([(name, "ascending") for name in ("asset", "time", "number")])
            for first in range(0, len(rows), _ROWS_AT_ONCE):
                yield from tables.records_of(rows[first : first + _ROWS_AT_ONCE], _Window)

    def _days(self, start: int) -> list[tuple[int, int]]:
        """The stretches with waveforms or readings, up to the request's end."""
        spans = [
            span for one in _SENT for span in self.history.periods(one, start, self.request.end)
        ]
        edges = pairwise(sorted({edge for span in spans for edge in span}))
        return [(a, b) for a, b in edges if any(first <= a < end for first, end in spans)]

    def _judged(self) -> dict[str, int]:
        """The chosen assets, each with the time of its last measurement that live has judged."""
        request, chosen = self.request, set()
        judged: dict[str, int] = {}
        days = self._days(request.start)
        for table, (start, end) in product(_SENT, days):
            rows = self.history.rows(table, None, start, end, ["facts"])
            for row in rows.flatten().group_by(["asset", "facts.site"]).aggregate([]).to_pylist():
                if request.selection.covers(row["asset"], row["facts.site"]):
                    chosen.add(row["asset"])
        for start, end in days:
            rows = self.history.judged(chosen, start, end, ["state"])
            rows = rows.filter(pc.field("state") != tables.LATE)
            latest = rows.group_by("asset").aggregate([("time", "max")])
            times = latest["time_max"].cast(pa.int64()).to_pylist()
            judged.update(zip(latest["asset"].to_pylist(), times, strict=True))
        return judged

    def _survey(self) -> None:
        if not (judged := self._judged()):
            raise BadInput(self._none_held())
        notices: dict[str, deque[tables.ArchivedNotice]] = {asset: deque() for asset in judged}
        for notice in tables.NOTICES.records(self.history.rows(tables.NOTICES, judged)):
            notices[notice.asset].append(notice)
        self._swaps = {one.record.id for own in notices.values() for one in standing(own)}
        contexts: dict[str, tuple[Any, ...]] = {}
        thinned = self.history.thinned_days()
        for row in self._rows(set(judged)):
            asset, time = row.asset, row.time
            if time > judged[asset]:
                continue
            course = self.courses.get(asset) or self.courses.setdefault(asset, Course(time, time))
            while notices[asset] and (notices[asset][0].after or 0) < time:
                self._follow(course, notices[asset].popleft(), time)
            if row.number > course.number + 1 and course.last // tables.DAY_US in thinned:
                # One window a day would give other alerts than live, so the course begins anew.
                course = self.courses[asset] = Course(time, time)
                contexts.pop(asset, None)
            course.unordered |= not row.samples
            course.count(row.number)
            course.last = time
            context, known = msgspec.structs.astuple(row)[3:], contexts.get(asset)
            if not row.samples and known and _same_entry(row, _Window(asset, 0, 0, *known)):
                context = known  # Readings carry less of the entry than the waveform before did.
            if known != context:
                contexts[asset], facts = context, self._facts(row)
                if not course.facts or course.facts[-1][0] != facts:
                    course.facts.append((facts, time))
            course.facts[-1] = course.facts[-1][0], time
            course.in_range += time >= self.request.start
            course.warm_up += time < self.request.start
        if not self.courses:
            raise BadInput(self._none_held())
        for asset, course in self.courses.items():
            while notices[asset] and (notices[asset][0].after or 0) <= course.last:
                self._follow(course, notices[asset].popleft(), course.last)
        for version, model in self._requested.items():
            if version not in self._served:
                why = next(iter(self.passed_over.values()), "a later --model takes its role")
                raise BadInput(f"The {model.role} model {version} serves none of them: {why}.")

    def _follow(self, course: Course, notice: tables.ArchivedNotice, next_time: int) -> None:
        course.count(notice.number)
        if notice.action != "silence" and course.facts:  # It needs an earlier window.
            course.commands.append(notice)
        if notice.id in self._swaps and course.last < max(self.request.start, 1):
            # A new bearing does not depend on the earlier history.
            course.lacks_history = course.set_back = False
            course.absent = 0
            course.first = next_time

    def _facts(self, row: _Window) -> Facts:
        request, asset = self.request, row.asset
        if request.register == "now":
            facts = self.catalog.register().get(asset, Facts())
            profile, rules = choose_profile(facts, self._kind_limits)
        else:
            then = self._entries(row.register).get(asset, Facts())
            carried = msgspec.structs.asdict(row.facts) | msgspec.structs.asdict(row.build)
            facts = msgspec.convert(carried | {"pins": then.pins, "rules": None}, Facts)
            profile, rules = row.profile, carried["rules"]
        facts = facts.changed(limits=still_usable(profile.limits), rules=rules)
        pins = tuple(row.models.values()) if request.others == "then" else facts.pins
        facts = msgspec.structs.replace(facts, pins=(*pins, *self._requested))
        chosen = choose_models(facts, self.active, row.rate_hz, row.samples, self.model)
        self._served.update(chosen.values())
        for model in request.models:
            if row.samples and (why := model.unsuitable(facts.kind, row.rate_hz, row.samples)):
                self.passed_over[asset] = why
        for role in chosen | row.models:
            if chosen.get(role) != row.models.get(role):
                self.swaps.add((role, row.models.get(role), chosen.get(role)))
        return facts

    def _read_entries(self, version: str) -> dict[str, Facts]:
        """The register's entries with pins, which the archive does not keep."""
        try:
            register = self.catalog.register(version)
        except Unavailable:  # The archive has outlived its catalog.
            register = self.catalog.register()
        return {asset: facts for asset, facts in register.items() if facts.pins}

    def _none_held(self) -> str:
        none = "No measurement of those assets is held for that time, or only late ones."
        if not (days := self.history.periods(tables.MEASUREMENTS)):
            if self.history.periods(tables.READINGS):
                return none
            return f"{none} None is held at all."
        first, last = when(days[0][0])[:10], when(days[-1][0])[:10]
        return f"{none} Samples are held from {first} to {last}."
