"""The page that `evaluate` writes."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

from spallwatch.dashboard.colours import PALETTE
from spallwatch.dashboard.figures import Figure, axis, figure, line, text
from spallwatch.dashboard.page import write_page
from spallwatch.evaluation.results import Exhibit, Plot, Series


def write_results(path: Path | str, title: str, sections: Mapping[str, Sequence[Exhibit]]) -> None:
    write_page(path, "results.html", title=title, sections=sections, figure_of=_figure)


def _figure(plot: Plot) -> Figure:
    y = axis(plot.y_label, type="log" if plot.log_y else "linear")
    return figure(list(map(_trace, plot.series, cycle(PALETTE))), axis(plot.x_label), y)


def _trace(series: Series, colour: str) -> Figure:
    x = [text(value) if isinstance(value, str) else float(value) for value in series.x]
    dash = "dash" if series.style == "dashed" else "solid"
    trace = line(series.name, x, series.y, colour, dash=dash)  # type: ignore[arg-type]
    if series.style == "points":
        return trace | {"mode": "markers", "marker": {"color": colour, "size": 6}}
    if series.style == "bars":
        return trace | {"type": "bar", "marker": {"color": colour}}
    return trace
