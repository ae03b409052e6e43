"""`spallwatch backup`: the register, models and state as one file."""

from pathlib import Path

import click

from spallwatch.cli.options import FILE, with_settings
from spallwatch.errors import BadInput
from spallwatch.settings import Settings


@click.command("backup")
@click.argument("file", type=FILE)
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@with_settings
def command(settings: Settings, file: Path, force: bool) -> None:
    """Write the register, the models and every asset's baseline, trend and cases to FILE.

    The bridges' notes and the generated webhook secret are in it too, so keep it private.
    The workers may keep running. Past measurements are not included: they are in the archive.
    """
    from spallwatch.store.backup import check_replaces, take

    if file.exists() and not force:
        raise BadInput(f"{file} exists. Give another name, or --force to replace it.")
    if not file.parent.is_dir():
        raise BadInput(f"There is no folder {file.parent}.")
    backup = take(settings)
    if file.exists():
        check_replaces(backup, file)
    backup.write(file)
    click.echo(f"Wrote {backup.summary} to {file}.")
