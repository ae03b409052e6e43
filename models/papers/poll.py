"""A trained vote's decisions on an asset's latest windows, added up into one verdict."""

from collections import Counter

import msgspec

from spallwatch.models.diagnosis.spectra import MEMORY_WINDOWS
from spallwatch.models.diagnosis.verdict import unknown, verdict
from spallwatch.models.papers.vote import UNKNOWN, Decision
from spallwatch.schemas.codec import Record


class Poll(msgspec.Struct):
    version: str = ""  # of the vote that cast these
    ballots: list[tuple[str, str | None, float]] = []  # fault, severity and confidence

    def add(self, version: str, decision: Decision) -> Record:
        """The class of more than half of the windows, else unknown."""
        earlier = self.ballots[1 - MEMORY_WINDOWS :] if version == self.version else []
        self.version = version
        self.ballots = [*earlier, (decision.fault, decision.severity, decision.confidence)]
        windows = len(self.ballots)
        ((fault, count),) = Counter(ballot[0] for ballot in self.ballots).most_common(1)
        if fault == UNKNOWN or 2 * count <= windows:
            found = unknown("The trained vote agrees on no one class.")
        else:
            agreeing = [ballot for ballot in self.ballots if ballot[0] == fault]
            reason = f"The trained vote says {fault} on {count} of the last {windows} windows."
            found = verdict(fault, sum(ballot[2] for ballot in agreeing) / windows, reason)
            ((severity, _),) = Counter(ballot[1] for ballot in agreeing).most_common(1)
            found["severity"] = None if severity == UNKNOWN else severity
        votes = {"votes": decision.votes, "severity_votes": decision.severity_votes}
        return found | votes | {"method": "vote", "windows": windows}
