"""An agent's state as it is stored: its version, then its fields. Older versions are migrated."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from spallwatch.errors import Unavailable
from spallwatch.schemas.packing import pack, unpack

Kept = TypeVar("Kept")
Fields = dict[str, Any]  # a state as plain data, in the shape that its version gave it


def _health_2(state: Fields) -> Fields:
    """Indicators get names, the bearing's level becomes one fault's, and methods go by name."""
    monitor = state["monitor"]
    monitor["latches"] = {"bearing": {key: monitor[key] for key in ("rank", "flagged", "calm")}}
    monitor["impacts_or_danger_seen"] = monitor["struck"]
    if baseline := monitor["baseline"]:
        names = [*(f"band_{n}" for n in range(1, 13)), "overall", "knocks", "impulsiveness"]
        baseline["indicators"], baseline["states"] = [*names, "envelope"], []
        recent = unpack(pack(baseline["recent"]), np.ndarray)
        spread = np.abs(recent - np.median(recent, axis=1, keepdims=True)).mean(axis=1)
        for old in baseline["ranges"]:
            levels, counts = (unpack(pack(old[key]), np.ndarray) for key in ("levels", "counts"))
            levels[counts >= 3, 2] = spread[counts >= 3]  # This row held a seed that was used up.
            counts = np.repeat(counts[:, None], levels.shape[2], axis=1).astype(np.int16)
            baseline["states"].append([old["rpm"], old["rate_hz"], old["samples"], levels, counts])
    judges = {"default": monitor | {"type": "Monitor"}}
    judges["paper"] = state["rule"] | {"type": "PaperRule"}
    return {"judges": judges, "running": state["running"]}


def _health_3(state: Fields) -> Fields:
    """The count of measurements and the latest velocities move into structs of their own."""
    if monitor := state["judges"].get("default"):
        monitor["pace"] = {"count": monitor["judged"]}
        monitor["velocity"] = {"values": monitor["velocities"]}
    return state


def _health_4(state: Fields) -> Fields:
    """The signs of each open or accepted finding go from an array each into one."""
    for holder in (state, state.get("former") or {}):
        accepted = holder.get("judges", {}).get("default", {}).get("accepted", {})
        for shown in (one for by_fault in accepted.values() for one in by_fault.values()):
            signs = unpack(pack(shown["signs"]), dict[str, np.ndarray])
            shown["names"] = list(signs)
            shown["signs"] = np.stack(list(signs.values()), axis=-1) if signs else None
    return state


def _diagnose_3(state: Fields) -> Fields:
    """The spectra get a last row for the tones, which starts without any."""
    spectra = state["spectra"]
    weighted, weights = (unpack(pack(spectra[key]), np.ndarray) for key in ("weighted", "weights"))
    if weights.size:
        spectra["weighted"] = np.pad(weighted, ((0, 1), (0, 0)), constant_values=1)
        spectra["weights"] = np.pad(weights, (0, 1), constant_values=1)
    return state


def _rul_2(state: Fields) -> Fields:
    """The damage's rate of growth becomes the time of its latest climb. The level starts anew."""
    old = state["trend"]
    age_s, interval_s, damage_db = old["age_s"], old["interval_s"], max(old["damage_db"], 0.0)
    seen_s = 0.0 if old["onset_s"] is None else age_s - old["onset_s"]
    scale_s = (age_s * min(seen_s + 100 * interval_s, age_s)) ** 0.5
    # Version 1 kept how much the damage had grown over this look-back. A climb is 0.5 dB.
    look_back_s, grown_db = max(0.025 * scale_s, 3 * interval_s), damage_db - old["lagging_db"]
    climb_s = min(look_back_s * 0.5 / grown_db, age_s) if grown_db > 0 else age_s
    damage = {"peak_db": damage_db, "gained_s": age_s - climb_s}
    return {"trend": old | {"damage_db": damage_db, "average_db": None, "damage": damage}}


# Each leads from one version to the next, from 1. A new field with a default needs none.
MIGRATIONS: dict[str, list[Callable[[Fields], Fields]]] = {
    "health": [_health_2, _health_3, _health_4],
    "diagnose": [lambda state: state | {"spectra": state["evidence"]}, _diagnose_3],
    "rul": [_rul_2],
}
_VERSIONED = b"\x92"  # how MessagePack begins a pair; a bare map of fields has version 1
_split = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw]).decode


def version(agent: str) -> int:
    return 1 + len(MIGRATIONS.get(agent, ()))


def pack_state(agent: str, state: msgspec.Struct) -> bytes:
    return pack((version(agent), state))


def unpack_state(agent: str, packed: bytes, kind: type[Kept]) -> Kept:
    """Raises Unavailable for a newer version: the agent must wait, since no record is at fault."""
    found, fields = _split(packed) if packed.startswith(_VERSIONED) else (1, msgspec.Raw(packed))
    if found > version(agent):
        raise Unavailable(
            f"The {agent} agent's stored state has version {found}, and this Spallwatch reads up "
            f"to version {version(agent)}: upgrade Spallwatch."
        )
    for migrate in MIGRATIONS.get(agent, [])[found - 1 :]:
        fields = msgspec.Raw(pack(migrate(msgspec.msgpack.decode(fields))))
    return unpack(fields, kind)
