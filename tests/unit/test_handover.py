"""What passes between agents: parcels in memory, and the denoised signal in a byte a sample."""

import asyncio
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec.structs import replace

from spallwatch import BadInput
from spallwatch.agents.chain import Chain
from spallwatch.agents.runtime import handover
from spallwatch.agents.runtime.faust_adapter import Fetch
from spallwatch.agents.runtime.handover import Handed, Inbox
from spallwatch.dsp.vmd import denoise
from spallwatch.schemas.coded import coded, denoised_signals
from spallwatch.schemas.measurement import signals
from spallwatch.simulator.fleet import Fleet


def messages(partition, *offsets, size=1):
    return [Handed("topic", partition, at, 0, None, bytes(size), [], None) for at in offsets]


def offsets(inbox):
    parcels = iter(inbox.take, None)
    return [{p: [m.offset for m in held] for p, held in one.messages.items()} for one in parcels]


def test_a_parcel_never_spans_a_gap_in_the_offsets():
    inbox = Inbox()
    for batch in (messages(0, 1, 2), messages(1, 9), messages(0, 3), messages(0, 5)):
        inbox.put(batch, time.monotonic())
    assert offsets(inbox) == [{0: [1, 2, 3], 1: [9]}, {0: [5]}]
    assert not inbox.filled.is_set()


def test_a_parcel_never_spans_the_time_that_a_restore_of_kafka_takes():
    inbox = Inbox()
    inbox.put(messages(0, 1), time.monotonic() - 3)
    inbox.put(messages(0, 2), time.monotonic())
    assert [one.fresh for one in iter(inbox.take, None)] == [False, True]


def test_a_full_inbox_holds_its_sender_back_but_not_for_ever(monkeypatch):
    async def check():
        inbox = Inbox()
        inbox.put(messages(0, 1, size=2**23), time.monotonic())
        waiting = asyncio.create_task(inbox.make_room())
        await asyncio.sleep(0.01)
        assert not waiting.done() and inbox.take()
        await waiting
        monkeypatch.setattr(handover, "_PATIENCE_S", 0.01)
        inbox.put(messages(0, 2, size=2**23), time.monotonic())
        await inbox.make_room()
        assert inbox.take() is None

    asyncio.run(check())


def test_a_small_fetch_is_given_time_to_pass_each_agent_in_turn(monkeypatch):
    async def check():
        first, second = Inbox(), Inbox()
        first.put(messages(0, 1), time.monotonic())
        waiting = asyncio.create_task(handover.passed_through([first, second]))
        first.take()
        second.put(messages(0, 1), time.monotonic())
        first.finish()
        await asyncio.sleep(0.01)
        assert not waiting.done() and second.take()
        second.finish()
        await waiting
        monkeypatch.setattr(handover, "_PASSAGE_S", 0.01)
        second.put(messages(0, 2), time.monotonic())
        await handover.passed_through([first, second])  # One that is stuck holds nobody up.

    monkeypatch.setattr(handover, "_PASSAGE_S", 600)
    asyncio.run(asyncio.wait_for(check(), 30))


def test_two_fetches_are_joined_only_where_the_second_continues_the_first():
    first = Fetch({0: messages(0, 1, 2), 1: messages(1, 7)}, {1: 5})
    (joined,) = first.followed_by(Fetch({0: messages(0, 3), 2: messages(2, 9)}, {0: 3, 2: 8}))
    assert joined.messages == {0: messages(0, 1, 2, 3), 1: messages(1, 7), 2: messages(2, 9)}
    assert joined.sought == {1: 5, 2: 8}
    for offset in (2, 4):
        later = Fetch({0: messages(0, offset)}, {})
        assert first.followed_by(later) == [first, later]


@given(arrays("f4", (2, 64), elements=st.floats(-1e6, 1e6, width=32)))
def test_a_coded_sample_is_within_a_510th_of_its_channels_range(rows):
    for row, one in zip(rows.astype(float), coded(rows), strict=True):
        error = np.abs(one.low + one.step * np.frombuffer(one.codes, "u1") - row).max()
        assert error <= np.ptp(row) / 509 + 1e-37


FLEET = Fleet(size=1, length=60, samples=4096, channels=2)
(FACTS,) = FLEET.facts.values()


def test_coding_changes_no_feature_and_the_earlier_form_of_the_record_is_still_read():
    outcome = Chain(FACTS).feed(next(FLEET.records()))
    window = outcome.denoised
    exact = denoise(signals(window.raw, window.head.channels))
    earlier = replace(window, denoised=exact.tobytes(), coded=[], statistics=None)
    assert Chain(FACTS).run("features", earlier) == [outcome.features]
    assert np.array_equal(denoised_signals(earlier), exact)
    assert np.abs(denoised_signals(window) - exact).max() < np.ptp(exact) / 500
    for damaged in (None, window.statistics[8:], np.full(30, np.nan).tobytes()):
        with pytest.raises(BadInput, match="corrupt"):
            Chain(FACTS).run("features", replace(window, statistics=damaged))


def test_leaving_out_vmd_changes_no_result():
    records = list(FLEET.records())
    whole, lean = (list(Chain(FACTS, lean=lean).outcomes(records)) for lean in (False, True))
    assert any(one.alerts for one in whole) and not lean[0].denoised.coded
    assert [one[2:] for one in lean] == [one[2:] for one in whole]
