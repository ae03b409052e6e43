"""`spallwatch status`: what runs, how far behind it is, and how to mend what is wrong."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from spallwatch.cli.options import with_settings

if TYPE_CHECKING:
    from spallwatch.settings import Settings
    from spallwatch.stack.status import Status


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@with_settings
def command(settings: "Settings", as_json: bool) -> None:
    """Show servers, lag and active models, and how to mend what is wrong.

    Exits with status 1 if there is a problem.
    """
    import msgspec

    from spallwatch.stack.status import examine

    status = examine(settings)
    click.echo(msgspec.json.encode(status) if as_json else "\n".join(_lines(status)))
    click.get_current_context().exit(0 if status.well else 1)


def _lines(status: "Status") -> Iterator[str]:
    for name, server in (("Kafka", status.kafka), ("Redis", status.redis)):
        condition = f"up, {server.detail}" if server.up else click.style("down", fg="red")
        yield f"{name:8}{server.address}  {condition}" if server.address else f"{name:8}none"
    yield f"Prefix  {status.prefix}"
    if status.registered is not None:
        yield (
            f"Assets  {status.registered:,} registered, {status.reporting:,} with results; "
            f"open alerts: {status.open_cases:,}"
        )
    if status.agents:
        yield f"\n{'Agent':10}{'Lag, records':>12}{'Lag, s':>13}"
    for name, agent in status.agents.items():
        seconds = f"{agent.lag_seconds:,.1f}" if agent.running else "not running"
        yield f"{name:10}{agent.lag_records:>12,}{seconds:>13}"
    if status.models:
        yield f"\n{'Model':10}{'Version':16}Kind"
    for model in status.models:
        yield f"{model.role:10}{model.version:16}{model.kind or 'any'}"
    for title, colour, findings in (
        ("Note", "yellow", status.notes),
        ("Problem", "red", status.problems),
    ):
        for finding in findings:
            yield f"\n{click.style(title, fg=colour)}: {finding.what}\n  {finding.remedy}".rstrip()
    if status.well:
        yield click.style("\nAll is well.", fg="green")
