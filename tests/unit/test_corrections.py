"""What an operator tells the stages: outcomes, new baselines and replacements."""

import itertools

import numpy as np
import pytest

from spallwatch import BadInput, Facts
from spallwatch.agents import alert
from spallwatch.agents.admission import Admission
from spallwatch.api.alerts import Selection
from spallwatch.api.outcomes import detector_records
from spallwatch.archive.lessons import of_period
from spallwatch.archive.lives import lives
from spallwatch.models import lessons, wording
from spallwatch.models.health.running import RunningTime
from spallwatch.models.limits import DEFAULT
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.reading_names import named_readings
from spallwatch.schemas.records import Command
from tests.harness import STORED
from tests.harness.rig import SOUND, Rig, line_at_1x
from tests.unit.test_archive import fill
from tests.unit.test_cases import HOUR, Dictated

STEP = 600 * SECOND_US
KNOWN = Facts(orders=SOUND.orders, rpm=1800)
_IDS = map(str, itertools.count())


class Told(Rig):
    """Its state is stored and read back around each command, as after a restart."""

    def __init__(self, facts=None, healthy=25, **settings):
        super().__init__(facts, **settings)
        self.features, self.records = [], []
        self.run(healthy)

    def send(self, *arguments, **options):
        state = super().send(*arguments, **options)
        self.features.append(self.last.features)
        self.records += [self.last.denoised, self.last.rul, *self.last.alerts]
        return state

    def tell(self, action, **fields):
        """Returns the notice as the last topic has it."""
        self.restore(self.stored())
        outcome = self.command(action, id=next(_IDS), **fields)
        self.restore(self.stored())
        self.alerts += outcome.alerts
        self.records += [outcome.rul, *outcome.alerts]
        return outcome.rul

    def shake(self, count, mm_s=0.0, noise_g=0.0, strength=0):
        """With a line at 1x of this velocity, and with more noise."""
        line = line_at_1x(mm_s)
        return [self.send(self.window(strength) + line + self.noise(noise_g)) for _ in range(count)]

    def accept(self, fault):
        self.tell("resolve", case=fault, found="normal", level=self.row.cases[fault].level)

    @property
    def row(self):
        return alert.view(self.chain.states["alert"])

    @property
    def open(self):
        return set(self.row.cases)


@pytest.mark.parametrize(
    ("facts", "healthy", "condition", "worse"),
    [
        (None, 25, {"mm_s": 5}, {"mm_s": 14}),
        (None, 25, {"noise_g": 0.6}, {"noise_g": 1.8}),
        (KNOWN, 25, {"strength": 0.5}, {"strength": 3}),
        (Facts(iso_class="medium-rigid"), 0, {"mm_s": 3.3}, {"mm_s": 6}),
        (None, 0, {"noise_g": 2.5}, {"noise_g": 5}),
        (KNOWN, 0, {"strength": 0.5}, {"strength": 3}),
        (Facts(method="paper"), 55, {"noise_g": 0.3}, {"noise_g": 1.2}),
    ],
    ids=["a line", "noise", "impacts", "ISO zone", "gross level", "diagnosis", "paper"],
)
def test_a_false_alarm_is_not_raised_again_until_it_is_worse(facts, healthy, condition, worse):
    pump = Told(facts, healthy)
    pump.shake(25, **condition)
    (fault,) = pump.open
    pump.accept(fault)
    assert (pump.row.health.state, pump.row.findings, pump.open) == ("normal", [], set())

    count = len(pump.alerts)
    for _ in range(2):
        pump.time += 30 * HOUR  # A plain resolution would have run out.
        assert pump.shake(12, **condition)[-1] == "normal"
        pump.shake(8)
    assert [one for one in pump.alerts[count:] if one.kind != "sensor"] == []
    pump.shake(10, **worse)
    assert pump.open - {"sensor"}


def test_a_different_fault_is_still_raised_in_the_accepted_condition():
    pump = Told(KNOWN)
    pump.shake(10, mm_s=5)
    pump.accept("unbalance")
    pump.shake(10, mm_s=5, strength=0.5)
    assert pump.open == {"bearing"}


@pytest.mark.parametrize(
    ("accepted", "other"), [("unbalance", "bearing"), ("bearing", "unbalance")]
)
def test_a_false_alarm_does_not_hide_another_open_fault(accepted, other):
    pump = Told()
    pump.shake(6, mm_s=5)
    pump.shake(8, mm_s=5, strength=2)
    assert pump.open == {accepted, other}
    pump.accept(accepted)
    assert pump.row.health.state != "normal"
    pump.shake(30, mm_s=5, strength=2)
    assert pump.open == {other} == {one.fault for one in pump.row.findings}


def test_the_condition_that_raised_the_case_is_accepted_though_it_has_eased():
    pump = Told()
    pump.shake(20, mm_s=5)
    pump.shake(6)
    pump.accept("unbalance")
    assert set(pump.shake(10, mm_s=5)) == {"normal"}


def test_a_false_alarm_chosen_for_a_warning_does_not_teach_the_danger():
    pump = Told(Facts(iso_class="medium-rigid"))
    pump.shake(8, mm_s=8)
    assert pump.tell("resolve", case="unbalance", found="normal", level="warning").refused
    assert pump.shake(3, mm_s=8) == ["danger"] * 3 and pump.open == {"unbalance"}


def test_an_outcome_is_on_the_alert():
    pump = Told()
    pump.shake(6, mm_s=5)
    pump.tell("resolve", case="unbalance", found="looseness", done="Tightened", work_order="W-1")
    last = pump.alerts[-1]
    assert (last.found, last.done, last.work_order) == ("looseness", "Tightened", "W-1")
    assert last.reason == "Found looseness. Done: Tightened."


def test_a_new_baseline_from_now_keeps_the_bearings_age():
    pump = Told()
    pump.shake(6, noise_g=0.8)
    assert pump.open
    pump.tell("rebaseline")
    assert pump.shake(25, noise_g=0.8)[-1] == "normal" and not pump.open
    assert pump.health.running_s == 55 * 600


def test_a_baseline_from_a_period_shows_what_was_learned_as_normal_since():
    sound, pump = Told(healthy=10), Told(healthy=0)
    assert pump.shake(25, noise_g=0.8)[-1] == "normal"
    assert pump.tell("rebaseline", at=0, learn=lessons.pack(sound.features[:4])).refused
    assert pump.tell("rebaseline", at=0, learn=b"\x01").refused
    assert not pump.tell("rebaseline", at=0, learn=lessons.pack(sound.features)).refused
    assert "learning" not in pump.shake(6, noise_g=0.8)[4:] and pump.open


def test_a_baseline_from_a_period_learns_archived_readings(tmp_path):
    def read(count, mm_s):
        for _ in range(count):
            pump.time += STEP
            values = {"Velocity RMS (mm/s)": mm_s * pump.rng.uniform(0.95, 1.05)}
            pump.records.append(pump.chain.feed(named_readings("a", pump.time, values)).rul)
        return pump.records[-1].health.state

    pump = Told(healthy=0)
    assert read(60, 1.2) == "normal"
    sound = Command(id="sound", asset="a", time=pump.time + 1, action="rebaseline", at=0)
    pump.tell("rebaseline")
    assert read(60, 3.8) == "normal"
    learn = of_period(fill(tmp_path, pump.records), sound, [])
    assert not pump.tell("rebaseline", at=0, learn=learn).refused
    assert read(20, 3.8) in ("abnormal", "danger")


def failed(facts=KNOWN):
    pump = Told(facts)
    pump.run(10, 3)
    assert pump.open == {"bearing"}
    return pump


def test_a_replacement_recorded_later_has_its_own_life_and_age():
    pump = failed()
    swapped = pump.time
    pump.run(24)
    notice = pump.tell("replace", failed=True, at=swapped, learn=lessons.pack(pump.features))
    assert (notice.life_s, notice.age_s) == (34 * 600, 24 * 600)
    assert not pump.open and pump.alerts[-1].found == "bearing"
    assert pump.run(1) == ["normal"]  # The 24 measurements have been learned.
    assert pump.health.running_s == 25 * 600
    pump.run(5, 1)
    assert pump.open == {"bearing"}


def test_the_old_bearings_last_windows_do_not_become_the_new_baseline():
    for dated in (True, False):
        pump = failed()
        swapped = pump.time + 10 * STEP
        pump.tell(
            "replace", failed=True, time=swapped + 1, at=swapped if dated else None, user="Ana"
        )
        assert (pump.open == {"bearing"}) == dated == bool(pump.row.awaited)
        assert set(pump.run(10, 3)) == {"abnormal" if dated else "learning"}
        assert pump.run(25)[-1] == "normal" and pump.health.running_s == 24 * 600
        assert [event for _, event in pump.events if event != "escalated"] == ["raised", "resolved"]
        assert pump.alerts[-1].user == "Ana" and not pump.row.awaited
        pump.run(5, 1)
        assert pump.open == {"bearing"}


def test_a_second_record_of_a_swap_is_refused_unless_it_is_called_another():
    pump = failed()
    pump.tell("replace", failed=True, user="Ana")
    assert "by Ana, as a failure" in pump.tell("replace", user="Ben").refused
    pump.run(6)
    assert pump.tell("replace", user="Ben").refused
    assert pump.tell("replace", at=pump.time - 8 * STEP).refused
    assert all(list(pump.row.receipts.values())[1:])
    pump.run(1)
    assert pump.health.running_s == 6 * 600
    assert pump.tell("replace", again=True).life_s == 6 * 600


@pytest.mark.parametrize("since", [0, 25])
def test_withdrawing_a_replacement_brings_back_the_case_the_baseline_and_the_age(since):
    pump = failed()
    level = pump.row.cases["bearing"].level
    pump.tell("replace")
    pump.run(since, 3)
    pump.tell("withdraw")
    assert pump.row.cases["bearing"].level == pump.row.findings[0].level == level
    pump.run(2, 3)
    assert pump.health.level_db > 15 and pump.last.rul.rul and pump.open == {"bearing"}
    assert pump.health.running_s == pytest.approx((36 + since) * 600, abs=600)
    assert pump.tell("withdraw").refused


def test_correcting_a_time_that_was_too_early_unlearns_the_old_bearing():
    pump = failed()
    swapped = pump.time
    first = pump.tell("replace", at=swapped - 8 * STEP, learn=lessons.pack(pump.features))
    pump.run(22)
    learn = lessons.pack(pump.features)
    notice = pump.tell("correct", replacement=first.id, at=swapped, failed=True, learn=learn)
    assert (notice.life_s, notice.age_s) == (34 * 600, 22 * 600)
    assert pump.run(2) == ["normal"] * 2 and not pump.open
    assert pump.tell("correct", failed=False).at == swapped
    pump.tell("withdraw")
    assert pump.open == {"bearing"}


@pytest.mark.parametrize("dated", [True, False])
def test_windows_uploaded_after_the_record_count_to_the_old_bearings_life(dated, tmp_path):
    pump = failed()
    swapped = pump.time + 10 * STEP
    pump.tell("replace", failed=True, time=swapped + 1, at=swapped if dated else None)
    pump.run(10, 3)
    pump.run(25)
    old, new = lives(history := fill(tmp_path, pump.records))
    assert (old.count, old.failed, old.end, new.count) == (45, True, swapped, 25)
    assert new.running_s == 24 * 600
    (record,) = detector_records(history, Selection())
    assert (record.raised, record.confirmed, record.missed) == (1, 1, 0)


def test_the_archive_gives_each_result_the_age_that_a_back_dated_replacement_implies(tmp_path):
    pump = failed()
    swapped = pump.time
    pump.run(10)
    pump.tell("replace", failed=True, at=swapped)
    pump.run(10)
    old, new = lives(fill(tmp_path, pump.records))
    assert (old.running_s, new.running_s) == (34 * 600, 19 * 600)
    assert [r.health.running_s for r in new.results()] == [n * 600 for n in range(20)]


def test_a_detectors_record_follows_a_correction_and_a_withdrawal(tmp_path):
    def counts(name):
        (record,) = detector_records(fill(tmp_path / name, pump.records), Selection())
        return record.raised, record.confirmed, record.unchecked, record.open, record.warning_s

    pump = failed()
    flagged_s = (pump.time - pump.alerts[0].time) / SECOND_US
    pump.tell("replace")
    assert counts("planned") == (1, 0, 1, 0, None)
    pump.tell("correct", failed=True)
    assert counts("failed") == (1, 1, 0, 0, flagged_s)
    pump.tell("withdraw")
    assert counts("withdrawn") == (1, 0, 0, 1, None)


def test_a_replacement_cannot_lie_in_the_future():
    with pytest.raises(BadInput, match="future"):
        Told(healthy=0).tell("replace", at=HOUR)


def test_the_running_time_at_a_past_moment_leaves_out_the_stops():
    running, runs = RunningTime(), np.random.default_rng(0).random(40) < 0.7
    so_far = []
    for index, on in enumerate(runs):
        running.update(index * STEP, 1.0, on, DEFAULT)
        so_far.append(running.seconds)
    assert [running.at(index * STEP) for index in range(40)] == pytest.approx(so_far)


def test_a_mute_and_each_acknowledgement_keep_their_own_names():
    pump = Dictated()
    pump.measure("abnormal")
    pump.command("mute", case="bearing", until=100 * HOUR, user="Ana")
    for user in ("Ben", "Cy", "Ben"):
        pump.command("acknowledge", id=next(_IDS), case="bearing", user=user)
    case = pump.row.cases["bearing"]
    assert (case.muted_by, case.acknowledged_by, case.user) == ("Ana", ["Ben", "Cy"], "Ben")
    (unmuted,) = pump.command("unmute", case="bearing", user="Cy").alerts
    assert (unmuted.event, unmuted.user, unmuted.muted_until) == ("unmuted", "Cy", None)


@pytest.mark.parametrize("action", ["mute", "acknowledge", "resolve"])
def test_what_was_chosen_for_a_warning_does_not_silence_the_danger(action):
    pump = Dictated()
    pump.measure("abnormal", "danger")
    told = pump.command(action, case="bearing", level="warning", until=100 * HOUR, cause="Seen")
    assert told.alerts == [] and pump.row.receipts == {told.rul.id: wording.ESCALATED}


def test_the_quiet_day_counts_from_the_resolution():
    pump = Dictated()
    pump.measure("abnormal")
    pump.time += 23 * HOUR  # A daily sensor's next measurement is an hour away.
    pump.command("resolve", case="bearing", cause="Regreased")
    assert pump.measure(*["abnormal"] * 23) == []
    assert pump.measure("abnormal") == [("bearing", "raised", "warning")]


def test_a_window_from_before_the_resolution_does_not_shorten_the_quiet_day():
    pump = Dictated()
    pump.measure("abnormal")
    pump.command("resolve", case="bearing", cause="Regreased", time=pump.time + 20 * HOUR)
    assert pump.measure(*["abnormal"] * 40) == []


def test_a_silence_is_reported_again_only_after_a_resolution_and_never_once_retired():
    state, facts = Admission(), Facts(interval_s=600)
    state.advance(HOUR, HOUR)
    for action, hours, silent in [("silence", 2, 0), ("resolve", 3, 1), ("retire", 4, 0)]:
        state.note(action, hours * HOUR)
        assert not state.is_silent(facts, hours * HOUR + 2 * STEP, 300)
        assert state.is_silent(facts, (hours + 1) * HOUR, 300) == silent
    state.note("resolve", 5 * HOUR)
    assert not state.is_silent(facts, 99 * HOUR, 300)


def test_the_quiet_day_also_ends_where_old_recordings_are_played():
    pump = Dictated()
    pump.measure("abnormal")
    pump.command("resolve", case="bearing", cause="Regreased", time=10**15)
    assert pump.measure(*["abnormal"] * 25) == [("bearing", "raised", "warning")]


def test_accepted_and_open_conditions_that_were_stored_by_indicator_still_hold():
    """0.3.0 stored the sample after the same steps."""
    pump = Told()
    pump.shake(10, mm_s=5)
    pump.accept("unbalance")
    pump.shake(8, mm_s=5, strength=2)
    pump.tell("replace")
    pump.restore(pump.stored() | {"health": (STORED / "health-3.state").read_bytes()})
    assert "abnormal" not in pump.shake(8, mm_s=5)
    pump.tell("withdraw")
    pump.accept("bearing")
    assert set(pump.shake(8, mm_s=5, strength=2)[-3:]) == {"normal"}
    pump.shake(8, mm_s=12, strength=2)
    assert "unbalance" in pump.open
