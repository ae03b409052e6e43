"""A replay's comparison with live, in words or as JSON."""

import json
from collections import Counter
from datetime import timedelta

from spallwatch.api.alerts import when
from spallwatch.api.words import plain
from spallwatch.replay.comparison import VERDICTS, Difference, compare
from spallwatch.replay.plan import Plan
from spallwatch.schemas.measurement import SECOND_US, iso
from spallwatch.schemas.records import Alert

_NAMED = 5  # assets in a note


class ReplayReport:
    def __init__(self, plan: Plan, alerts: list[Alert]) -> None:
        self._plan = plan
        spans = {a: (max(plan.request.start, c.first), c.last) for a, c in plan.courses.items()}
        self._differences = compare(plan.live_alerts(), alerts, spans)
        counted = Counter(difference.verdict for difference in self._differences)
        self._counts = {verdict: counted[verdict] for verdict in VERDICTS}
        self._lacking = sorted(a for a, course in plan.courses.items() if course.lacks_history)
        self._set_back = sorted(a for a, course in plan.courses.items() if course.set_back)
        self._swaps = sorted(plan.swaps, key=str)

    def json(self, kept_prefix: str | None) -> str:
        plan = self._plan
        alerts = [
            d._asdict()
            | {"live": d.live and iso(d.live), "replay": d.replay and iso(d.replay)}
            | {"verdict": d.verdict}
            for d in self._differences
        ]
        return json.dumps(
            {
                "assets": len(plan.courses),
                "measurements": plan.in_range,
                "warm_up": plan.warm_up,
                "counts": self._counts,
                "alerts": alerts,
                "models": [
                    dict(zip(("role", "live", "replay"), s, strict=True)) for s in self._swaps
                ],
                "lacking_history": self._lacking,
                "set_back": self._set_back,
                "passed_over": plan.passed_over,
                "prefix": kept_prefix,
            }
        )

    def text(self) -> str:
        plan, assets = self._plan, len(self._plan.courses)
        warm_up = f", after {plan.warm_up:,} earlier ones to warm up" * bool(plan.warm_up)
        lines = [
            f"Ran {plan.in_range:,} measurements of {assets:,} asset{'s' * (assets > 1)}{warm_up}."
        ]
        lines += [
            f"The {role} model was {replayed or 'none'} in place of {live or 'none'}."
            for role, live, replayed in self._swaps
        ] or ["The models were those that served live."]
        if plan.passed_over:
            why = next(iter(plan.passed_over.values()))
            lines.append(f"A model given did not serve {_some(sorted(plan.passed_over))}: {why}.")
        if self._lacking:
            lines.append(
                f"History is missing for {_some(self._lacking)}: samples that live had are no "
                "longer held. The replay learns a different baseline, so its alerts can differ "
                "for that reason alone."
            )
        if self._set_back:
            lines.append(
                f"A restore set {_some(self._set_back)} back: live may have forgotten some of "
                "these measurements, so alerts can differ for that reason alone."
            )
        lines += ["", *(_row(d) for d in self._differences if d.verdict != "same")]
        lines.append("Alerts: " + ", ".join(f"{n:,} {v}" for v, n in self._counts.items()) + ".")
        return "\n".join(map(plain, lines))


def _some(assets: list[str]) -> str:
    more = len(assets) - _NAMED
    return ", ".join(assets[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _row(difference: Difference) -> str:
    asset, kind, event, live, replay = difference
    text = f"{difference.verdict:8} {asset}: {kind} {event} at {when(replay or live or 0)}"
    if live is None or replay is None:
        return text
    shift = timedelta(seconds=round(abs(live - replay) / SECOND_US))
    return f"{text}, {shift} {'before' if replay < live else 'after'} live"
