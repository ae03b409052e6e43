"""A dashboard on a running pipeline, and Chromium, for the dashboard's and the report's tests."""

import functools
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import httpx
import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from spallwatch.agents.chain import Chain
from spallwatch.dashboard.report import Report
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import SECOND_US, now_us
from spallwatch.schemas.stages import SOURCES
from spallwatch.simulator.asset import Asset
from spallwatch.simulator.machine import Machine
from spallwatch.store import redis
from spallwatch.store.checkpoints import Checkpoints
from tests.harness.servers import wait_for

HOSTILE = [
    """<img src=x onerror="window.hit=1"></script><b>""",
    "=1+1 & 'a' \"b\" #?%2F+",
    "../a/b\\c",
    "..",
]
TOKEN = "correct-horse-battery"
ONSET, LENGTH = 40, 100
INTERVAL_US = 600 * SECOND_US
MACHINE = Machine()
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--no-first-run",
]
# The first two are pages behind the address bar, which cost each new window most of a second.
# The list replaces Playwright's own, so it repeats those that bear on input or the network.
_UNWANTED = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding,DestroyProfileOnBrowserClose,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,"
    "LensOverlay,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,AimEnabled,"
    "PreconnectToSearch"
)


def simulated(name, fault=None, site="north"):
    # Tests stop part of the way through a life, so a result has to stay fresh for a day.
    facts = Facts(
        site=site, machine=name, orders=MACHINE.orders, rpm=MACHINE.rpm, interval_s=86_400
    )
    return Asset(name, MACHINE, fault=fault, onset=ONSET, failure=LENGTH - 1, facts=facts)


class Feeder:
    """Sends simulated assets' measurements, the last possible one being taken about now."""

    def __init__(self, client, assets):
        self.client, self.assets = client, {asset.name: asset for asset in assets}
        self.start = now_us() - LENGTH * INTERVAL_US
        client.register({asset.name: asset.facts for asset in assets})

    def time(self, index):
        return self.start + index * INTERVAL_US

    def send(self, name, indices, **changes):
        asset = replace(self.assets[name], **changes)
        for index in indices:
            self.client.send_record(asset.measurement(index, self.time(index)))
        self.client.flush()


@contextmanager
def dashboard(commands, settings=None):
    """An HTTP client for a dashboard that runs as `spallwatch dashboard` does."""
    child = commands.start("dashboard", "--port", 0, settings=settings)
    child.wait_for("Dashboard: ")
    url = re.search(r"Dashboard: (\S+)", child.output)[1]
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
        http.child, http.settings = child, settings or commands.settings
        yield http


def store_rows(settings, rows):
    """Put rows into the fleet view, as the alert agent would."""
    client = redis.connect(settings)
    client.hset(settings.key("fleet"), mapping={n: msgspec.json.encode(r) for n, r in rows.items()})
    client.zadd(settings.key("fleet-changes"), dict.fromkeys(rows, client.time()[0]))


def seem_live(settings):
    """The stored rows then stand still, as under a worker with nothing to do."""
    for agent in SOURCES:
        Checkpoints(settings, agent).beat(dict.fromkeys(range(settings.partitions), 0))
    client = redis.connect(settings)
    for beat in client.scan_iter(settings.key("*", "behind")):
        client.persist(beat)


def wait_until_live(http):
    wait_for(lambda: http.get("/api/status").json()["state"] == "live", what="a live pipeline")


@contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = [*_OFFLINE, f"--disable-features={_UNWANTED}"]
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


@contextmanager
def tab(browser, home, **options):
    """A page. It fails the test on a script error, a breach of the policy or a foreign request."""
    context = browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options)
    page, problems = context.new_page(), []
    page.set_default_timeout(30_000)

    def on_console(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def on_request(request):
        if not request.url.startswith((home, "data:", "blob:")):
            problems.append(request.url)

    page.on("console", on_console)
    page.on("request", on_request)
    page.on("pageerror", lambda error: problems.append(error.stack))
    try:
        yield page
    finally:
        context.close()
    assert not problems, problems


def sign_in(page, token=TOKEN):
    page.get_by_label("Access token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def fill_in(page, where, button, **fields):
    """Opens a dialog and fills in its fields by their labels. Returns the dialog."""
    where.get_by_role("button", name=button, exact=True).click()
    dialog = page.locator("dialog[open]")
    for label, value in fields.items():
        field = dialog.get_by_label(re.compile(f"^ ?{label.replace('_', ' ')}"))
        if value is True:
            field.check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
    return dialog


def act(page, where, button, confirm, **fields):
    dialog = fill_in(page, where, button, **fields)
    dialog.get_by_role("button", name=confirm).click()
    expect(dialog).to_have_count(0)


def drawn(page, name):
    """Scrolls to a chart, and returns its traces by name once Plotly has drawn it."""
    card = page.locator(f"[data-chart={name}]").first
    # A card may move once its figure has come, and is drawn only while it is in view.
    look = """card => {
        card.scrollIntoView({block: "nearest"});
        return "drawn" in card.dataset;
    }"""
    page.wait_for_function(look, arg=card.element_handle(), polling=100)
    traces = card.locator(".plot").evaluate("plot => plot.data")
    return {trace.get("name"): trace for trace in traces}


def assert_outer_race_evidence(page):
    """The cursors stand at the simulated BPFO's harmonics, and the highest peak under one."""
    *others, envelope = drawn(page, "envelope").values()
    (cursor,) = (trace for trace in others if trace["name"].startswith("BPFO"))
    assert cursor["visible"] is True
    cursors_hz = np.array(cursor["x"][::3])
    assert cursors_hz == pytest.approx(np.arange(1, 9) * MACHINE.orders[0] * MACHINE.rpm / 60, 0.02)
    assert np.abs(cursors_hz - envelope["x"][np.argmax(envelope["y"])]).min() < 4


@functools.cache
def worn_out():
    """Each outcome in the life of a bearing with an outer race defect."""
    asset, start = simulated(HOSTILE[0], "outer"), 1_700_000_000 * SECOND_US
    chain = Chain(asset.facts)
    return [chain.feed(asset.measurement(i, start + i * INTERVAL_US)) for i in range(LENGTH)]


def fed(outcomes, **options):
    report = Report(**options)
    for outcome in outcomes:
        report.feed(outcome)
    return report
