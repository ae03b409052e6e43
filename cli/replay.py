"""`spallwatch replay`: stream recordings, or run past measurements again."""

import dataclasses
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from spallwatch.cli.options import ANY_PATH, POSITIVE, SETTINGS_FLAGS, with_settings
from spallwatch.cli.reading import with_facts, with_reading
from spallwatch.cli.tables import progress_bar
from spallwatch.cli.times import PAST
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.settings import Settings
from spallwatch.stack.signals import interrupt_once

if TYPE_CHECKING:
    from spallwatch.readers import ReadOptions

_HISTORY = ("since", "until", "sites", "source", "models", "others", "register", "keep", "as_json")
_RECORDINGS = ("reading", "facts", "copies", "speed", "now")
_BOTH = ("assets", "remove", *SETTINGS_FLAGS)


@click.command("replay")
@click.argument("paths", metavar="[PATH...]", nargs=-1, type=ANY_PATH)
@click.option(
    "--speed",
    type=POSITIVE,
    metavar="TIMES",
    help="1 is real time, and 60 a minute each second. [default: flat out]",
)
@click.option("--copies", type=click.IntRange(1, 100_000), default=1, help="As NAME-1, NAME-2...")
@click.option("--now", is_flag=True, help="Move the times, so that they end at the present.")
@click.option("--from", "since", type=PAST, help="History from this time, or this long ago: 7d.")
@click.option("--to", "until", type=PAST, help="History up to this time.")
@click.option("--site", "sites", metavar="NAME", multiple=True, help="History of this site.")
@click.option("--source", type=click.Choice(["archive", "kafka"]), help="[default: archive]")
@click.option("--model", "models", metavar="VERSION|FILE", multiple=True, help="Try this model.")
@click.option(
    "--models",
    "others",
    type=click.Choice(["active", "then"]),
    default="active",
    help="Today's active models, or those that served at the time. [default: active]",
)
@click.option(
    "--register",
    type=click.Choice(["then", "now"]),
    default="then",
    help="The assets' facts as they were, or as they are. [default: then]",
)
@click.option("--keep", is_flag=True, help="Run history under a prefix of its own, and leave it.")
@click.option("--remove", metavar="PREFIX", help="Remove a replay that was kept, and end.")
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
@click.option(
    "--asset",
    "assets",
    metavar="NAME",
    multiple=True,
    help="A name for each PATH; or, of history, the assets to run (* is a wildcard).",
)
@with_settings
@with_reading
@with_facts
def command(
    settings: Settings, paths: tuple[Path, ...], remove: str | None, **options: Any
) -> None:
    """Stream recordings, or run past measurements again.

    With paths, the recordings are sent into the live pipeline: a file or a folder is one asset.

    Without, --from, --to, --asset and --site choose history, which runs under a prefix of its own
    and is compared with what happened live. That changes nothing live and notifies nobody.
    """
    context = click.get_current_context()
    given = [
        parameter
        for parameter in context.command.params
        if context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE
    ]
    for parameter in given:
        if parameter.name not in _BOTH and (parameter.name in _HISTORY) == bool(paths):
            whose = "history, and takes no PATH" if paths else "recordings, and needs a PATH"
            raise click.UsageError(f"{parameter.opts[0]} is for {whose}.")
    if remove and not paths:
        from spallwatch.replay.run import discard

        discard(settings, remove)
        click.echo(f"Removed {remove}.")
    elif paths and not remove:
        _play(settings, paths, **{name: options[name] for name in ("assets", *_RECORDINGS)})
    elif not remove and {p.name for p in given} & {"since", "until", "assets", "sites", "source"}:
        _rerun(settings, **{name: options[name] for name in ("assets", *_HISTORY)})
    else:
        raise click.UsageError("Give a PATH, or choose history: --from, --to, --asset, --site.")


def _play(
    settings: Settings,
    paths: tuple[Path, ...],
    assets: tuple[str, ...],
    reading: "ReadOptions",
    facts: Facts,
    copies: int,
    speed: float | None,
    now: bool,
) -> None:
    from spallwatch import readers
    from spallwatch.api.client import Client
    from spallwatch.replay.playback import play
    from spallwatch.simulator.pacing import FLAT_OUT

    if assets and len(assets) != len(paths):
        raise click.UsageError("Give an --asset for each PATH, or none.")
    with Client(settings) as client:
        recordings = [
            recording
            for path, name in zip(paths, assets or [None] * len(paths), strict=True)
            for recording in readers.read_assets(
                path, dataclasses.replace(reading, asset=name), client.catalog.register().get
            )
        ]
        with progress_bar(sum(recording.count or 0 for recording in recordings)) as bar:
            played = play(
                client,
                recordings,
                facts,
                copies=copies,
                speed=speed or FLAT_OUT,
                now=now,
                advance=bar.update,
            )
    if played.held_back:
        note = (
            f"{played.held_back:,} measurements were not sent: their asset already has them. "
            "To run them anew, give another name with --asset."
        )
        if not played.sent:
            raise BadInput(note)
        click.echo(note, err=True)
    if played.late:
        note = "are older than their asset's latest, so they are archived and not judged."
        click.echo(f"{played.late:,} measurements {note}", err=True)
    if skipped := sum(recording.skipped for recording in recordings):
        click.echo(f"Skipped {skipped:,} windows, rows or files that could not be read.", err=True)
    count = len(recordings) * copies
    click.echo(f"Sent {played.sent:,} measurements of {count:,} asset{'s' * (count > 1)}.")


def _rerun(
    settings: Settings,
    assets: tuple[str, ...],
    sites: tuple[str, ...],
    since: int | None,
    until: int | None,
    source: str | None,
    models: tuple[str, ...],
    keep: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    from spallwatch.api.alerts import Selection
    from spallwatch.api.analysis import load_models
    from spallwatch.archive.files import FOR_EVER
    from spallwatch.archive.history import History
    from spallwatch.replay import run as replay
    from spallwatch.replay.in_memory import run_in_memory
    from spallwatch.replay.plan import Plan, ReplayRequest
    from spallwatch.replay.report import ReplayReport
    from spallwatch.store.catalog import Catalog

    interrupt_once()  # so that SIGTERM cleans up too
    catalog = Catalog(settings)
    request = ReplayRequest(
        selection=Selection(sites, assets),
        start=since or 0,
        end=FOR_EVER if until is None else until,
        models=tuple(load_models([m])[0] if Path(m).is_file() else catalog.find(m) for m in models),
        **choices,
    )
    if request.start >= request.end:
        raise click.UsageError("--from must lie before --to.")
    if source != "kafka" and not settings.archive_folder.is_dir():
        raise BadInput(f"There is no archive in {settings.archive_folder}. Try --source kafka.")
    archive = nullcontext(History(settings.archive_folder))
    with replay.from_kafka(settings, request) if source == "kafka" else archive as history:
        plan, own = Plan(history, catalog, request), replay.own_settings(settings)
        if keep:
            click.echo(f"Replaying under prefix {own.prefix}.", err=True)
        with progress_bar(plan.warm_up + plan.in_range) as bar:
            alerts = replay.run(plan, own, bar.update) if keep else run_in_memory(plan, bar.update)
            report = ReplayReport(plan, alerts)
    click.echo(report.json(own.prefix if keep else None) if as_json else report.text())
    if keep:
        click.echo(f"Read it with --prefix {own.prefix}, and remove it with", err=True)
        click.echo(f"  spallwatch replay --remove {own.prefix}", err=True)
