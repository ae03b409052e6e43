"""`spallwatch analyze`: judge recordings with no server."""

import dataclasses
import logging
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spallwatch.cli.options import ANY_PATH, FILE
from spallwatch.cli.reading import asset_flag, with_facts, with_reading
from spallwatch.cli.times import Deadline, deadline
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts

if TYPE_CHECKING:
    from spallwatch.readers import ReadOptions


@click.command("analyze")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@with_reading
@asset_flag
@with_facts
@click.option("--model", "model_files", type=FILE, multiple=True, help="A model from `train`.")
@click.option(
    "--before",
    metavar="TIME",
    callback=deadline,
    help="Give the chance of failing before a date, or within a span such as 30d.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line for each measurement.")
@click.option("--report", type=FILE, help="Write one HTML page with the plots.")
@click.option("--export", type=FILE, help="Write the results as .csv, .xlsx or .parquet.")
def command(
    paths: tuple[Path, ...],
    reading: "ReadOptions",
    facts: Facts,
    model_files: tuple[Path, ...],
    before: Deadline | None,
    as_json: bool,
    report: Path | None,
    export: Path | None,
) -> None:
    """Judge recordings, with no server.

    A file is one asset, cut into windows. A folder is one asset whose files are its measurements.
    A table of times and overall values gives a result for each row.
    """
    from spallwatch import readers
    from spallwatch.agents.compiling import compile_if_new
    from spallwatch.api import analysis
    from spallwatch.cli import verdict
    from spallwatch.cli.export import exporting

    logging.basicConfig(format="%(message)s")
    if len(paths) > 1 and reading.asset:
        raise click.UsageError("--asset names one PATH. To join files, put them in a folder.")
    for output in filter(None, (report, export)):
        _check_output(output, paths)
    models = analysis.load_models(model_files)
    reading = dataclasses.replace(
        reading, window_s=reading.window_s or analysis.model_window_s(models)
    )
    lean = not (as_json or report or export or models) and facts.method == "default"
    pages, failed = [], 0
    with exporting(export) if export else nullcontext() as write:
        for path, name in zip(paths, _names(paths), strict=True):
            try:
                for recording in readers.read_assets(path, reading, name=name):
                    if recording.waveforms:
                        compile_if_new(with_vmd=not lean, may_fork=True)
                    outcomes = analysis.outcomes(recording, facts, models, lean=lean)
                    page = verdict.tell(
                        recording, outcomes, as_json, write, before, with_page=bool(report)
                    )
                    pages += [page] if page else []
            except BadInput as error:
                if (failed := failed + 1) == len(paths):
                    raise
                click.echo(f"Error: {error}", err=True)
    if report:
        from spallwatch.dashboard.report import write_report

        write_report(report, pages)
    for output in filter(None, (report, export)):
        click.echo(f"Wrote {output}", err=True)
    if failed:
        raise click.ClickException(f"{failed} of {len(paths)} recordings could not be read.")


def _check_output(output: Path, paths: tuple[Path, ...]) -> None:
    from spallwatch.readers import is_recording

    if not output.parent.is_dir():
        raise BadInput(f"{output}: there is no folder {output.parent}")
    inputs = {path.resolve() for path in paths}
    if output.resolve() in inputs or (output.resolve().parent in inputs and is_recording(output)):
        raise BadInput(f"{output} would replace a recording, or be read as one: write it elsewhere")


def _names(paths: tuple[Path, ...]) -> list[str | None]:
    """The readers name each asset, except where two would get one name."""
    from spallwatch.readers.names import stem

    stems = Counter(map(stem, paths))
    return [path.as_posix()[-200:] if stems[stem(path)] > 1 else None for path in paths]
