"""raw -> denoised. As the first stage it also admits, identifies and numbers every record."""

from typing import NamedTuple

import msgspec
import numpy as np

from spallwatch.agents.stage import Agent, Models
from spallwatch.dsp.vmd import denoise
from spallwatch.errors import BadInput
from spallwatch.models.choice import choose_models
from spallwatch.schemas import limits
from spallwatch.schemas.codec import Record
from spallwatch.schemas.command import check_command
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import (
    SECOND_US,
    check_measurement,
    digest,
    iso,
    measurement_id,
    signals,
)
from spallwatch.schemas.units import g_per_unit

REMEMBERED_IDS = 32  # an older repeat is refused as late, so it is never counted twice either
PACE_MEMORY = 4  # so a gap that recurs is still at least three quarters remembered
SILENT_AFTER_INTERVALS = 3  # one or two lost windows are ordinary on a wireless sensor
UNKNOWN_INTERVAL_S = 86_400  # until a second window shows the pace


class Context(NamedTuple):
    """What holds at a record's place in the log. It comes as the record's "context"."""

    facts: Facts
    register: str = ""
    active: tuple[str, ...] = ()  # model versions
    arrived: int | None = None  # None offline, where nothing is silent or in the future


class Admission(msgspec.Struct):
    number: int = 0
    time: int = -1  # of the latest measurement
    recent: str = ""  # the latest ids, end to end
    heard: int | None = None  # when it arrived; None once it is reported silent or retired
    interval_s: float | None = None  # learned


def step(state: Admission, record: Record, models: Models) -> list[Record]:
    context: Context = record["context"]
    if record["type"] == "Measurement":
        return _measure(state, record, context, models)
    if record["type"] == "Command":
        return _command(state, record, context)
    state.heard = None
    silence = {"id": digest(record["asset"], state.time, "silence"), "time": context.arrived}
    cause = f"No measurement since {iso(state.time)}."
    return [_notice(state, record | silence | {"action": "silence", "cause": cause}, context)]


def is_silent(state: Admission, facts: Facts, now: int, min_silence_s: float) -> bool:
    if state.heard is None:
        return False
    interval_s = facts.interval_s or state.interval_s or UNKNOWN_INTERVAL_S
    return (now - state.heard) / SECOND_US > max(min_silence_s, SILENT_AFTER_INTERVALS * interval_s)


def _measure(state: Admission, record: Record, context: Context, models: Models) -> list[Record]:
    peak = check_measurement(record)
    facts, time, id_ = context.facts, record["time"], measurement_id(record)
    if id_ in state.recent:
        return []
    if context.arrived:
        _check_clock(time, context.arrived)
    if time <= state.time:
        raise BadInput(f"late: taken at {iso(time)}, and the asset is already at {iso(state.time)}")
    rate_hz, unit = record["rate_hz"] or facts.rate_hz, record["unit"] or facts.unit
    if rate_hz is None or unit is None:
        missing = "unit" if rate_hz else "sample rate"
        raise BadInput(f"no {missing}: neither the measurement nor the register gives one")
    scale = g_per_unit(unit, facts.sensitivity)
    if peak * scale > limits.MAX_G:
        raise BadInput(f"a sample of {peak * scale:.3g} g is no vibration; check the unit")
    raw = signals(record["samples"], record["channels"])
    if scale != 1:
        raw = (raw * np.float64(scale)).astype("<f4")
    chosen = choose_models(facts, context.active, rate_hz, raw.shape[1], models.load)

    if context.arrived and state.time >= 0:
        # Both gaps count: a gateway may take a window a minute and upload them once an hour.
        waited = context.arrived - (state.heard or context.arrived)
        _learn_pace(state, max(time - state.time, waited) / SECOND_US, time - state.time)
    state.time, state.heard = time, context.arrived
    head = {
        "id": id_,
        "asset": record["asset"],
        "number": _admit(state, id_),
        "time": time,
        "rate_hz": float(rate_hz),
        "samples": raw.shape[1],
        "channels": record["channels"],
        "rpm": record["rpm"],
        "facts": facts.carried(),
        "register": context.register,
        "models": chosen,
    }
    samples = record["samples"] if scale == 1 else raw.tobytes()
    return [{"type": "Denoised", "head": head, "raw": samples, "denoised": denoise(raw).tobytes()}]


def _check_clock(time: int, arrived: int) -> None:
    if time < limits.MIN_LIVE_TIME_US:
        raise BadInput(
            f"taken at {iso(time)}: check that the sender's clock is set, and that it gives "
            "microseconds since 1970"
        )
    if time > arrived + limits.MAX_AHEAD_S * SECOND_US:
        raise BadInput(
            f"in the future: taken at {iso(time)}, arrived at {iso(arrived)}; "
            "check the sender's clock and time zone"
        )


def _learn_pace(state: Admission, gap_s: float, elapsed_us: int) -> None:
    """Track the longest recent gap. It fades over several times its own length."""
    usual_s = state.interval_s or gap_s
    faded_s = usual_s - elapsed_us / SECOND_US / PACE_MEMORY
    # An outage is no new pace, unless it recurs.
    state.interval_s = max(faded_s, min(gap_s, usual_s * SILENT_AFTER_INTERVALS**2))


def _command(state: Admission, record: Record, context: Context) -> list[Record]:
    check_command(record)
    id_ = digest(record["asset"], record["id"])
    if id_ in state.recent:
        return []
    if record["action"] == "retire":
        state.heard = None
    return [_notice(state, record | {"id": id_}, context)]


def _notice(state: Admission, source: Record, context: Context) -> Record:
    passed = ("id", "asset", "time", "action", "case", "until", "cause", "user")
    return {name: source.get(name) for name in passed} | {
        "type": "Notice",
        "number": _admit(state, source["id"]),
        "facts": context.facts.carried(),
        "failed": source.get("failed", False),
        "life_s": None,
    }


def _admit(state: Admission, id_: str) -> int:
    state.recent = (state.recent + id_)[-REMEMBERED_IDS * len(id_) :]
    state.number += 1
    return state.number


AGENT = Agent("denoise", source="raw", step=step, sink="denoised", state=Admission)
