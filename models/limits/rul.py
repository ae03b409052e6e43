"""The constants of the remaining life."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RulLimits:
    # Fitted by `evaluate rul` to the real runs, which prints them. docs/rul.md has the formula.
    wear_share: float = 0.89  # of the wear's time scale: how long it lasts while nothing grows
    surge_db: float = 4.5  # a level whose peak is this far above its average halves that
    level_climbs: float = 76  # a life lasts at most this many times the level's latest climb
    damage_climbs: float = 52  # the same for the damage
    damage_weight: float = 1.91  # the log of the factor by which `failure_db` shortens a life
    borne_share: float = 0.11  # of the time that it has borne its damage: added to a life
    low_spread: float = 1.56  # the log of the median over the low bound
    high_spread: float = 1.38  # the log of the high bound over the median
    fresh_spread: float = 1.12  # added to that, over the count of flagged measurements

    # Set with the same runs in view. The scores change little with them.
    failure_db: float = 15.0  # the mean damage at the end of the seven runs with waveforms
    reading_failure_db: float = 7.8  # the same by overall values, of those and ten of XJTU-SY
    averaging_share: float = 0.05  # of the age: what the level is averaged over
    unseen_count: float = 100  # intervals for which wear is taken to have gone on before it rose
    level_climb_db: float = 1.0  # the climb that is timed: a short window's scatter
    damage_climb_db: float = 0.5  # the damage averages six bands, so it scatters less
    passing_db: float = 3.0  # another fault's rise is forgotten once it falls back by this much
    lag_intervals: float = 2  # intervals, added to the look-back: the levels lag by as many
    interval_weight: float = 0.1  # of the latest gap, in the usual interval between measurements
    life_model_pull: float = 0.25  # of the life model's median against the age, in log time
