"""The dashboard in Chromium

Wall time from the start of navigation, in a browser with an empty cache unless it says otherwise.
"""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

from benchmarks import _load
from benchmarks._plant import PAST_CASES, fill
from benchmarks.harness import Row, duration
from spallwatch.schemas.stages import SOURCES
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment, command_line
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.setup import remove

ASSETS = 10_000
HISTORY = 2 * 365 * 144  # measurements in two years
TARGET_S = 1.0
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Notes when each selector first matches, one frame later so that it has been painted.
STOPWATCH = """
window.seen = {};
const look = () => {
  for (const selector of %s) {
    const there = document.readyState !== "loading" && document.querySelector(selector);
    if (there && !(selector in seen)) {
      seen[selector] = null;
      requestAnimationFrame(() => (seen[selector] = performance.now()));
    }
  }
  requestAnimationFrame(look);
};
look();
"""
ROWS, VERDICT, CHART = "#assets tbody tr", ".verdict", "[data-chart=health][data-drawn]"
SPECTRUM, INDICATOR = ".lead[data-drawn]", "[data-chart=indicator][data-drawn]"
JOBS = ".jobs tr[data-asset]"
OTHER_PAGES = {  # each with its address, and what shows that it can be used
    "Its last page, by machine": (f"?group=machine&offset={ASSETS - 50}", ROWS),
    "A machine's page": ("machine?site=site+0&machine=m0", ".positions .bars"),
    "Its open alerts": ("alerts", ".case"),
    "Its closed alerts": ("alerts/closed", ".case"),
    f"The detectors' record of {ASSETS * PAST_CASES:,} cases": ("alerts/outcomes", "#outcomes"),
    "The limits of a kind that all are of": ("limits?kind=simulated", "#save"),
}
TREND = f".sketch, {CHART}"  # plain lines stand in while the chart library starts


def run(data: Path, quick: bool) -> Iterator[Row]:
    if not (chromium := shutil.which("chromium")):
        yield Row("Dashboard", "not run: needs chromium on PATH")
        return
    with ExitStack() as running:
        settings = running.enter_context(_load.servers()).replace(partitions=1)
        settings = settings.replace(prefix=f"bench-{settings.home.name}")
        running.callback(remove, settings)
        fill(settings, ASSETS, HISTORY)
        url = _serve(settings, running)
        playwright = running.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        rounds = [_visit(browser, url, settings) for _ in range(3 if quick else 8)][1:]
    for work in rounds[0]:
        taken = [times[work] for times in rounds]
        spread = f"{duration(min(taken))} to {duration(max(taken))}"
        figure = f"{duration(median(taken))} ({spread})"
        yield Row(work, figure, target="under 1 s", met=median(taken) < TARGET_S)


def _serve(settings: Settings, running: ExitStack) -> str:
    command, environment = command_line("dashboard", "--port", 0), child_environment(settings)
    child = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
    running.enter_context(child)
    running.callback(child.terminate)
    assert child.stdout
    return child.stdout.readline().split()[-1]


def _visit(browser: Any, url: str, settings: Settings) -> dict[str, float]:
    for agent in SOURCES:  # The rows stand still, as under a worker with nothing to do.
        Checkpoints(settings, agent).beat({0: 0})
    with browser.new_context(viewport={"width": 1360, "height": 1100}) as context:
        others = [selector for _, selector in OTHER_PAGES.values()]
        context.add_init_script(
            STOPWATCH % [ROWS, JOBS, VERDICT, TREND, CHART, SPECTRUM, INDICATOR, *others]
        )
        page = context.new_page()

        def open_page(path: str, *selectors: str) -> list[float]:
            page.goto(url + path, wait_until="commit")
            page.wait_for_function("s => window.seen?.[s]", arg=selectors[-1], polling=100)
            seen = page.evaluate("seen")
            page.wait_for_load_state("networkidle")
            return [seen[selector] / 1000 for selector in selectors]

        (fleet,) = open_page("", ROWS)
        began = time.perf_counter()
        page.get_by_label("Search").fill("asset-9999")
        page.get_by_role("link", name="asset-9999").wait_for()
        search = time.perf_counter() - began
        (work,) = open_page("worklist", JOBS)
        pages = {title: open_page(*where)[0] for title, where in OTHER_PAGES.items()}
        verdict, trend, cold = open_page("asset?name=pump-1", VERDICT, TREND, CHART)
        (warm,) = open_page("asset?name=pump-1&channel=1", CHART)
        spectrum, indicator = open_page("asset?name=pump-1#signal", SPECTRUM, INDICATOR)
    return {
        f"Fleet page, {ASSETS:,} assets": fleet,
        "A search in it": search,
        "Its work list": work,
        **pages,
        f"Asset with {HISTORY:,} measurements: verdict": verdict,
        "Its trend drawn": trend,
        "Its trend interactive, first visit": cold,
        "Its trend interactive, scripts cached": warm,
        "Its evidence: the spectrum over the baseline": spectrum,
        "Its evidence: an indicator's two years": indicator,
    }
