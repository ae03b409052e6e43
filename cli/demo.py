"""`spallwatch demo`: a simulated fleet through the real stack, with nothing to set up."""

from typing import TYPE_CHECKING

import click

from spallwatch.errors import Unavailable

if TYPE_CHECKING:
    from spallwatch.simulator.fleet import Fleet
    from spallwatch.stack.system import Stack

LIVE_RUN_S = 40  # long enough to watch a bearing wear, and its first alert comes half way


@click.command("demo")
@click.option("--headless", is_flag=True, help="Run flat out, print the results and exit.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the simulated fleet.")
def command(headless: bool, seed: int) -> None:
    """Run a simulated fleet through Kafka, Redis and the six agents.

    The first run installs the servers. The demo keeps apart from your own data, and removes
    its own when it ends.
    """
    from spallwatch.stack.signals import interrupt_once

    interrupt_once()
    click.echo("Starting Kafka, Redis and the agents.", err=True)

    from rich.console import Console

    from spallwatch.simulator.fleet import Fleet
    from spallwatch.stack.demo import throwaway_stack

    say = Console(stderr=True, markup=False, highlight=False, soft_wrap=True).print
    try:
        with throwaway_stack(say) as stack:
            stack.start_services(workers_only=headless)
            if headless:
                _headless(stack, Fleet(size=6, failing=0.5, seed=seed))
            else:
                _live(stack, Fleet(size=10, failing=0.3, seed=seed))
    except KeyboardInterrupt:
        if headless:  # It did not finish, whereas the live demo ends in no other way.
            raise


def _headless(stack: "Stack", fleet: "Fleet") -> None:
    from spallwatch.cli.demo_view import alert_line
    from spallwatch.simulator.pacing import FLAT_OUT
    from spallwatch.stack.demo import count_records, playing, wrong_counts

    with playing(stack, fleet, FLAT_OUT) as frames:
        for alert in (alert for frame in frames for alert in frame.alerts):
            click.echo(alert_line(alert).plain)
    counts = count_records(stack.settings)
    click.echo()
    for topic, count in counts.items():
        click.echo(f"{stack.settings.topic(topic):26}{count:6}")
    if wrong := wrong_counts(counts, fleet.size * fleet.length):
        raise Unavailable(f"The counts are wrong: {'; '.join(wrong)}.")


def _live(stack: "Stack", fleet: "Fleet") -> None:
    import shlex

    from rich.console import Console
    from rich.live import Live

    from spallwatch.cli.demo_view import alert_line, fleet_table
    from spallwatch.stack.demo import playing

    flags = ["--home", str(stack.home.path)]
    if stack.settings.prefix != "spallwatch":
        flags += ["--prefix", stack.settings.prefix]
    with playing(stack, fleet, fleet.length * fleet.interval_s / LIVE_RUN_S) as frames:
        click.echo(f"Dashboard       {stack.wait_for_dashboard()}")
        click.echo(f"Other commands  spallwatch status {shlex.join(flags)}\n")
        with Live(console=Console(), auto_refresh=False) as live:
            for frame in frames:
                for alert in frame.alerts:
                    live.console.print(alert_line(alert))
                live.update(fleet_table(fleet, frame.rows), refresh=True)
    click.echo("\nThe simulation is over, and the dashboard stays up. Ctrl-C stops everything.")
    stack.run_for_ever()
