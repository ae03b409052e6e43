"""`spallwatch train`: fit models to recordings, score them, and publish or save them."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spallwatch.cli.models import activate_if_suitable
from spallwatch.cli.options import FOLDER, open_catalog, with_settings
from spallwatch.cli.reading import asset_flag, with_reading
from spallwatch.cli.tables import progress, score_table, show
from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.settings import Settings

if TYPE_CHECKING:
    from spallwatch.evaluation.corpus import Track
    from spallwatch.models.artefact import Artefact, Role
    from spallwatch.readers import ReadOptions
    from spallwatch.readers.example import Example
    from spallwatch.store.catalog import Catalog

ROLES: tuple["Role", ...] = ("life", "vote", "tree", "elm")
ACTIVATIONS = ("triangular", "sigmoid", "tanh", "sine", "radial", "hardlimit", "relu")
MAX_NEURONS = 6000  # above the paper's 5,700; the fit needs 8 bytes for each pair of them

Tell = Callable[[str], None]


@click.command("train")
@click.argument("sources", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--kind", help="The kind of machine that the models are for.")
@click.option("--generic", is_flag=True, help="Make them for every kind that has none of its own.")
@click.option("--archive", "archived", is_flag=True, help="Use the archive's lives.")
@click.option(
    "--role",
    "roles",
    multiple=True,
    type=click.Choice(ROLES),
    help="Train only these. [default: all that the labels allow]",
)
@click.option(
    "--output",
    type=FOLDER,
    help="Write files into this folder, with no server, instead of publishing.",
)
@click.option("--activate", is_flag=True, help="Roll the models out as they are published.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", help="[default: 0]")
@click.option(
    "--signal", type=click.Choice(["raw", "denoised"]), help="For the tree and ELM. [default: raw]"
)
@click.option("--neurons", type=click.IntRange(1, MAX_NEURONS), help="Of the ELM. [default: 200]")
@click.option("--activation", type=click.Choice(ACTIVATIONS), help="[default: triangular]")
@click.option("--ridge", type=click.FloatRange(0, 1e6), help="0 for none. [default: 0.001]")
@click.option("--shipped", is_flag=True, help="Rebuild the package's own models into --output.")
@with_reading
@asset_flag
@with_settings
def command(
    settings: Settings,
    reading: "ReadOptions",
    sources: tuple[Path, ...],
    kind: str | None,
    generic: bool,
    archived: bool,
    roles: tuple["Role", ...],
    output: Path | None,
    activate: bool,
    shipped: bool,
    **tuning: Any,
) -> None:
    """Fit models to SOURCES: manifests (CSV or Excel), or folders of the public data sets.

    The models are published but serve nothing until you have seen their scores and run
    `spallwatch models activate`.
    """
    if bool(sources) == archived:
        raise click.UsageError("Give manifests or folders, or else --archive.")
    if output and activate:
        raise click.UsageError("--output publishes nothing, so there is nothing to --activate.")
    if shipped:
        if not output or len(sources) != 1:
            raise click.UsageError("--shipped takes one data folder, and --output.")
        return _rebuild_shipped(sources[0], output)
    if bool(kind) == generic:
        raise click.UsageError("Say which machines the models are for: --kind KIND, or --generic.")

    from spallwatch.evaluation.training import TrainingPlan, Untrainable, train
    from spallwatch.readers.tables.register import from_words

    kind = kind and from_words(Facts(), {"kind": kind}).kind  # spelled as the register spells it
    # A server or folder that cannot be used should fail before the work, not after it.
    catalog = None if output else open_catalog(settings)
    if output:
        output.mkdir(parents=True, exist_ok=True)
    models, passed_over = [], []
    with progress() as tell:
        if archived:
            tracks, credit = _from_archive(settings, kind, reading.asset, tell), ""
        else:
            tracks, credit = _from_files(sources, kind, reading, settings, tell)
        plan = TrainingPlan(
            kind=kind, credit=credit, **{k: v for k, v in tuning.items() if v is not None}
        )
        for role in dict.fromkeys(roles or ROLES):
            tell(f"Training and scoring the {role} model")
            try:
                models.append(train(role, tracks, plan))
            except Untrainable as reason:
                passed_over.append(f"No {role} model: {reason}.")
    if not models or (roles and passed_over):
        raise BadInput("\n".join(passed_over))

    try:
        if catalog:
            _publish(models, catalog, activate)
        elif output:
            name = re.sub(r"\W+", "_", kind or "generic")[:40]
            for model in models:
                _write(model, output, f"{name}-{model.role}-{model.version}")
    finally:
        click.echo("".join(f"{line}\n" for line in passed_over))
        show(map(score_table, models))


def _publish(models: list["Artefact"], catalog: "Catalog", activate: bool) -> None:
    with catalog.change() as draft:
        draft.models += models
    for model in models:
        then = "" if activate else f" To use it: spallwatch models activate {model.version}"
        click.echo(f"Published {model.role} {model.version}.{then}")
    if activate:
        with catalog.change() as draft:
            for model in models:
                activate_if_suitable(catalog, draft, model, force=False)
        click.echo("Activated.")


def _write(model: "Artefact", folder: Path, name: str) -> None:
    from spallwatch.models.artefact import SUFFIX, Artefact

    Artefact.from_bytes(data := model.to_bytes())  # Refuses a model that could not be read back.
    (file := folder / (name + SUFFIX)).write_bytes(data)
    click.echo(f"Wrote {file}")


def _rebuild_shipped(data: Path, output: Path) -> None:
    from spallwatch.evaluation.public import shipped_models

    output.mkdir(parents=True, exist_ok=True)
    with progress() as tell:
        models = list(shipped_models(data, tell))
    for model in models:
        _write(model, output, f"{model.kind}-{model.role}")
    show(map(score_table, models))


def _from_archive(
    settings: Settings, kind: str | None, asset: str | None, tell: Tell
) -> list["Track"]:
    from spallwatch.archive.history import History
    from spallwatch.archive.lives import lives
    from spallwatch.evaluation.corpus import read_lives

    if not (found := lives(History(settings.archive_folder), [asset] if asset else None, kind)):
        which = f" of kind '{kind}'" if kind else ""
        raise BadInput(f"The archive in {settings.archive_folder} holds no bearing{which}.")
    return read_lives(found, tell)


def _from_files(
    sources: tuple[Path, ...],
    kind: str | None,
    reading: "ReadOptions",
    settings: Settings,
    tell: Tell,
) -> tuple[list["Track"], str]:
    """The bearings, and the credit for them."""
    from spallwatch.evaluation.corpus import read_examples
    from spallwatch.evaluation.public import CREDITS, read_rig
    from spallwatch.readers import ReadOptions, datasets
    from spallwatch.readers.tables.manifest import read_manifest

    if all(source.is_file() for source in sources):
        listed = [
            row for file in sources for row in read_manifest(file, reading, settings.bearings)
        ]
        if not (own := [row for row in listed if not kind or row.kind in (None, kind)]):
            raise BadInput(
                f"The manifest lists no recording{f' of kind {kind!r}' if kind else ''}."
            )
        if others := len(listed) - len(own):
            click.echo(f"Left out {others} recordings of other kinds.", err=True)
        return read_examples(own, tell), ""

    if reading != ReadOptions() or any(source.is_file() for source in sources):
        raise click.UsageError(
            "A public data set takes no manifest and no flags on how to read it."
        )
    found: dict[tuple[str | None, str], Example] = {}
    for source in sources:
        if not (examples := datasets.under(source)):
            raise BadInput(
                f"{source} holds no public data set. For your own recordings, give a manifest: "
                "a CSV file with the columns file, bearing_id, and fault or failure."
            )
        found |= {(example.kind, example.name): example for example in examples}
    rigs = sorted({str(rig) for rig, _ in found})
    if (rig := rigs[0] if len(rigs) == 1 else kind) not in rigs:
        raise BadInput(f"There are several data sets here. Name one as --kind: {', '.join(rigs)}.")
    return read_rig([one for one in found.values() if one.kind == rig], tell), CREDITS[str(rig)]
