"""`spallwatch archive`"""

import click

from spallwatch.cli.options import with_settings
from spallwatch.cli.service import service
from spallwatch.outages import retry_while_unavailable
from spallwatch.settings import Settings


@click.command("archive")
@click.option("--once", is_flag=True, help="Archive what the topics hold now, then end.")
@with_settings
def command(settings: Settings, once: bool) -> None:
    """Keep measurements, results, commands and alerts as Parquet files.

    The folder is the `archive` setting, or archive/PREFIX in the home. `up` runs this.
    """
    with service(settings):
        from spallwatch.archive.archiver import archive
        from spallwatch.archive.writer import ArchiveWriter

        with ArchiveWriter(settings.archive_folder) as writer:
            if once:
                archive(settings, writer, once=True)
            else:
                retry_while_unavailable(lambda: archive(settings, writer))
