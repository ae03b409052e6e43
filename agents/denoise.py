"""raw -> denoised. As the first stage it also admits, identifies and numbers every record.

A measurement that comes out of turn goes to `late` instead, so no other stage ever sees one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import scipy.fft

from spallwatch.agents import readings
from spallwatch.agents.admission import Admission, Context, check_clock
from spallwatch.agents.stage import Agent
from spallwatch.dsp.derivative import derivative
from spallwatch.dsp.figures import figures
from spallwatch.dsp.levels import levels
from spallwatch.dsp.statistics import named, statistics
from spallwatch.dsp.tachometer import tachometer_rpm
from spallwatch.dsp.vmd import denoise
from spallwatch.errors import BadInput
from spallwatch.models.choice import Models, choose_models
from spallwatch.models.limits import choose_profile
from spallwatch.schemas import limits
from spallwatch.schemas.coded import coded
from spallwatch.schemas.command import check_command, notice_id
from spallwatch.schemas.directions import directions_of
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import (
    check_measurement,
    digest,
    iso,
    measurement_id,
    signals,
    speed_rpm,
)
from spallwatch.schemas.records import (
    Command,
    Denoised,
    Head,
    Late,
    Measurement,
    Notice,
    Readings,
)
from spallwatch.schemas.units import g_per_unit, is_velocity
from spallwatch.schemas.vocabulary import NoticeAction


class Silence(NamedTuple):
    asset: str


class Due(NamedTuple):
    """The time of the asset's measurement from the future has come."""

    asset: str


class Arrival(NamedTuple):
    record: Measurement | Readings | Command | Silence | Due
    context: Context


def step(state: Admission, arrival: Arrival, models: Models) -> Sequence[Denoised | Late | Notice]:
    record, context = arrival
    if isinstance(record, Measurement):
        return _measure(state, record, context, models)
    if isinstance(record, Readings):
        return readings.admit(state, record, context, models)
    if isinstance(record, Due):
        return _release(state, in_turn=True)
    if isinstance(record, Command):
        action: NoticeAction = check_command(record)
        if state.knows(id_ := notice_id(record.asset, record.id)):
            return []
        given = msgspec.structs.asdict(record)
    else:
        since = state.resolved or state.latest.time
        action, id_ = "silence", digest(record.asset, since, "silence")
        cause = f"No measurement since {iso(state.latest.time)}."
        given = {"asset": record.asset, "time": context.arrived, "cause": cause}
    made = _release(state, in_turn=False)  # It was taken before the command, whatever its date.
    state.note(action, context.arrived)
    given |= {"id": id_, "action": action}
    return [*made, Notice(**given, number=state.count(id_), facts=context.facts.carried())]


def _measure(
    state: Admission, record: Measurement, context: Context, models: Models
) -> list[Denoised | Late]:
    peak = check_measurement(record)
    time, arrived, id_ = record.time, context.arrived, measurement_id(record)
    if state.knows(id_):
        return []
    if arrived:
        check_clock(time, arrived)
    waiting = state.early[0].head.time if state.early else None
    if time in (state.time, waiting):
        raise BadInput(f"the asset has another measurement with the same time, {iso(time)}")
    window = _window(record, id_, peak, context, models)
    if time < state.time:
        return [_set_aside(window)]
    # A second measurement in a row from the future shows that the asset's clock runs ahead.
    confirms = waiting is not None and waiting < time
    made = _release(state, in_turn=confirms)
    if arrived and not confirms and state.leaps_ahead(time, arrived):
        state.early = window, arrived
        return made
    return [*made, _pass_on(state, window, arrived, context.lean)]


def _release(state: Admission, *, in_turn: bool) -> list[Denoised | Late]:
    """What becomes of the measurement from the future, if one waits."""
    early, state.early = state.early, None
    if early is None:
        return []
    return [_pass_on(state, *early) if in_turn else _set_aside(early[0])]


def _pass_on(state: Admission, window: Late, arrived: int | None, lean: bool = False) -> Denoised:
    head = window.head
    state.advance(head.time, arrived)
    head.number = state.count(head.id)
    if lean and not needs_vmd(head):
        return Denoised(head, window.raw, window.raw, **window.passed_on())
    clean = denoise(signals(window.raw, head.channels))
    exact = statistics(clean, paper_2=False).astype("<f8", copy=False).tobytes()
    return Denoised(head, window.raw, b"", coded(clean), exact, **window.passed_on())


def needs_vmd(head: Head) -> bool:
    """Only the papers' method and models read the denoised signal."""
    return head.facts.method != "default" or not head.models.keys() <= {"life"}


def _set_aside(window: Late) -> Late:
    """It gets only the cheap figures, so that loading a history does not hold up live data."""
    head = window.head
    raw = signals(window.raw, head.channels).copy()  # Numba compiles again for a read-only array.
    table = levels(raw, scipy.fft.rfft(raw), head.rate_hz, speed_rpm(head))
    window.figures = figures(head.channels, named(statistics(raw)), table)
    return window


def _window(record: Measurement, id_: str, peak: float, context: Context, models: Models) -> Late:
    """The measurement in g, with its facts. It has neither a number nor figures yet."""
    facts = context.facts
    rate_hz, unit = record.rate_hz or facts.rate_hz, record.unit or facts.unit
    if rate_hz is None or unit is None:
        missing = "unit" if rate_hz else "sample rate"
        raise BadInput(f"no {missing}: neither the measurement nor the register gives one")
    if facts.tachometer:
        record = _with_pulses_as_speed(record, facts, rate_hz)
        peak = check_measurement(record)
    scale = g_per_unit(unit, facts.sensitivity)
    raw = signals(record.samples, record.channels)
    if is_velocity(unit):
        raw = derivative(raw, rate_hz).astype("<f4")
        peak = float(np.abs(raw).max())
    if peak * scale > limits.MAX_G:
        raise BadInput(f"a sample of {peak * scale:.3g} g is no vibration; check the unit")
    if scale != 1:
        raw = (raw * np.float64(scale)).astype("<f4")
    chosen = choose_models(facts, context.active, rate_hz, raw.shape[1], models.load)
    head = Head(
        id=id_,
        asset=record.asset,
        number=0,
        time=record.time,
        rate_hz=float(rate_hz),
        samples=raw.shape[1],
        channels=record.channels,
        rpm=record.rpm,
        facts=facts.carried(),
        register=context.register,
        models=chosen,
    )
    samples = record.samples if scale == 1 else raw.tobytes()
    profile, rules = choose_profile(facts, context.kind_limits)
    directions = directions_of(tuple(record.channels), facts.directions)
    build = msgspec.structs.replace(
        facts.build(), directions=directions and list(directions), rules=rules
    )
    return Late(head, samples, [], profile=profile, build=build)


def _with_pulses_as_speed(record: Measurement, facts: Facts, rate_hz: float) -> Measurement:
    """Without its tachometer channel. One from a file or the archive has lost that already."""
    names = [name.strip().casefold() for name in record.channels]
    if (wanted := (facts.tachometer or "").strip().casefold()) not in names:
        return record
    if len(names) == 1:
        raise BadInput(f"its only channel is the tachometer, {facts.tachometer!r}")
    at, rows = names.index(wanted), signals(record.samples, record.channels)
    return msgspec.structs.replace(
        record,
        rpm=tachometer_rpm(rows[at], rate_hz, facts.pulses or 1, facts.rpm) or record.rpm,
        channels=record.channels[:at] + record.channels[at + 1 :],
        samples=np.delete(rows, at, axis=0).tobytes(),
    )


AGENT = Agent("denoise", step, Admission)
