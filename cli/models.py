"""`spallwatch models`: the registry of trained models."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from spallwatch.cli.options import FILE, open_catalog, with_settings
from spallwatch.cli.tables import score_table, show
from spallwatch.errors import BadInput
from spallwatch.evaluation.results import Cell, ResultTable, Text
from spallwatch.schemas.facts import Facts
from spallwatch.settings import Settings

if TYPE_CHECKING:
    from spallwatch.models.artefact import Artefact
    from spallwatch.store.catalog import Catalog, Draft

_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_FORCE = click.option(
    "--force", is_flag=True, help="Activate it although it is for another rate or window."
)


@click.group("models")
def command() -> None:
    """List, activate, roll back, export and import models. Agents follow with no restart."""


def _described(model: "Artefact") -> dict[str, Any]:
    fields = {name: value for name, value in asdict(model).items() if name != "model"}
    return {"version": model.version} | fields


def _for(model: "Artefact") -> str:
    return f"kind {model.kind!r}" if model.kind else "every kind without its own"


def _window(model: "Artefact") -> str:
    return f"{model.samples} samples at {model.rate_hz:g} Hz" if model.rate_hz else "any"


@command.command("list")
@_JSON
@with_settings
def list_(settings: Settings, as_json: bool) -> None:
    """Every stored model, and which are active."""
    catalog = open_catalog(settings)
    active = catalog.configuration().active
    entries: list[dict[str, Any]] = []
    rows: list[list[Cell]] = []
    for version in catalog.versions():
        try:
            model = catalog.model(version)
        except BadInput as error:
            entries.append({"version": version, "active": version in active, "error": str(error)})
            rows.append([version, "", "", "", "", "unusable"])
            continue
        entries.append(_described(model) | {"active": version in active})
        method, status = "paper" if model.paper_only else "any", "active" * (version in active)
        rows.append(
            [version, model.kind or "(generic)", model.role, _window(model), method, status]
        )
    if as_json:
        click.echo(json.dumps(entries, indent=2))
    else:
        rows.sort(key=lambda row: list(map(str, row[1:3])))
        show([ResultTable("", ["Version", "Kind", "Role", "Window", "Method", "Status"], rows)])


@command.command("show")
@click.argument("version")
@_JSON
@with_settings
def show_(settings: Settings, version: str, as_json: bool) -> None:
    """What a model is for, how it scored, and a tree's rules. VERSION may be a file."""
    from spallwatch.api.analysis import load_models

    if Path(version).is_file():
        (model,) = load_models([version])
    else:
        model = open_catalog(settings).find(version)
    if as_json:
        return click.echo(json.dumps(_described(model), indent=2))
    facts = {
        "Version": model.version,
        "Role": model.role,
        "For": _for(model) + ", with the method `paper`" * model.paper_only,
        "Window": _window(model),
        "Inputs": ", ".join(model.inputs),
        "Data": model.data_digest,
        "Seed": str(model.seed),
        "Credit": model.credit,
    }
    lines = [f"{name + ':':9}{text}" for name, text in facts.items() if text]
    show([Text("\n".join(lines), preformatted=True), score_table(model)])
    if model.role == "tree":
        show([Text(model.model.rules(model.inputs), "Rules", preformatted=True)])
    if model.role == "life":
        show([ResultTable("Lives", ["Parameter", "Value"], list(asdict(model.model).items()))])


def activate_if_suitable(
    catalog: "Catalog", draft: "Draft", model: "Artefact", force: bool
) -> None:
    """Refuse a model that would take the active one's place and then serve none of its assets."""
    from spallwatch.store.catalog import slot

    reason = _against_register(model, draft.register.values())
    for version in draft.history.get(slot(model.role, model.kind), ())[-1:]:
        try:
            old = catalog.model(version)
        except BadInput:
            continue  # A damaged model serves no asset, so it may be replaced.
        rate_hz, samples = old.rate_hz, old.samples
        if rate_hz and samples and (why := model.unsuitable(old.kind, rate_hz, samples)):
            reason = f"{why} as the active {version} is"
    if reason and not force:
        raise BadInput(
            f"Not activated: {reason}. If the sensors have changed, use `models activate --force`."
        )
    draft.activate(model)


def _against_register(model: "Artefact", register: Iterable[Facts]) -> str | None:
    rates = {facts.rate_hz for facts in register if model.kind in (None, facts.kind)}
    reasons = [rate and model.unsuitable(model.kind, rate, model.samples or 0) for rate in rates]
    return f"{reasons[0]} as the register has it" if reasons and all(reasons) else None


@command.command()
@click.argument("versions", nargs=-1, required=True, metavar="VERSION...")
@_FORCE
@with_settings
def activate(settings: Settings, versions: tuple[str, ...], force: bool) -> None:
    """Make models serve their kind of machine: all of them, or none."""
    catalog = open_catalog(settings)
    models = [catalog.find(version) for version in versions]
    with catalog.change() as draft:
        for model in models:
            activate_if_suitable(catalog, draft, model, force)
    for model in models:
        _say_active(model)


def _say_active(model: "Artefact") -> None:
    only = " It serves assets whose method is `paper`." * model.paper_only
    click.echo(f"{model.role} {model.version} is active for {_for(model)}.{only}")


@command.command()
@click.argument("which", metavar="ROLE|VERSION")
@click.option("--kind", help="Needed if the role is active for several kinds; '' is generic.")
@with_settings
def rollback(settings: Settings, which: str, kind: str | None) -> None:
    """Undo the last activation of a role, or that of an active version."""
    catalog = open_catalog(settings)
    places = [
        (role, own)
        for place, versions in catalog.configuration().history.items()
        for role, _, own in [place.partition("/")]
        if versions and (which == role or versions[-1].startswith(which))
        if kind is None or kind.lower() == own
    ]
    if not places:
        raise BadInput(f"No active model is {which!r}. `spallwatch models list` shows them.")
    if len(places) > 1:
        kinds = ", ".join(repr(own) for _, own in places)
        raise BadInput(f"That is active for several kinds. Choose with --kind: {kinds}.")
    role, own = places[0]
    if version := catalog.rollback(role, own or None):
        _say_active(catalog.model(version))
    else:
        click.echo(f"No {role} model is active for {f'kind {own!r}' if own else 'every kind'} now.")


@command.command()
@click.argument("version")
@click.argument("file", type=FILE, required=False)
@with_settings
def export(settings: Settings, version: str, file: Path | None) -> None:
    """Write a model to a file, for `models import` or `analyze --model`."""
    from spallwatch.models.artefact import SUFFIX

    model = open_catalog(settings).find(version)
    file = file or Path(f"{model.role}-{model.version}{SUFFIX}")
    file.write_bytes(model.to_bytes())
    click.echo(f"Wrote {file}")


@command.command("import")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option("--activate", "activating", is_flag=True, help="Roll them out as well.")
@_FORCE
@with_settings
def import_(settings: Settings, files: tuple[Path, ...], activating: bool, force: bool) -> None:
    """Store model files: all of them, or none."""
    from spallwatch.api.analysis import load_models

    models, catalog = load_models(files), open_catalog(settings)
    with catalog.change() as draft:
        draft.models += models
        for model in models if activating else ():
            activate_if_suitable(catalog, draft, model, force)
    for model in models:
        click.echo(f"Imported {model.role} {model.version}.")
        if activating:
            _say_active(model)
