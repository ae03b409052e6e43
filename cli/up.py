"""`spallwatch up`: the whole system on this machine, until it is stopped."""

from contextlib import suppress

import click

from spallwatch.cli.options import SETTINGS_FLAGS, with_settings
from spallwatch.settings import Settings, load_settings
from spallwatch.stack.signals import interrupt_once

PORT = click.IntRange(1, 65535)


@click.command("up")
@click.option("--workers", type=click.IntRange(1, 64), default=1, help="Processes. [default: 1]")
@click.option("--servers-only", is_flag=True, help="Start Kafka and Redis, and nothing else.")
@click.option("--port", type=PORT, help="The dashboard's, if it is free. [default: 8470]")
@click.option("--kafka-port", type=PORT, help="Likewise. [default: the last run's, or 9092]")
@click.option("--redis-port", type=PORT, help="Likewise. [default: the last run's, or 6379]")
@with_settings
def command(
    settings: Settings,
    workers: int,
    servers_only: bool,
    port: int | None,
    kafka_port: int | None,
    redis_port: int | None,
) -> None:
    """Start Kafka, Redis, the workers, the archive and the dashboard.

    Needs neither Docker nor root. Servers named in the settings are used in place of its own.
    Whatever exits is started again. Ctrl-C stops everything, and the data stays in the home.
    """
    from spallwatch.stack.home import Home

    interrupt_once()
    with suppress(KeyboardInterrupt), Home(settings.home) as home:
        from spallwatch.stack.system import Stack
        from spallwatch.store import redis

        # Read them again: the first reading may hold the addresses that a killed stack left.
        given = click.get_current_context().params
        settings = load_settings(dashboard_port=port, **{n: given[n] for n in SETTINGS_FLAGS})
        with Stack(home, settings, click.echo) as stack:
            click.echo(f"Data       {home.path}\nLogs       {home.logs}")
            stack.start_servers(kafka_port=kafka_port, redis_port=redis_port)
            click.echo(f"Kafka      {stack.settings.kafka}")
            click.echo(f"Redis      {redis.address(stack.settings)}")
            if not servers_only:
                stack.start_services(workers=workers)
                click.echo(f"Dashboard  {stack.wait_for_dashboard()}")
            click.echo("Ready. Ctrl-C stops everything.")
            stack.run_for_ever()
