"""Every tuned constant that judges an asset, and the profile that changes some for one asset.

The defaults were set on the six PRONOSTIA learning runs, IMS test 2, CWRU, HIT-SM and simulated
plants. The sensitivity studies of `evaluate` move each one by a quarter.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from numbers import Real
from pathlib import Path

import numpy as np

from spallwatch.errors import BadInput
from spallwatch.models.limits.diagnosis import DiagnosisLimits
from spallwatch.models.limits.health import HealthLimits
from spallwatch.models.limits.readings import ReadingLimits
from spallwatch.models.limits.rul import RulLimits
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Profile
from spallwatch.schemas.rules import Rule
from spallwatch.schemas.tuning import KindLimits, Tuning

MAX_FACTOR = 10  # A limit further than this from its default is most likely in the wrong unit.


@dataclass(frozen=True)
class Limits(HealthLimits, DiagnosisLimits, RulLimits, ReadingLimits):
    sensitivity: float = 1.0  # `limits_with` divides the limits of SCALED by it

    @cached_property
    def packed(self) -> np.ndarray:
        """An array of one record with the same attributes. Numba is slow to take a bare record."""
        return np.array([tuple(asdict(self).values())], _KERNEL_TYPE)

    @cached_property
    def widened(self) -> "Limits":
        """The limits for a baseline of only a few measurements."""
        rises = ("bands_db", "envelope_db", "impulsiveness_db", "line_db", "mesh_db", "noise_db")
        return replace(self, **{name: getattr(self, name) * self.early_margin for name in rises})


DEFAULT = Limits()
_DEFAULTS = asdict(DEFAULT)
_KERNEL_TYPE = np.dtype([(name, np.float64) for name in _DEFAULTS])
# The limits that a sign must reach to raise a finding, or to name its cause.
SCALED = (
    *("bands_db", "envelope_db", "impulsiveness_db", "danger_db", "defect_line_db", "impacts_db"),
    *("line_db", "growth_mm_s", "growth_share", "mesh_db", "knock_db", "noise_db"),
    *("reading_db", "reading_danger_db", "heat_k", "heat_danger_k"),
    *(name for name in asdict(DiagnosisLimits()) if name.endswith("_depth")),
)
RELEASED = {
    version: tomllib.loads((Path(__file__).parents[1] / f"data/limits-{version}.toml").read_text())
    for version in ("0.2.0", "0.3.0")
}
# A limit whose meaning changes takes a new name. This gives the last version with the old one.
RETIRED = {name: last for last, had in RELEASED.items() for name in had if name not in _DEFAULTS}


def limits_with(changes: Mapping[str, float]) -> Limits:
    """The defaults with these changes, which may have been stored by an earlier version.

    Raises BadInput for an unknown name or an absurd value.
    """
    return _checked(tuple(changes.items())) if changes else DEFAULT


@lru_cache(maxsize=1024)
def _checked(changes: tuple[tuple[str, float], ...]) -> Limits:
    check_limits(usable := still_usable(dict(changes)))
    limits = Limits(**{name: float(value) for name, value in usable.items()})
    return replace(limits, **{name: getattr(limits, name) / limits.sensitivity for name in SCALED})


def check_limits(changes: Mapping[str, float]) -> None:
    """For limits that are set anew. Raises BadInput unless this version takes each as it is."""
    for name, value in changes.items():
        if name in RETIRED:
            raise BadInput(
                f"the limit {name} was retired after version {RETIRED[name]}, and has no effect"
            )
        if name not in _DEFAULTS:
            raise BadInput(f"there is no limit named {name[:60]!r}")
        low, high = _allowed(_DEFAULTS[name])
        if not (isinstance(value, Real) and low <= value <= high):
            raise BadInput(f"the limit {name} must be from {low:g} to {high:g}, not {value}")


def still_usable(stored: Mapping[str, float]) -> dict[str, float]:
    """Without the retired limits, and with a value that a release allowed held to today's range."""
    usable = {name: value for name, value in stored.items() if name not in RETIRED}
    for released in RELEASED.values():
        for name in usable.keys() & released.keys():
            (was_low, was_high), (low, high) = _allowed(released[name]), _allowed(_DEFAULTS[name])
            if was_low <= usable[name] <= was_high:
                usable[name] = min(max(usable[name], low), high)
    return usable


def _allowed(default: float) -> tuple[float, float]:
    return default / MAX_FACTOR, default * MAX_FACTOR


def choose_profile(
    facts: Facts, kind_limits: Mapping[str, KindLimits]
) -> tuple[Profile, list[Rule] | None]:
    """Each limit and each rule is the asset's own, else its kind's, else the default."""
    of_kind, own = kind_limits.get(facts.kind or ""), facts.limits or facts.rules
    if not (of_kind or own):
        return Profile(), None
    tuning = Tuning.of_asset(facts).over(Tuning.of_kind(of_kind))
    name = "asset" if own else f"kind:{facts.kind}"
    return Profile(name, still_usable(tuning.named)), list(tuning.rules) or None
