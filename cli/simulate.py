"""`spallwatch simulate`: register a simulated fleet and stream its measurements."""

from typing import Any

import click

from spallwatch.cli.options import POSITIVE, with_settings
from spallwatch.settings import Settings


@click.command("simulate", context_settings={"show_default": True})
@click.option("--assets", "size", type=click.IntRange(1), default=12, help="How many.")
@click.option("--measurements", "length", type=click.IntRange(1), default=200, help="Per asset.")
@click.option("--failing", type=click.FloatRange(0, 1), default=0.25, help="Share of the assets.")
@click.option("--disturbances", is_flag=True, help="Add stops, speed changes and sensor faults.")
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option(
    "--interval", "interval_s", type=POSITIVE, default=600, metavar="SECONDS",
    help="Between an asset's measurements.",
)  # fmt: skip
@click.option("--rate", "rate_hz", type=POSITIVE, default=25_600, metavar="HZ")
@click.option("--samples", type=click.IntRange(1), default=8192, help="In each channel's window.")
@click.option("--channels", type=click.IntRange(1), default=1)
@click.option(
    "--speed", type=POSITIVE, metavar="TIMES",
    help="1 is real time, and 60 a minute each second.  [default: flat out]",
)  # fmt: skip
@click.option(
    "--names",
    metavar="TEXT",
    help="What the assets' names begin with.  [default: sim-, sim2-, ...]",
)
@with_settings
def command(settings: Settings, speed: float | None, names: str | None, **options: Any) -> None:
    """Stream a seeded fleet of simulated bearings, some of which wear out.

    The measurements' times end at the present.
    """
    from spallwatch.api.client import Client
    from spallwatch.simulator.fleet import Fleet
    from spallwatch.simulator.pacing import FLAT_OUT, paced

    speed = speed or FLAT_OUT
    fleet = Fleet(**options)
    with Client(settings) as client:
        fleet = fleet.beside(client.catalog.register(), names)
        client.register(fleet.facts)
        for asset in fleet.assets:
            if asset.fault:
                click.echo(f"{asset.name}: {asset.fault} fault from measurement {asset.onset + 1}")
        for record in paced(fleet.records(fleet.start(speed)), speed, client.flush):
            client.send_record(record)
    click.echo(f"Sent {fleet.size * fleet.length:,} measurements of {fleet.size:,} assets.")
