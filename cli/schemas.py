"""spallwatch schemas"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spallwatch.cli.options import with_settings

if TYPE_CHECKING:
    from spallwatch.settings import Settings


@click.group("schemas")
def command() -> None:
    """Print the Avro schemas, or add a producer's newer one."""


@command.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a record's schema, such as Alert, with the types that it names written out."""
    from spallwatch.schemas.codec import schema
    from spallwatch.schemas.stages import TYPES

    name = click.Choice(sorted(TYPES), case_sensitive=False).convert(name, None, None)
    click.echo(json.dumps(schema(name), indent=2))


@command.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@with_settings
def add(file: Path, settings: "Settings") -> None:
    """Make a producer's schema known, if the agents can read records written with it."""
    from spallwatch.schemas.codec import fingerprint
    from spallwatch.schemas.evolution import readable
    from spallwatch.store.setup import open_catalog

    schema = readable(file.read_bytes())
    open_catalog(settings).add_schemas([schema])
    click.echo(f"Records with the fingerprint {fingerprint(schema).hex()} are now read.")
