"""`spallwatch dashboard`"""

import click

from spallwatch.cli.options import with_settings
from spallwatch.cli.service import service
from spallwatch.settings import Settings


@click.command()
@click.option("--host", help="Any but loopback needs a token. [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8470, or else a free one]")
@with_settings
def command(settings: Settings, host: str | None, port: int | None) -> None:
    """Serve the fleet's pages and JSON API.

    Whoever can use them can acknowledge and resolve alerts. To serve other machines, set a token
    in SPALLWATCH_DASHBOARD_TOKEN.
    """
    with service():
        from spallwatch.dashboard.server import serve

        serve(settings.replace(dashboard_host=host or settings.dashboard_host), port, click.echo)
