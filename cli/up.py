"""`spallwatch up`: the whole system on this machine, until it is stopped."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from spallwatch.cli.options import with_settings

if TYPE_CHECKING:
    from spallwatch.settings import Settings

PORT = click.IntRange(1, 65535)


@click.command("up")
@click.option("--servers-only", is_flag=True, help="Start Kafka and Redis, and nothing else.")
@click.option("--kafka-port", type=PORT, help="Preferred. [default: the last run's, or 9092]")
@click.option("--redis-port", type=PORT, help="Preferred. [default: the last run's, or 6379]")
@with_settings
def command(
    settings: "Settings", servers_only: bool, kafka_port: int | None, redis_port: int | None
) -> None:
    """Start Kafka, Redis, the workers, the archive and the dashboard.

    Needs neither Docker nor root. Servers named in the settings are used in place of its own.
    Whatever exits is started again. Ctrl-C stops everything, and the data stays in the home.
    """
    from spallwatch.stack.home import Home
    from spallwatch.stack.signals import interrupt_once
    from spallwatch.stack.system import Stack

    interrupt_once()
    with suppress(KeyboardInterrupt), Home(settings.home) as home:
        # Read again: the first reading may have taken addresses that a killed stack left behind.
        settings = with_settings(lambda settings, **_: settings)(
            **click.get_current_context().params
        )
        with Stack(home, settings, click.echo) as stack:
            stack.start_servers(kafka_port=kafka_port, redis_port=redis_port)
            click.echo(f"Kafka      {stack.settings.kafka}")
            click.echo(f"Data       {home.path}")
            click.echo("Ready. Ctrl-C stops everything.")
            stack.run_for_ever()
