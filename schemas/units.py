"""Units of acceleration. Every stage after the first works in g."""

import functools

from spallwatch.errors import BadInput

STANDARD_GRAVITY_M_S2 = 9.80665
G_PER_UNIT = {
    "g": 1.0,
    "mg": 1e-3,
    "m/s2": 1 / STANDARD_GRAVITY_M_S2,
    "mm/s2": 1e-3 / STANDARD_GRAVITY_M_S2,
}
# A sensitivity is in mV/g for both voltages, as on a sensor's data sheet, and in counts/g.
SENSITIVITY_UNITS_PER_UNIT = {"V": 1000.0, "mV": 1.0, "counts": 1.0}
_SPELLINGS = {
    **{unit.lower(): unit for unit in G_PER_UNIT | SENSITIVITY_UNITS_PER_UNIT},
    **dict.fromkeys(("gs", "g's", "gn"), "g"),
    **dict.fromkeys(("m/s/s", "ms-2", "m.s-2", "mps2"), "m/s2"),
    **dict.fromkeys(("mm/s/s", "mms-2", "mm.s-2"), "mm/s2"),
    **dict.fromkeys(("volt", "volts"), "V"),
    **dict.fromkeys(("millivolt", "millivolts"), "mV"),
    **dict.fromkeys(("count", "lsb"), "counts"),
}
_TYPOGRAPHY = str.maketrans("²⁻·", "2-.", " ^*")


@functools.lru_cache(maxsize=64)
def unit_name(spelling: str) -> str:
    """The usual name of a unit however it is spelled: "M/s^2" is "m/s2"."""
    name = _SPELLINGS.get(spelling.lower().translate(_TYPOGRAPHY).replace("sec", "s"))
    if name is None:
        known = ", ".join(G_PER_UNIT | SENSITIVITY_UNITS_PER_UNIT)
        raise BadInput(f"{spelling[:40]!r} is not a unit of acceleration; use one of {known}")
    return name


def g_per_unit(unit: str, sensitivity: float | None = None) -> float:
    name = unit_name(unit)
    if name in G_PER_UNIT:
        return G_PER_UNIT[name]
    if sensitivity is None:
        per_g = "counts/g" if name == "counts" else "mV/g"
        raise BadInput(f"samples in {name} need the sensor's sensitivity, in {per_g}")
    return SENSITIVITY_UNITS_PER_UNIT[name] / sensitivity
