"""spallwatch schemas"""

import json
from pathlib import Path

import click

from spallwatch.cli.options import EXISTING_FILE, open_catalog, with_settings
from spallwatch.schemas.stages import TYPES
from spallwatch.settings import Settings


@click.group("schemas")
def command() -> None:
    """Print the Avro schemas, or add a producer's newer one."""


@command.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a record's schema, such as Alert, with the types that it names written out."""
    from spallwatch.schemas.codec import schema

    name = click.Choice(sorted(TYPES), case_sensitive=False).convert(name, None, None)
    click.echo(json.dumps(schema(name), indent=2))


@command.command()
@click.argument("file", type=EXISTING_FILE)
@with_settings
def add(file: Path, settings: Settings) -> None:
    """Make a producer's schema known, if the agents can read records written with it."""
    from spallwatch.schemas.codec import fingerprint
    from spallwatch.schemas.evolution import readable

    schema = readable(file.read_bytes())
    open_catalog(settings).add_schemas([schema])
    click.echo(f"Records with the fingerprint {fingerprint(schema).hex()} are now read.")
