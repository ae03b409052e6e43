"""Tables and progress in the terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from spallwatch.api.words import plain
from spallwatch.evaluation.results import Cell, Exhibit, Plot, ResultTable, Text

if TYPE_CHECKING:
    from spallwatch.models.artefact import Artefact

PIPED_WIDTH = 200


def _plain(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def _cell(value: Cell) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return "-" if value is None else _plain(str(value))


def show(results: Iterable[Exhibit]) -> None:
    """Print tables and text. Plots are for the HTML report."""
    import rich.box
    import rich.console
    import rich.table

    width = None if sys.stdout.isatty() else PIPED_WIDTH
    console = rich.console.Console(width=width, markup=False, emoji=False, highlight=False)
    for result in results:
        if isinstance(result, Plot):
            continue
        if result.title:
            console.print(_plain(result.title), style="bold")
        if isinstance(result, Text):
            console.print(_plain(result.text), soft_wrap=result.preformatted)
        else:
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for at, name in enumerate(result.columns):
                numeric = any(isinstance(row[at], int | float) for row in result.rows)
                table.add_column(name, justify="right" if numeric else "left", overflow="fold")
            for row in result.rows:
                table.add_row(*map(_cell, row))
            console.print(table)
            if result.note:
                console.print(_plain(result.note), style="dim")
        console.print()


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows the current step: on a spinner, or a line each in a log."""
    from rich.console import Console
    from rich.live import Live
    from rich.markup import escape
    from rich.spinner import Spinner

    if not sys.stderr.isatty():
        yield lambda step: click.echo(_plain(step), err=True)
        return
    # Rich prints standard output above the spinner, unless that goes to a file.
    spinner = Spinner("dots", "Starting")
    with Live(
        spinner, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ):
        yield lambda step: spinner.update(text=escape(_plain(step)))


def progress_bar(length: int | None, *, hidden: bool = False, **more: Any) -> Any:
    """Shown only in a terminal. A length of None is unknown."""
    hidden = hidden or length == 0 or not sys.stderr.isatty()
    return click.progressbar(
        length=length, file=sys.stderr, hidden=hidden, show_pos=True, update_min_steps=10, **more
    )


def score_table(artefact: "Artefact") -> ResultTable:
    scores = dict(artefact.scores)
    fitted, scored = (int(scores.pop(name, 0)) for name in ("bearings", "bearings_scored"))
    note = f"Bearings fitted to: {fitted}. Scored, each by a model that never saw it: {scored}."
    if not scores:
        note += " Too few to leave one out, so how good the model is on others is not known."
    title = f"{artefact.role} {artefact.version}: scores on bearings left out"
    return ResultTable(title, ["Score", "Mean"], list(scores.items()), note)
