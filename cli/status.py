"""`spallwatch status`: what runs, how far behind it is, and how to mend what is wrong."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click
import msgspec

from spallwatch.api.words import plain
from spallwatch.cli.options import with_settings
from spallwatch.settings import Settings

if TYPE_CHECKING:
    from spallwatch.stack.status import Status


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--seen", is_flag=True, help="Show the losses one last time, and clear them.")
@click.option(
    "--forget",
    type=click.Choice(["archive", "notify"]),
    help="Stop expecting a service that was removed for good.",
)
@with_settings
def command(settings: Settings, as_json: bool, seen: bool, forget: str | None) -> None:
    """Show servers, lag and active models, and how to mend what is wrong.

    Exits with status 1 if there is a problem.
    """
    from spallwatch.stack.status import examine
    from spallwatch.store.incidents import Incidents
    from spallwatch.store.outputs import Outputs

    if forget:
        Outputs(settings).forget(forget)
    status = examine(settings)
    click.echo(msgspec.json.encode(status) if as_json else "\n".join(_lines(status)))
    left = len(status.problems)
    if seen and status.incidents:
        count = Incidents(settings).mark_seen({one.id: one.last for one in status.incidents})
        click.echo(f"\nMarked as seen: {count}.", err=True)
        left -= count
    click.get_current_context().exit(1 if left else 0)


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
    readers = status.agents | status.outputs
    width = max(map(len, readers), default=0) + 2
    if readers:
        yield f"\n{'Agent':{width}}{'Lag, records':>12}{'Lag, s':>13}"
    for name, agent in readers.items():
        seconds = f"{agent.lag_seconds:,.1f}" if agent.running else "not running"
        yield f"{name:{width}}{agent.lag_records:>12,}{seconds:>13}"
    if status.models:
        yield f"\n{'Model':10}{'Version':16}Kind"
    for model in status.models:
        yield f"{model.role:10}{model.version:16}{model.kind or 'any'}"
    for title, colour, problems in (
        ("Note", "yellow", status.notes),
        ("Problem", "red", status.problems),
    ):
        for problem in problems:
            what = f"{click.style(title, fg=colour)}: {plain(problem.what)}"
            yield f"\n{what}\n  {problem.remedy}".rstrip()
    if status.well:
        yield click.style("\nAll is well.", fg="green")
