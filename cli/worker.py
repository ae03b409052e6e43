"""spallwatch worker"""

import logging
import os
import signal
import sys

import click

from spallwatch.cli.options import with_settings
from spallwatch.logs import start_logging
from spallwatch.schemas.stages import SOURCES
from spallwatch.settings import Settings


@click.command("worker")
@click.option(
    "--agents",
    metavar="NAMES",
    help="Some of denoise, features, health, diagnose, rul and alert, with commas. [default: all]",
)
@with_settings
def command(agents: str | None, settings: Settings) -> None:
    """Run agents. More workers share the partitions."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # until the agents take it over
    from spallwatch.agents.runtime.worker import run

    known = list(SOURCES)
    names = agents.replace(",", " ").split() if agents else known
    if not names or not set(names) <= set(known):
        raise click.BadParameter(f"choose from {', '.join(known)}", param_hint="--agents")
    start_logging()
    status = run(settings, names)
    logging.shutdown()
    os._exit(status)  # A consumer thread that waits for a lost broker must not hold up the exit.
