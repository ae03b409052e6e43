"""Two people act on cases, baselines and replacements: in a browser, a terminal and Python.

Each test has assets of its own. The last ones restart everything, and replay all that was done.
"""

import json
import re
from contextlib import contextmanager
from datetime import timedelta, timezone

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from spallwatch import BadInput, Client, Facts, Refused, Rule
from spallwatch.archive.history import History
from spallwatch.archive.lives import lives
from spallwatch.schemas.measurement import SECOND_US, iso, measurement, now_us, to_datetime
from spallwatch.store.fleet import FleetView
from tests.harness.cli import call
from tests.harness.dashboards import HOSTILE, act, dashboard, fill_in, tab, wait_until_live
from tests.harness.processes import Kafka
from tests.harness.rig import SOUND, line_at_1x
from tests.harness.servers import Commands, wait_for
from tests.harness.streams import drain

STEP, HOUR, HEALTHY = 600 * SECOND_US, 3600 * SECOND_US, 25
ZONE, ZONE_NAME = timezone(timedelta(hours=5.5)), "Asia/Kolkata"
WARNING, DANGER, WORN = {"mm_s": 3.5}, {"mm_s": 14}, {"strength": 3}


class Plant:
    """Its assets are measured every ten minutes, beginning 23 hours ago."""

    def __init__(self, settings, commands, client, kafka):
        self.settings, self.commands, self.client, self.kafka = settings, commands, client, kafka
        self.fleet, self.history = FleetView(settings), History(settings.archive_folder)
        self.start, self.times = now_us() // HOUR * HOUR - 23 * HOUR, {}
        self.rng = np.random.default_rng(0)
        self.worker, self.archiver = commands.start("worker"), commands.start("archive")

    def send(self, asset, time, mm_s=0.0, strength=0):
        samples = SOUND.window(self.rng, "outer", strength, 1800) + line_at_1x(mm_s)
        self.client.send_record(measurement(asset, time, samples, rate_hz=SOUND.rate_hz, unit="g"))

    def measure(self, asset, count, **condition):
        """Returns the asset's row once they are judged."""
        if asset not in self.times:
            facts = Facts(orders=SOUND.orders, rpm=1800, interval_s=86_400)
            self.client.register({asset: facts})
        for _ in range(count):
            self.times[asset] = self.times.get(asset, self.start) + STEP
            self.send(asset, self.times[asset], **condition)
        self.client.flush()
        wait_for(lambda: getattr(self.fleet.row(asset), "time", 0) == self.times[asset])
        return self.fleet.row(asset)

    def troubled(self, asset, **condition):
        """Returns its one case."""
        self.measure(asset, HEALTHY)
        (case,) = self.measure(asset, 10, **condition).cases.values()
        return case

    def archived(self, asset):
        wait_for(lambda: self.times[asset] in self.history.trend(asset)["time"])

    def cli(self, *arguments, status=0):
        return call(self.settings, "alerts", *arguments, status=status).output

    def events(self, asset):
        return self.http.get("/api/asset/events", params={"name": asset}).json()


@pytest.fixture(scope="module")
def plant(new_settings, tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as kafka:  # its own, since a test freezes it
        settings = new_settings(kafka=kafka.address, partitions=1, tick_s=0.5, min_silence_s=1)
        with Commands(settings) as commands, Client(settings) as client:
            plant = Plant(settings, commands, client, kafka)
            with dashboard(commands) as plant.http:
                wait_until_live(plant.http)
                yield plant


def user(name):
    @pytest.fixture(scope="module")
    def page(browser, plant):
        home = str(plant.http.base_url)
        with tab(browser, home, base_url=home, timezone_id=ZONE_NAME) as page:
            page.route("**/plotly.min.js*", lambda route: route.abort())  # No chart is needed.
            page.route("**/static/asset.js*", lambda route: route.abort())
            page.goto("/")
            page.evaluate("name => localStorage.setItem('user', name)", name)
            yield page

    return page


ana, ben = user("Ana"), user("Ben")


def visit(asset, *pages):
    for page in pages:
        page.goto(f"/asset?name={asset}")


def confirm(dialog):
    dialog.locator(".primary").click()
    return dialog


def local(time_us):
    return f"{to_datetime(time_us).astimezone(ZONE):%Y-%m-%dT%H:%M}"


def shows(page, *events):
    for event in events:
        expect(page.locator(".timeline")).to_contain_text(re.compile(event, re.S))


@contextmanager
def frozen(process):
    psutil.Process(process.pid).suspend()
    try:
        yield
    finally:
        psutil.Process(process.pid).resume()


def test_a_mute_and_each_acknowledgement_show_their_own_names_and_a_mute_can_end(plant, ana, ben):
    plant.troubled("shared", **WARNING)
    visit("shared", ana, ben)
    act(ana, ana, "Mute", "Mute")
    second = fill_in(ana, ana, "Acknowledge")
    act(ben, ben, "Acknowledge", "Acknowledge")
    ben.reload()
    expect(ben.locator(".case b")).to_have_text(["Acknowledged by Ben", re.compile("by Ana$")])
    confirm(second)
    expect(ana.locator(".case")).to_contain_text("Acknowledged by Ben and Ana")
    assert re.search("acknowledged by Ben and Ana, muted until .* by Ana", plant.cli("list"))
    (job,) = plant.http.get("/api/worklist").json()["jobs"]
    assert (job["status"], job["user"]) == ("muted", "Ana")
    act(ben, ben, "Unmute", "Unmute")
    expect(ben.locator(".case")).not_to_contain_text("Muted")
    shows(ben, "unmuted[^.]*?by Ben")


def test_a_mute_chosen_for_a_warning_does_not_silence_the_danger(plant, ana):
    assert plant.troubled("worsening", **WARNING).level == "warning"
    visit("worsening", ana)
    dialog = fill_in(ana, ana, "Mute")
    plant.measure("worsening", 6, **DANGER)
    expect(ana.locator(".case")).to_contain_text("danger")
    expect(confirm(dialog)).to_contain_text("has escalated to danger")
    said = plant.cli("mute", "worsening", "--until", "1h", "--level", "warning", status=1)
    assert "Nothing was done" in said and "has escalated" in said
    assert plant.fleet.row("worsening").cases["unbalance"].muted_until is None


def test_an_outcome_is_kept_and_the_quiet_day_counts_from_it(plant, ana):
    plant.troubled("daily", **WARNING)
    visit("daily", ana)
    told = {"What_was_found": "unbalance", "What_was_done": HOSTILE[0], "Work_order": "WO-7"}
    act(ana, ana, "Resolve", "Resolve", **told)
    expect(ana.locator("#toast")).to_have_text("Resolved.")
    shows(ana, f"by Ana.*Found unbalance. Done: {re.escape(HOSTILE[0])}.*Work order WO-7")
    last = plant.events("daily")[-1]
    assert (last["found"], last["done"], last["work_order"]) == tuple(told.values())
    assert not plant.measure("daily", 3, **WARNING).cases


def test_a_resolved_silence_is_raised_again(plant, ben):
    plant.measure("mute", 2)
    plant.client.register({"mute": Facts(interval_s=0.5)})

    def case_id():
        return getattr(plant.fleet.row("mute").cases.get("silence"), "id", None)

    first = wait_for(case_id)
    visit("mute", ben)
    dialog = fill_in(ben, ben, "Resolve", What_was_found="sensor")
    expect(dialog.get_by_text("three more of its intervals")).to_be_visible()
    expect(dialog.locator("[value=normal]")).to_have_attribute("disabled", "")
    expect(confirm(dialog)).to_have_count(0)
    wait_for(lambda: case_id() not in (None, first), 30)
    with pytest.raises(BadInput, match="no condition to learn"):
        plant.client.command("mute", "resolve", case="silence", found="normal")


def test_a_false_alarm_turns_the_asset_green_until_it_is_worse(plant, ana, ben):
    plant.troubled("process", **WARNING)
    visit("process", ana)
    dialog = fill_in(ana, ana, "Resolve", What_was_found="normal")
    expect(dialog.get_by_text("The baseline learns this condition")).to_be_visible()
    confirm(dialog)
    expect(ana.locator("h1")).to_have_text("process Normal")
    assert plant.measure("process", 10, **WARNING).health.state == "normal"
    visit("process", ben)
    shows(ben, "by Ana.*False alarm: this is normal")
    assert plant.measure("process", 6, **DANGER).cases  # within the day that a resolution gives


def test_a_new_baseline_from_now_is_no_new_bearing(plant, ben):
    plant.troubled("rebuilt", **WARNING)
    visit("rebuilt", ben)
    act(ben, ben, "New baseline", "Set baseline", Why="New impeller")
    row = plant.measure("rebuilt", HEALTHY, mm_s=2.5)
    assert (row.health.state, row.cases, row.health.running_s) == ("normal", {}, 59 * 600)
    shows(ben, "New baseline.*by Ben.*Learned from now on. New impeller")
    assert plant.client.replacements("rebuilt") == []


def test_a_baseline_from_back_filled_data_shows_a_fault_that_was_learned_as_normal(plant, ana):
    assert plant.measure("inherited", HEALTHY, mm_s=2.5).health.state == "normal"
    start = plant.start - 365 * 24 * HOUR
    for hour in range(30, 0, -1):
        plant.send("inherited", start + hour * HOUR)
    plant.client.flush()
    wait_for(lambda: len(plant.history.trend("inherited")["time"]) == HEALTHY + 30)
    visit("inherited", ana)
    dialog = fill_in(ana, ana, "New baseline", from_a_past_period=True, Start=local(start))
    for hours, why in ((0.5, "holds no data"), (3, "A baseline needs")):
        dialog.get_by_label("End").fill(local(start + int(hours * HOUR)))
        expect(confirm(dialog)).to_contain_text(why)
    dialog.get_by_label("End").fill(local(start + 31 * HOUR))
    expect(confirm(dialog)).to_have_count(0)
    assert set(plant.measure("inherited", 8, mm_s=2.5).cases) == {"unbalance"}
    shows(ana, "New baseline refused", "by Ana.*Learned from a past period")


def test_a_replacement_has_a_time_is_recorded_once_and_can_be_corrected(plant, ana, ben):
    def lengths():
        found = lives(plant.history, ["swapped"])
        return [(one.count, one.failed, one.running_s / 600) for one in found]

    plant.troubled("swapped", **WORN)
    swap = plant.times["swapped"] + STEP // 2
    plant.measure("swapped", 24)
    plant.archived("swapped")
    visit("swapped", ana, ben)
    told = {"had_failed": True, "When": local(swap - 3 * STEP), "Work_order": HOSTILE[1]}
    act(ana, ana, "Record replacement", "Record", **told)
    dialog = confirm(fill_in(ben, ben, "Record replacement", was_changed_early=True))
    expect(dialog).to_contain_text("already recorded by Ana, as a failure")
    expect(dialog.get_by_label("This is another swap")).to_be_visible()
    ben.reload()
    shows(ben, "Replacement refused[^.]*?by Ben")
    assert lengths() == [(32, True, 31), (27, False, 26)]

    dialog = fill_in(ben, ben, "Correct", When=local(swap))
    expect(dialog.get_by_label("Work order")).to_have_value(HOSTILE[1])
    confirm(dialog)
    expect(ana.locator("#replacements")).to_contain_text("Recorded by Ana, corrected by Ben")
    assert lengths() == [(35, True, 34), (24, False, 23)]
    (record,) = plant.http.get("/api/asset/replacements", params={"name": "swapped"}).json()
    assert (record["time"][:16], record["failed"]) == (iso(swap)[:16], True)
    row = plant.measure("swapped", 2)
    assert (row.health.state, row.cases) == ("normal", {})
    assert plant.measure("swapped", 5, strength=1).cases  # Its baseline is the new bearing's alone.


def test_a_withdrawn_replacement_brings_back_the_case(plant, ana, ben):
    level = plant.troubled("mistaken", **WORN).level
    visit("mistaken", ana, ben)
    act(ana, ana, "Record replacement", "Record", had_failed=True)
    expect(ana.locator("h1")).to_have_text("mistaken Learning")
    act(ben, ben, "Withdraw", "Withdraw")
    expect(ana.locator(".case")).to_contain_text(f"Bearing {level}")
    shows(ana, "Replacement withdrawn[^.]*?by Ben")
    assert plant.measure("mistaken", 3, **WORN).health.condition != "normal"
    assert [one.replaced for one in lives(plant.history, ["mistaken"])] == [False]


def test_the_terminal_does_the_same(plant):
    plant.troubled("typed", **WORN)
    swap = plant.times["typed"] + 5 * STEP + 1
    assert "Muted" in plant.cli("mute", "typed", "--until", "8h", "--user", "Ana")
    assert "Unmuted" in plant.cli("unmute", "typed", "--user", "Ben")
    said = plant.cli("replace", "typed", "--planned", "--at", iso(swap), "--user", "Ana")
    assert "first measurement taken after" in said
    assert "already recorded" in plant.cli("replace", "typed", "--failed", status=1)
    assert plant.measure("typed", 5, **WORN).cases  # The old bearing's last windows come late.
    row = plant.measure("typed", HEALTHY)
    assert (row.health.state, row.cases) == ("normal", {})
    plant.archived("typed")
    (record,) = plant.client.replacements("typed")
    plant.cli("correct", "typed", record.id[:6], "--failed", "--work-order", "9", "--user", "Ben")
    plant.cli("baseline", "typed", "--from", iso(swap), "--user", "Ana")
    plant.measure("typed", 10, **WARNING)
    plant.cli("resolve", "typed", "--found", "looseness", "--done", "Tightened", "--user", "Ben")
    story = re.compile(
        r"Bearing replaced by Ana \(.*\)\. It was changed early.*"
        r"Replacement corrected by Ben .* It had failed. Work order 9.*"
        r"New baseline by Ana .* resolved by Ben. Found looseness. Done: Tightened.",
        re.S,
    )
    # The archive writes each topic's records by themselves, so later ones may show first.
    wait_for(lambda: story.search(plant.cli("history", "typed")), what="the whole history")
    assert "no such replacement" in plant.cli("withdraw", "typed", "nothing", status=1)
    assert "has been judged" in plant.cli("baseline", "tyepd", status=1)


def test_python_does_the_same_also_with_tuned_limits(plant):
    client = plant.client
    plant.measure("tuned", HEALTHY)
    rule = Rule(indicator="velocity", warning=2.0)
    client.limits.save(client.limits.read("tuned").changed(add=[rule]), user="Ana")
    (case,) = plant.measure("tuned", 6, mm_s=2.2).cases.values()
    assert client.command("tuned", "resolve", case=case.id, found="nothing").wait()
    with pytest.raises(Refused, match="not open"):
        client.command("tuned", "acknowledge", case=case.id).wait()
    first = client.command("tuned", "replace", at=to_datetime(plant.times["tuned"] - 3 * STEP))
    assert first.wait() and client.command("tuned", "withdraw", replacement=first.id).wait()
    assert client.command("tuned", "replace", failed=True).wait()
    assert "Limits changed by Ana" in plant.cli("history", "tuned")
    plant.measure("tuned", 2)


def test_with_the_worker_frozen_a_dialog_says_that_nothing_has_changed_yet(plant, ana):
    plant.troubled("patient", **WARNING)
    visit("patient", ana)
    with frozen(plant.worker):
        act(ana, ana, "Acknowledge", "Acknowledge")
        expect(ana.locator("#toast")).to_contain_text("saved, but not in effect yet")
        ana.reload()
        expect(ana.locator("#toast")).to_contain_text("saved, but not in effect yet")
        expect(ana.locator(".case")).not_to_contain_text("Acknowledged")
    expect(ana.locator("#toast")).to_have_text("patient: Acknowledged.")
    expect(ana.locator(".case")).to_contain_text("Acknowledged by Ana")


def test_with_kafka_frozen_a_dialog_says_so_and_a_second_try_counts_once(plant, ben):
    visit("patient", ben)
    wait_until_live(plant.http)
    dialog = fill_in(ben, ben, "Mute")
    with frozen(plant.kafka.process):
        expect(confirm(dialog)).to_contain_text("Not confirmed yet")
        expect(dialog.locator(".error")).to_contain_text("Kafka has not confirmed it")

    def sent():
        with ben.expect_response("**/api/cases/mute") as answer:
            confirm(dialog)
        assert answer.value.status in (202, 503)  # Kafka may still count as unavailable.
        return answer.value.ok

    wait_for(sent, 30)
    expect(dialog).to_have_count(0)
    drain(plant.settings)
    plant.cli("unmute", "patient")
    wait_for(lambda: plant.events("patient")[-1]["event"] == "unmuted")
    assert [event["event"] for event in plant.events("patient")].count("muted") == 1


def test_each_detectors_record_follows_the_outcomes_and_their_corrections(plant, ana):
    ana.goto("/alerts")
    ana.get_by_role("link", name="Outcomes").click()
    ana.get_by_role("link", name="30 days").click()
    rows = ana.locator("#outcomes tbody tr")
    expect(rows.filter(has_text="Bearing fault")).to_contain_text("Median warning")
    records = {one["detector"]: one for one in plant.http.get("/api/outcomes").json()}
    bearing, unbalance = records["bearing"], records["unbalance"]
    # The failures of "swapped" and "typed" had an alert, and that of "tuned" had none.
    assert (bearing["confirmed"], bearing["open"], bearing["missed"]) == (2, 2, 1)
    assert (unbalance["confirmed"], unbalance["false_alarms"]) == (1, 1)
    assert unbalance["other_fault"] == records["looseness"]["missed"] == 1
    expect(rows.filter(has_text="Bearing fault")).to_contain_text("2 of 2")
    typed = [json.loads(line) for line in plant.cli("outcomes", "--json").splitlines()]
    assert typed == list(records.values()) == [vars(one) for one in plant.client.outcomes()]
    assert re.search(r"bearing +2 of 2", plant.cli("outcomes"))


def test_all_of_it_outlasts_a_restart(plant, browser):
    events = {asset: plant.events(asset) for asset in plant.times if asset != "mute"}
    for child in (plant.worker, plant.archiver, plant.http.child):
        child.stop()
    plant.worker, plant.archiver = plant.commands.start("worker"), plant.commands.start("archive")
    with dashboard(plant.commands) as plant.http:
        assert {asset: plant.events(asset) for asset in events} == events
        wait_until_live(plant.http)
        with tab(browser, home := str(plant.http.base_url), base_url=home) as page:
            visit("shared", page)
            expect(page.locator(".case")).to_contain_text("Acknowledged by Ben and Ana")
    plant.measure("tuned", 1)
    assert "already recorded" in plant.cli("replace", "tuned", "--planned", status=1)
    assert "Withdrew" in plant.cli("withdraw", "tuned", "--user", "Ben")
    assert plant.measure("tuned", 1).health.running_s > HEALTHY * 600
    plant.archived("tuned")


def test_a_replay_of_all_this_gives_the_same_alerts_as_live(plant):
    def alerts(settings):
        shown = "asset", "time", "event", "level", "fault", "reason", "user", "found", "work_order"
        found = Client(settings).subscribe(start="beginning", idle_s=1)
        own = [[alert[name] for name in shown] for alert in found if alert["kind"] != "silence"]
        return sorted(own, key=lambda alert: alert[0])

    report = json.loads(call(plant.settings, "replay", "--asset", "*", "--keep", "--json").stdout)
    assert report["counts"]["same"] == len(report["alerts"]) > 12
    assert alerts(plant.settings.replace(prefix=report["prefix"])) == alerts(plant.settings)
