"""Pairing a replay's alerts with the live ones."""

from spallwatch.replay.comparison import compare
from tests.harness.examples import an_alert


def case(name, *events, kind="bearing"):
    return [
        an_alert(kind=kind, case=name, time=time, event=event, level=level)
        for time, event, level in events
    ]


def verdicts(live, replay, start=0):
    return [(d.event, d.verdict) for d in compare(live, replay, {"a": (start, 1000)})]


def test_each_step_of_a_case_is_earlier_later_new_or_missing():
    live = case("1", (100, "raised", "warning"), (200, "escalated", "danger"))
    replay = case("2", (90, "raised", "warning"), (210, "escalated", "danger"))
    assert verdicts(live, replay) == [("raised", "earlier"), ("escalated", "later")]
    assert verdicts(live, []) == [("raised", "missing"), ("escalated", "missing")]
    assert verdicts(live[:1], live) == [("raised", "same"), ("escalated", "new")]


def test_a_false_alarm_that_cleared_is_not_an_early_warning():
    live = case("1", (100, "raised", "warning"))
    blip = case("2", (95, "raised", "warning"), (98, "cleared", "warning"))
    assert verdicts(live, blip + case("3", (150, "raised", "warning"))) == [
        ("raised", "new"),
        ("cleared", "new"),
        ("raised", "later"),
    ]


def test_an_alert_in_the_warm_up_counts_only_as_a_partner():
    early = case("2", (10, "raised", "warning"))
    assert verdicts(case("1", (100, "raised", "warning")), early, start=50) == [
        ("raised", "earlier")
    ]
    assert verdicts([], early, start=50) == []


def test_a_case_raised_as_a_danger_is_one_alert_that_can_match_an_escalation():
    sudden = case("1", (100, "raised", "danger"))
    gradual = case("2", (80, "raised", "warning"), (100, "escalated", "danger"))
    assert verdicts(sudden, sudden) == [("raised", "same")]
    assert verdicts(gradual, sudden) == [("escalated", "same"), ("raised", "later")]


def test_silences_and_what_live_saw_after_the_range_are_left_out():
    live = case("1", (5, "raised", "warning"), kind="silence") + case(
        "2", (1001, "raised", "danger")
    )
    assert verdicts(live, []) == []
