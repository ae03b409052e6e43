"""The limits that find a defect in the envelope spectra."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiagnosisLimits:
    # The summed modulation depth at which damage is as likely as not. Healthy bearings have these
    # lines too, so the limits are on depth, which no amount of averaging raises.
    # Where the outer ring turns, the first two change places.
    outer_depth: float = 0.58  # of the race under a steady load; healthy IMS reaches 0.33
    inner_depth: float = 0.5  # of the race that turns; healthy IMS reaches 0.11, a bent shaft 0.35
    ball_depth: float = 0.42  # lower, as its defect often misses the races; sound ones reach 0.35
    cage_depth: float = 1.5  # sound ones reach 0.9; there is no real cage fault to test on
    any_part_depth: float = 0.55  # for a family at no known rate of this bearing
    burst_depth: float = 0.28  # of a ball's bursts of knocks; healthy IMS reaches 0.24
    damage_share: float = 0.78  # of a race's depth shows damage, though not yet in which part
    high_line_db: float = 20.0  # a family higher above its floor needs less depth; sound ones 16
    depth_steepness: float = 6.0  # the odds of damage grow with this power of the depth
    lone_window_margin: float = 0.25  # added for one window, whose lines vary by as much

    # The asset's own history
    usual_s: float = 21_600  # its lines are watched for this long before any counts as usual
    growth: float = 2.0  # times the highest score of that time
    grown_share: float = 0.7  # of the depths above, once its lines have grown or its levels risen

    # What rules out `normal`
    doubt_share: float = 0.2  # of the depths above: the faintest real defects reach it
    race_line: float = 0.15  # a lone line at a race's rate: as deep as ADI's light defects'
    hiding_depth: float = 1.6  # summed, of the machine's own impacts; sound ADI reaches 1.5
    deep_line: float = 0.45  # any line that is not the shaft's; healthy IMS reaches 0.37
    knock_depth: float = 0.3  # irregular knocks: healthy IMS has 0.24, damaged balls 0.35 or more

    # What windows can show, and how they are averaged
    min_revolutions: float = 2.0  # with fewer, a line is as wide as the gap between shaft orders
    min_rate_factor: float = 10.0  # times the highest defect frequency, to hold its harmonics
    min_rate_hz: float = 6000.0  # at 5 kHz a tenth of the race defects are lost, at 6.4 kHz none
    memory_windows: float = 16  # so that a new fault shows within a few, whatever the asset's age
    memory_s: float = 604_800  # and no further back than a week, in which a defect can double
