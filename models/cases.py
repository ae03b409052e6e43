"""Alerts as cases: at most one is open per asset and kind."""

from typing import Literal

import msgspec

from spallwatch.schemas.measurement import SECOND_US

Level = Literal["warning", "danger"]
# Time for a repair to show. A condition that outlasts it was not mended, and is raised anew.
RESOLVED_QUIET_US = 86_400 * SECOND_US


class Case(msgspec.Struct):
    id: str
    kind: str
    level: Level  # the worst so far
    opened: int
    reason: str
    acknowledged: bool = False
    user: str | None = None  # who acknowledged or muted it
    muted_until: int | None = None


Change = tuple[str, Case]
"""An event, and a copy of the case as the event left it."""


class Cases(msgspec.Struct):
    open: dict[str, Case] = {}
    # Per kind: the level that an operator resolved, and until when it is not raised again.
    quiet: dict[str, tuple[Level, int]] = {}

    def report(self, kind: str, level: Level, reason: str, time: int, new_id: str) -> list[Change]:
        """The condition is present: raise or escalate its case."""
        if (case := self.open.get(kind)) is None:
            resolved, until = self.quiet.get(kind, ("warning", 0))
            if time < until and (level == "warning" or resolved == "danger"):
                return []
            self.quiet.pop(kind, None)
            self.open[kind] = case = Case(new_id, kind, level, time, reason)
            return [_change("raised", case)]
        case.reason = reason
        if (case.level, level) == ("warning", "danger"):
            # Whoever silenced a warning has not seen the danger.
            case.level, case.acknowledged, case.muted_until, case.user = level, False, None, None
            return [_change("escalated", case)]
        return []

    def close(self, kind: str, reason: str, event: str = "cleared") -> list[Change]:
        """The condition is gone."""
        self.quiet.pop(kind, None)
        if (case := self.open.pop(kind, None)) is None:
            return []
        return [_change(event, case, reason)]

    def expire(self, time: int) -> list[Change]:
        """End the mutes that have run out."""
        ended = [c for c in self.open.values() if c.muted_until and c.muted_until <= time]
        for case in ended:
            case.muted_until = None
        return [_change("unmuted", case) for case in ended]

    def find(self, name: str | None) -> Case | None:
        """The open case with that id, or of that kind."""
        return next((case for case in self.open.values() if name in (case.id, case.kind)), None)

    def acknowledge(self, case: Case, user: str | None) -> list[Change]:
        case.acknowledged, case.user = True, user
        return [_change("acknowledged", case)]

    def mute(self, case: Case, until: int, user: str | None) -> list[Change]:
        case.muted_until, case.user = until, user
        return [_change("muted", case)]

    def resolve(self, case: Case, cause: str, time: int) -> list[Change]:
        changes = self.close(case.kind, cause, "resolved")
        self.quiet[case.kind] = case.level, time + RESOLVED_QUIET_US
        return changes


def _change(event: str, case: Case, reason: str | None = None) -> Change:
    return event, msgspec.structs.replace(case, reason=reason or case.reason)
