"""What the fleet's rows come to: states, order and filters."""

from itertools import pairwise

import pytest

from spallwatch.dashboard.board import doubted, entry
from spallwatch.dashboard.pipeline import AgentLag, judge
from spallwatch.dashboard.queries import FleetQuery, open_cases
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Diagnosis, Health, Rul
from tests.harness.examples import a_case, a_fleet_row

NOW, HOUR = 10**15, 3600 * 10**6


def asset(name="a", state="normal", *, site=None, life=None, fault=None, **more):
    level_db, condition = more.pop("level_db", 0.0), more.pop("condition", "normal")
    row = a_fleet_row(
        time=more.pop("time", NOW),
        health=Health(state, "", level_db, condition=condition),
        rul=life and Rul(life, life, life, "trend"),
        diagnosis=fault and Diagnosis(fault=fault, confidence=1, reason=""),
        **more,
    )
    return entry(name, row, Facts(site=site).carried())


@pytest.mark.parametrize(
    ("given", "states"),
    [
        ({}, ("normal",)),
        ({"silent": True}, ("silent",)),
        ({"state": "danger", "silent": True}, ("danger", "silent")),
        ({"state": "stopped", "condition": "danger"}, ("danger", "stopped")),
        ({"state": "sensor_fault", "condition": "abnormal"}, ("abnormal", "sensor_fault")),
        ({"cases": {"bearing": a_case()}}, ("defect",)),
        ({"cases": {"sensor": a_case(kind="sensor")}}, ("sensor_fault",)),
    ],
)
def test_nothing_hides_bad_news(given, states):
    assert asset(**given).states == states
    assert doubted(asset(**given)).states == (("stale",) if states == ("normal",) else states)


def test_worst_first_means_state_then_life_then_level():
    ordered = [
        asset("z", "danger", life=10),
        asset("y", "danger", life=20, level_db=30),
        asset("x", "abnormal", level_db=12),
        asset("w", "abnormal", level_db=9),
        asset("v", silent=True),
        entry("u", None, Facts().carried()),
        asset("a", life=99),
        asset("b", life=5, level_db=2),
    ]
    assert all(worse.rank < better.rank for worse, better in pairwise(ordered))


FLEET = [
    asset("Pump 1", "danger", site="north", life=100, fault="outer", trend_db=list(range(10))),
    asset("fan 1", "abnormal", site="south", life=9000, fault="inner", time=NOW - 5 * HOUR),
    entry("pump 2", None, Facts(site="north").carried()),
    asset("fan 2", trend_db=[0, 9, 0, 0, 0, 0, 0, 0, 0, 9]),
]


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"q": "NORTH pump"}, [0, 2]),
        ({"site": ""}, [3]),
        ({"state": "unheard"}, [2]),
        ({"trend": "rising"}, [0]),
        ({"trend": "steady"}, [3]),
        ({"fault": "inner"}, [1]),
        ({"rul_max_s": 1000}, [0]),
        ({"rul_min_s": 0}, [0, 1]),
        ({"seen_within_s": 3600}, [0, 3]),
        ({"unseen_for_s": 3600}, [1, 2]),
        ({"group": "site"}, [0, 2, 1, 3]),
        ({"offset": 1, "limit": 2}, [1, 2]),
    ],
)
def test_filters(filters, found):
    query = FleetQuery(**filters)
    assert query.page(query.listed(query.placed(query.filtered(FLEET, NOW)))) == [
        FLEET[index] for index in found
    ]


def test_a_mute_that_has_run_out_is_new_again_even_on_a_silent_asset():
    case = a_case(kind="silence", muted_until=NOW)
    silent = [asset(cases={"silence": case})]
    assert [open_cases(silent, now)[0].status for now in (NOW - 1, NOW)] == ["muted", "new"]


@pytest.mark.parametrize(
    ("seconds", "state"), [((0, 1), "live"), ((40, 40), "lagging"), ((0, None), "stopped")]
)
def test_pipeline_is_judged_over_the_whole_chain(seconds, state):
    assert (
        judge({str(n): AgentLag(records=5, seconds=s) for n, s in enumerate(seconds)}).state
        == state
    )
