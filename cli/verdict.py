"""Results for people: a few plain sentences, or a row for each measurement."""

import sys
import textwrap
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from spallwatch.agents.chain import Outcome
from spallwatch.api import analysis, words
from spallwatch.api.analysis import Result
from spallwatch.cli.tables import progress_bar
from spallwatch.dsp.statistics import NAMES
from spallwatch.readers import Recording
from spallwatch.readers.tables.export import Write
from spallwatch.schemas.records import Alert, Prognosis

if TYPE_CHECKING:
    from spallwatch.dashboard.report import Report

LISTED_ALERTS = 6
WIDTH = 100
COLUMNS: dict[str, type] = {
    "asset": str,
    "time": datetime,
    **dict.fromkeys(("state", "reason", "alerts", "fault", "severity"), str),
    **dict.fromkeys(("confidence", "rul_s", "rul_low_s", "rul_high_s"), float),
    **dict.fromkeys(("rul_basis", "iso_zone"), str),
    **dict.fromkeys(("velocity_mm_s", "level_db", "rpm", *NAMES), float),
}


def tell(
    recording: Recording,
    outcomes: Iterator[Outcome],
    as_json: bool,
    write: Write | None,
    *,
    with_page: bool,
) -> "Report | None":
    """Print a recording's results, `write` their rows, and gather its part of the HTML page."""
    summary, page = Verdict(recording), None
    if with_page:
        from spallwatch.dashboard.report import Report

        page = Report(source=str(recording.path), dated=recording.dated, timed=recording.timed)
    count = recording.count
    hidden = (as_json and sys.stdout.isatty()) or (count or 50) < 50
    with progress_bar(count, hidden=hidden, iterable=outcomes, label=recording.asset) as bar:
        for outcome in bar:
            result = analysis.result(outcome)
            summary.add(result, outcome.rul, outcome.alerts)
            if as_json:
                click.echo(result.json())
            if write:
                write(row(result, outcome.alerts))
            if page:
                page.feed(outcome)
    if not as_json:
        click.echo(summary.text())
    elif recording.skipped:
        click.echo(f"{recording.path}: {recording.skipped:,} skipped", err=True)
    if page and recording.skipped:
        page.notes.append(f"Windows or files that could not be used: {recording.skipped:,}.")
    return page


def row(result: Result, changes: list[Alert]) -> list[Any]:
    """The cells under COLUMNS."""
    diagnosis, rul = result.diagnosis, result.rul
    alerts = "; ".join(map(words.change, changes))
    return [
        *(result.asset, result.time, result.state, result.reason, alerts or None),
        *((diagnosis.fault, diagnosis.severity, diagnosis.confidence) if diagnosis else [None] * 3),
        *((rul.seconds, rul.low, rul.high, rul.basis) if rul else [None] * 4),
        *(result.iso_zone, result.velocity_mm_s, result.level_db, result.rpm),
        *(result.features[name] for name in NAMES),
    ]


class Verdict:
    """What a recording comes to, gathered as its results go by."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._count = self._alert_count = 0
        self._alerts: deque[str] = deque(maxlen=LISTED_ALERTS)

    def add(self, result: Result, prognosis: Prognosis, alerts: list[Alert]) -> None:
        self._count += 1
        if self._count == 1:
            self._began = result.time
        self._last, self._prognosis = result, prognosis
        for alert in alerts:
            self._alert_count += 1
            self._alerts.append(f"{self._when()}: {words.change(alert)}")

    def _when(self) -> str:
        if self._recording.dated:
            return f"{self._last.time:%Y-%m-%d %H:%M:%S} UTC"
        elapsed = words.duration((self._last.time - self._began).total_seconds())
        return f"measurement {self._count:,}" + f", after {elapsed}" * (
            self._recording.timed and self._count > 1
        )

    def text(self) -> str:
        last, recording = self._last, self._recording
        diagnosis, rul = last.diagnosis, last.rul
        level = f"{last.features['std']:.3g} g RMS"  # `std` leaves out gravity and sensor bias.
        if last.velocity_mm_s is not None:
            level += f", {last.velocity_mm_s:.3g} mm/s RMS"
        no_diagnosis = words.sentence(last.no_diagnosis or "")
        earlier = self._alert_count - len(self._alerts)
        lines = {
            "State": [f"{words.STATES[last.state]}. {words.reason(last.reason)}"],
            "Fault": [
                f"{words.fault(diagnosis)}. {diagnosis.reason}"
                if diagnosis
                else f"Not diagnosed. {no_diagnosis}{self._missing_flags()}"
            ],
            "Machine": [words.finding(one) for one in last.findings if one.fault != "bearing"],
            "Life left": [
                words.remaining(rul) if rul else f"No estimate. {words.sentence(last.no_rul or '')}"
            ],
            "Vibration": [level + (f", ISO zone {last.iso_zone}" if last.iso_zone else "")],
            "Alerts": [f"{earlier:,} earlier, then"] * bool(earlier) + list(self._alerts),
            "Next": words.next_steps(self._prognosis),
            "Read": [
                f"{self._count:,} measurement{'s' * (self._count > 1)} of "
                f"{last.samples / last.rate_hz:.3g} s at {last.rate_hz:g} Hz, in {recording.unit}, "
                f"from {recording.layout} column {', '.join(recording.channels)}"
                + (f", at {last.rpm:.0f} rpm" if last.rpm is not None else "")
                + (f"; {recording.skipped:,} skipped" if recording.skipped else "")
            ],
        }
        return "\n".join(
            [f"{last.asset}: {words.headline(last.state, diagnosis)}", *_labelled(lines)]
        )

    def _missing_flags(self) -> str:
        facts = self._prognosis.head.facts
        if facts.method == "paper":
            return " Give --kind or --model."
        missing = ["--rpm"] * (self._last.rpm is None)
        missing += ["--bearing (or --orders)"] * (facts.orders is None)
        return f" Give {' and '.join(missing)}." if missing else ""


def _labelled(lines: dict[str, list[str]]) -> Iterator[str]:
    for label, texts in lines.items():
        for i, text in enumerate(texts):
            first = f"  {'' if i else label:<11}"
            yield textwrap.fill(
                text, WIDTH, initial_indent=first, subsequent_indent=" " * len(first)
            )
