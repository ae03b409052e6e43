"""`spallwatch restore`: a backup into a prefix that has not been used."""

from pathlib import Path

import click

from spallwatch.cli.options import EXISTING_FILE, with_settings
from spallwatch.settings import Settings
from spallwatch.stack.server import write_private


@click.command("restore")
@click.argument("file", type=EXISTING_FILE)
@with_settings
def command(settings: Settings, file: Path) -> None:
    """Read a backup into new servers or a new prefix, before any worker runs there.

    It overwrites nothing. The number of partitions may differ from the backup's.
    """
    from spallwatch.agents.alert import AGENT
    from spallwatch.schemas.measurement import iso
    from spallwatch.store.backup import Backup, restore

    backup = Backup.read(file)
    watches = {asset: AGENT.unpack(slot.state) for asset, slot in backup.slots[AGENT.name].items()}
    restore(settings, backup, {asset: AGENT.row(watch) for asset, watch in watches.items()})
    click.echo(f"Prefix {settings.prefix} has {backup.summary}, as of {iso(backup.time)}.")
    if backup.webhook_secret:
        _restore_secret(settings.webhook_secret_file, backup.webhook_secret)


def _restore_secret(path: Path, secret: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        write_private(path, secret)
    elif path.read_text().strip() != secret:
        write_private(beside := path.with_suffix(".restored"), secret)
        click.echo(f"{path} holds another secret, which stays. The backup's is in {beside}.")
