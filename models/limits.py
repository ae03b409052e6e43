"""Every tuned constant that judges an asset, and the profile that changes some for one asset.

The defaults were set on the six PRONOSTIA learning runs, IMS test 2, CWRU, HIT-SM and simulated
plants. The sensitivity studies of `evaluate` move each one by a quarter.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

import numpy as np

from spallwatch.errors import BadInput
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.records import Profile

MAX_FACTOR = 10  # A limit further than this from its default is most likely in the wrong unit.


@dataclass(frozen=True)
class HealthLimits:
    # Signs of wear and of danger, as rises above the baseline
    bands_db: float = 8.0  # healthy stretches stay under 6, and degraded ones pass 10
    strongest_bands: float = 3  # averaged for that: about the width of a housing's resonance
    envelope_db: float = 7.5  # healthy stretches stay under 5.6; IMS bearing 1 has 10 at onset
    impulsiveness_db: float = 3.0  # the kurtosis doubles; healthy stretches reach 1.3
    load_db: float = 4.0  # this much of a rise that all bands share is put down to load or speed
    danger_db: float = 7.0  # wear lifts the floor by up to 5; every failure, by 10 or more
    overall_lead_db: float = 9.0  # wear lifts the overall level by up to 13, and danger takes 16
    release_share: float = 0.6  # of its limit: a sign below this no longer keeps a finding open
    max_calm_to_clear: float = 50  # measurements; enough that each real run raises one case
    iso_release_share: float = 0.9  # a zone is left a tenth below its limit, so it cannot flicker
    iso_min_turns: float = 2  # of the shaft in a window; with fewer, unbalance is not measured
    iso_assumed_rpm: float = 1200.0  # so without a speed, a window must last 0.1 s

    # The baseline
    learning_count: float = 20  # measurements before the first verdict; a start-up takes half
    baseline_count: float = 100  # then a baseline is fixed, before the earliest real onset at 130
    max_pull_db: float = 3.0  # of one measurement on it: three times a short window's scatter
    same_speed_share: float = 0.08  # levels move by about 1 dB within 8% of a speed
    run_in_count: float = 20  # measurements; the floor is averaged over as many as are learned
    max_run_in_db: float = 6.0  # run-in lowers the floor of the PRONOSTIA bearings by up to 5 dB
    recovered_db: float = 2.0  # a floor that comes back by more than scatter was low from its duty
    climb_db: float = 1.0  # a short window's scatter; three such gains in a row are no spike
    burst_db: float = 5.0  # loud windows are bursts if one between them is this much quieter
    kurtosis_scale: float = 3 / 8  # its limit against that of the bands
    returned_db: float = 2.0  # a band that is back within twice its scatter had a passing load
    usual_swing_db: float = 3.0  # of such a load: what the limits above already allow for
    max_swing_db: float = 15.0  # so that a fault under load cannot raise its own limit for ever
    vacated_db: float = 3.0  # a band that has lost half its power has lost a tone
    moved_bands: float = 2  # how far a tone moves when the speed changes by a third
    least_moved_share: float = 0.1  # of a tone's power; a smaller gain is something else
    outage_factor: float = 5.0  # times the usual gap: a longer one is a shutdown, and adds no age

    # Stops and sensor faults
    stopped_rpm: float = 1.0  # a tachometer at rest rarely reads exactly zero
    stopped_share: float = 0.03  # the same, as a share of the nameplate speed
    still_g: float = 0.003  # twice what the IMS sensors read once the rig has stopped
    still_rpm: float = 300.0  # a slower machine can run more quietly than `still_g`
    resonance_db: float = 8.0  # a hump in the spectrum: stopped IMS has 4, running HIT-SM 12
    noise_slope_db: float = 12.0  # across the middle bands, where 1/f sensor noise falls by 9
    silent_drop_db: float = 20.0  # below the baseline: more than any change of load takes away
    quiet_drop_db: float = 12.0  # enough of a drop if the channel also reads under `quiet_g`
    quiet_g: float = 0.05  # shaking by other machines: the PRONOSTIA rig's pauses read 0.04 g
    sensor_noise_g: float = 0.015  # what a MEMS accelerometer reads at rest
    stuck_share: float = 0.25  # of a window on one value: longer than a coarse converter dwells
    test_tone_db: float = 50.0  # only a generator is this far above its noise, and it may repeat
    clipped_share: float = 0.005  # of the samples: noise clipped at 2.8 standard deviations
    clipped_drop_db: float = 3.0  # a bearing that outgrows the sensor's range gets no quieter
    hum_share: float = 0.5  # of the power: mains hum is then most of the signal
    impact_kurtosis_db: float = 6.0  # a kurtosis of 4; noise has 3, and clipping lowers it
    impact_line_db: float = 10.0  # a new envelope line as high as IMS bearing 1's at its onset
    intermittent_count: float = 10  # a fault that returns this soon is held, as one loose contact


@dataclass(frozen=True)
class DiagnosisLimits:
    # The summed modulation depth that names a part. Healthy bearings have these lines too, so the
    # limits are on depth, which no amount of averaging raises.
    outer_depth: float = 0.4  # healthy recordings reach three quarters of it
    inner_depth: float = 0.44  # a tenth above the outer race's
    ball_depth: float = 0.26  # low, as its defect often misses the races; healthy ones reach 0.2
    cage_depth: float = 1.0  # high, for want of a real cage fault to test on
    lone_window_margin: float = 0.25  # added for one window, whose lines vary by as much
    risen_share: float = 0.8  # of those depths, once levels have risen and a fault is likely
    doubt_share: float = 0.7  # of them: about what healthy ones reach, so above it is not normal
    deep_line: float = 0.45  # any line this deep rules out normal; healthy IMS reaches 0.37
    knock_depth: float = 0.3  # so do irregular knocks: healthy IMS has 0.24, CWRU balls 0.44
    least_purity: float = 0.3  # below it, a family is mostly picked from another's lines
    clear_lead: float = 1.5  # times the other's evidence, where two parts claim one line
    sideband_reach: float = 2.5  # orders: two shaft sidebands, and half an order to spare
    case_confidence: float = 0.75  # raises a case alone; healthy vanes and inverters reach 0.5

    # What windows can show, and how they are averaged
    min_revolutions: float = 2.0  # with fewer, a line is as wide as the gap between shaft orders
    min_rate_factor: float = 10.0  # times the highest defect frequency, to hold its harmonics
    memory_windows: float = 16  # so that a new fault shows within a few, whatever the asset's age
    speed_change: float = 0.005  # moves the fourth harmonic of a defect by more than its width
    alike_resolution: float = 1.5  # lines of more unlike widths would not add up to their depth

    # Which lines are the shaft's
    clear_fit_db: float = 15.0  # one loud shaft harmonic's worth
    near_fit_db: float = 5.0  # believes the given speed: one faint harmonic
    far_fit_db: float = 25.0  # believes one at the end of the search: two loud harmonics
    rival_fit_share: float = 0.6  # of the best fit: such a speed may be the true one too
    exact_speed: float = 0.003  # a line this near to a shaft harmonic is hardly there by chance
    shaft_advantage: float = 0.02  # of the speed: the shaft wins a near tie with a defect
    whole_order: float = 0.05  # this near to one, a line may be another part's, given a rough speed

    # Which lines make a defect's family
    line_error: float = 0.3  # resolutions: how far a weak peak strays from its line
    hum_error_share: float = 0.7  # of that, for the mains' lines, which are sharp
    line_wander: float = 0.015  # of its frequency, to each side: how far slip spreads a line
    slip: float = 0.01  # how far rolling elements commonly lag their geometry
    race_jitter: float = 0.001  # of a line's frequency; a race's impacts are the most regular
    ball_jitter: float = 0.004  # balls spin the least evenly
    cage_jitter: float = 0.003  # and the cage follows them
    sideband_error: float = 0.02  # orders: the spacing is only as exact as the speed
    likely_speed_error: float = 0.045  # a speed 3% off, and slip; a family further off counts less
    least_sidebands: float = 0.25  # against their line; an inner race's defect has more
    significance: float = 4.0  # a family's heights must add up to this many times noise's reach
    purity_prior: float = 2.0  # in floors of power, so that a faint line or two do not spoil purity
    inverter_weight: float = 0.35  # healthy HIT-SM's inverter comb is 2.3 times `outer_depth`


@dataclass(frozen=True)
class RulLimits:
    """Set on seven real and fourteen simulated failures."""

    failure_db: float = 15.0  # the mean damage at the end of the real runs
    failure_spread_db: float = 2.5  # they ended between 10 and 21 dB
    unseen_intervals: float = 100  # how long wear is taken to have grown before it showed
    interval_weight: float = 0.1  # of the latest gap, in the usual interval between measurements
    look_back_share: float = 0.025  # of the time scale: what the rate of growth is averaged over
    min_look_back: float = 3  # intervals, since the damage is a median that moves at the third
    smoothing_share: float = 0.05  # of the look-back: what the damage itself is averaged over
    jump_db: float = 0.65  # more than this between two measurements is a step, and no rate
    plateau_share: float = 0.7  # of the time scale: how long wear lasts if nothing grows
    plateau_db: float = 3.25  # each such step of damage shortens that by a factor of e
    damaged_db: float = 3.5  # half the limit for danger
    endurance: float = 1.75  # time survived with that damage suggests more, by the margin left
    min_life_share: float = 0.25  # of the time survived with twice that damage: the least median
    early_spread: float = 1.2  # standard deviation of log RUL without damage
    late_spread: float = 0.75  # and at the failure level
    life_weight: float = 0.5  # of the life model against the trend, while there is no damage


@dataclass(frozen=True)
class Limits(HealthLimits, DiagnosisLimits, RulLimits):
    @cached_property
    def packed(self) -> np.ndarray:
        """An array of one record with the same attributes. Numba is slow to take a bare record."""
        return np.array([tuple(asdict(self).values())], _KERNEL_TYPE)


DEFAULT = Limits()
_DEFAULTS = asdict(DEFAULT)
_KERNEL_TYPE = np.dtype([(name, np.float64) for name in _DEFAULTS])


def limits_with(changes: Mapping[str, float]) -> Limits:
    """The defaults with these changes. Raises BadInput for an unknown name or an absurd value."""
    return _checked(tuple(changes.items())) if changes else DEFAULT


@lru_cache(maxsize=1024)
def _checked(changes: tuple[tuple[str, float], ...]) -> Limits:
    for name, value in changes:
        if name not in _DEFAULTS:
            raise BadInput(f"there is no limit named {name[:60]!r}")
        low, high = _DEFAULTS[name] / MAX_FACTOR, _DEFAULTS[name] * MAX_FACTOR
        if not low <= value <= high:
            raise BadInput(f"the limit {name} must be from {low:g} to {high:g}, not {value:g}")
    return Limits(**{name: float(value) for name, value in changes})


def choose_profile(facts: Facts, kind_limits: Mapping[str, Mapping[str, float]]) -> Profile:
    """Each limit is the asset's own, else its kind's, else the default."""
    of_kind = kind_limits.get(facts.kind or "", {})
    name = "asset" if facts.limits else f"kind:{facts.kind}" if of_kind else "default"
    return Profile(name, {**of_kind, **facts.limits})
