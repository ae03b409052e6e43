"""Units of acceleration and of velocity. Every stage after the first works in g."""

import functools

from spallwatch.errors import BadInput

STANDARD_GRAVITY_M_S2 = 9.80665
G_PER_UNIT = {
    "g": 1.0,
    "mg": 1e-3,
    "m/s2": 1 / STANDARD_GRAVITY_M_S2,
    "mm/s2": 1e-3 / STANDARD_GRAVITY_M_S2,
}
MM_S_PER_UNIT = {"mm/s": 1.0, "in/s": 25.4, "m/s": 1e3, "um/s": 1e-3}
VELOCITY_BAND_HZ = (10.0, 1000.0)  # of ISO 20816-3
# A sensitivity is in mV/g for both voltages, as on a sensor's data sheet, and in counts/g.
SENSITIVITY_UNITS_PER_UNIT = {"V": 1000.0, "mV": 1.0, "counts": 1.0}
UNITS = (*G_PER_UNIT, *MM_S_PER_UNIT, *SENSITIVITY_UNITS_PER_UNIT)
DISPLACEMENT_UNITS = frozenset(
    {"um", "\u03bcm", "micron", "microns", "mm", "m", "mil", "mils", "thou", "inch", "inches"}
)
NO_DISPLACEMENT = (
    "displacement is too faint at a bearing's frequencies to judge it by. "
    "Measure acceleration or velocity"
)
_SPELLINGS = {
    **{unit.lower(): unit for unit in UNITS},
    **dict.fromkeys(("mms-1", "mm.s-1", "mmps"), "mm/s"),
    **dict.fromkeys(("ips", "inch/s", "inches/s"), "in/s"),
    **dict.fromkeys(("ms-1", "m.s-1"), "m/s"),
    "\u03bcm/s": "um/s",
    **dict.fromkeys(("gs", "g's", "gn"), "g"),
    **dict.fromkeys(("m/s/s", "ms-2", "m.s-2", "mps2"), "m/s2"),
    **dict.fromkeys(("mm/s/s", "mms-2", "mm.s-2"), "mm/s2"),
    **dict.fromkeys(("volt", "volts"), "V"),
    **dict.fromkeys(("millivolt", "millivolts"), "mV"),
    **dict.fromkeys(("count", "lsb"), "counts"),
}
_TYPOGRAPHY = str.maketrans("¹²⁻·\u00b5", "12-.\u03bc", " ^*")


def bare_spelling(spelling: str) -> str:
    return spelling.lower().translate(_TYPOGRAPHY).replace("sec", "s")


def known_unit(spelling: str) -> str | None:
    return _SPELLINGS.get(bare_spelling(spelling))


@functools.lru_cache(maxsize=64)
def unit_name(spelling: str) -> str:
    """The usual name of a unit however it is spelled: "M/s^2" is "m/s2"."""
    bare = bare_spelling(spelling)
    if bare in DISPLACEMENT_UNITS:
        raise BadInput(f"samples in {spelling.strip()}: {NO_DISPLACEMENT}")
    if bare not in _SPELLINGS:
        raise BadInput(
            f"{spelling[:40]!r} is not a unit of acceleration or velocity; "
            f"use one of {', '.join(UNITS)}"
        )
    return _SPELLINGS[bare]


def is_velocity(unit: str) -> bool:
    return unit_name(unit) in MM_S_PER_UNIT


def g_per_unit(unit: str, sensitivity: float | None = None) -> float:
    """The factor that brings samples to g. For a velocity it applies to their change per second."""
    name = unit_name(unit)
    if name in MM_S_PER_UNIT:
        return MM_S_PER_UNIT[name] * G_PER_UNIT["mm/s2"]
    if name in G_PER_UNIT:
        return G_PER_UNIT[name]
    if sensitivity is None:
        per_g = "counts/g" if name == "counts" else "mV/g"
        raise BadInput(f"samples in {name} need the sensor's sensitivity, in {per_g}")
    return SENSITIVITY_UNITS_PER_UNIT[name] / sensitivity
