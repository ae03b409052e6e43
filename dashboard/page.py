"""The templates, and pages that need no server and no internet."""

import base64
import functools
import hashlib
import math
import re
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from spallwatch.api import advice, latest, words
from spallwatch.api.outlook import outlook
from spallwatch.dashboard.readings import charts_of
from spallwatch.schemas.measurement import iso, to_datetime

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
# The bundle ends by starting some fifty kinds of chart. The first three are bar, box and heatmap.
_KINDS_OF_CHART = re.compile(r"(\.register\(\[(?:[\w$]+\(\),){3})(?:[\w$]+\(\),?){40,}\]")


@functools.cache
def plotly_script() -> str:
    """It starts only the kinds of chart that we draw. The others take most of its time."""
    return _KINDS_OF_CHART.sub(r"\1]", PLOTLY.read_text("utf-8"))


def _number(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
TEMPLATES.globals |= {"words": words, "advice": advice, "outlook": outlook, "charts_of": charts_of}
TEMPLATES.globals |= {f.__name__: f for f in (latest.findings, latest.finding_of, latest.figures)}
TEMPLATES.filters |= {
    "duration": words.duration,
    "iso": iso,
    "number": _number,
    "utc": lambda time_us: f"{to_datetime(time_us):%Y-%m-%d %H:%M:%S} UTC",
}


def source_hash(text: str) -> str:
    """The Content-Security-Policy source that allows this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def write_page(path: Path | str, template: str, **values: Any) -> None:
    """Render a template that extends standalone.html, with its style and scripts inside."""
    style = "".join((STATIC / name).read_text("utf-8") for name in ("style.css", "evidence.css"))
    ours = [(STATIC / name).read_text("utf-8") for name in ("spectra.js", "charts.js")]
    scripts = [plotly_script(), *ours]
    allowed = " ".join(map(source_hash, scripts))
    page = TEMPLATES.get_template(template).render(
        style=Markup(style),
        scripts=[Markup(script) for script in scripts],
        policy=f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        "img-src data: blob:; base-uri 'none'; form-action 'none'",
        **values,
    )
    Path(path).write_text(page, encoding="utf-8", newline="\n")
