"""A trained vote's decisions on an asset's latest windows, added up into one verdict."""

from collections import Counter
from typing import Any

import msgspec

from spallwatch.models.diagnosis.verdict import unknown
from spallwatch.models.limits import Limits
from spallwatch.models.papers.vote import UNKNOWN, Decision
from spallwatch.schemas.records import Diagnosis


class Poll(msgspec.Struct):
    version: str = ""  # of the vote that cast these
    ballots: list[tuple[Any, Any, float]] = []  # fault, severity and confidence

    def add(self, version: str, decision: Decision, limits: Limits) -> Diagnosis:
        """The class of more than half of the windows, else unknown."""
        kept = round(limits.memory_windows) - 1
        earlier = self.ballots[-kept:] if version == self.version else []
        self.version = version
        self.ballots = [*earlier, (decision.fault, decision.severity, decision.confidence)]
        windows = len(self.ballots)
        ((fault, count),) = Counter(ballot[0] for ballot in self.ballots).most_common(1)
        if fault == UNKNOWN or 2 * count <= windows:
            found = unknown("The trained vote agrees on no one class.")
        else:
            agreeing = [ballot for ballot in self.ballots if ballot[0] == fault]
            reason = f"The trained vote says {fault} on {count} of the last {windows} windows."
            confidence = sum(ballot[2] for ballot in agreeing) / windows
            found = Diagnosis(fault=fault, confidence=confidence, reason=reason)
            ((severity, _),) = Counter(ballot[1] for ballot in agreeing).most_common(1)
            found.severity = None if severity == UNKNOWN else severity
        found.votes, found.severity_votes = decision.votes, decision.severity_votes
        found.method, found.windows = "vote", windows
        return found
