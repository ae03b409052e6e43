"""What made a family of lines. Every rate in the machine competes for it, by Bayes' rule.

A source's weight is how common it is, times the chance of a shaft speed that puts its rate where
the family lies. So a wrong speed, a whole order and an estimated geometry need no rules of their
own. How common each is, against 1 for a race's defect, is a judgement and was not fitted.
"""

import math
from typing import NamedTuple

import numpy as np

from spallwatch.dsp.compiled import kernel
from spallwatch.dsp.shaft import MAINS_DRIFT
from spallwatch.models.diagnosis.family import EVEN
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.speed import Speeds, chance_between, density, spread_density

OUTER, INNER, BALL, CAGE, ANY_PART, MACHINE = range(6)  # the first four as in PARTS

SLIP = 0.007  # the mean error of a race's rate against its geometry; a ball's is twice that
ESTIMATE_ERROR = 0.015  # and against an estimated one
RACE_ORDERS = (2.3, 20.0)  # where the races and balls of nearly all bearings strike
# Each part's rates in multiples of its order, and how common each is. A ball strikes both races in
# each spin, or mostly one.
PART_RATES = ((OUTER, 1, 1.0), (INNER, 1, 1.0), (BALL, 2, 0.4), (BALL, 1, 0.15), (CAGE, 1, 0.1))
# Any bearing, where the type is not known, is estimated, or is known and may be the wrong one.
UNKNOWN_TYPE, ESTIMATED_TYPE, WRONG_TYPE = 2.0, 1.5, 1.0
ONCE_A_TURN, TWICE_A_TURN = 3.0, 1.0
HALF_ORDER, HALF_ORDERS = 0.1, (0.5, 1.5, 2.5)  # of a loose part
WHOLE_ORDER, MOST_WHOLE_ORDER = 0.3, 24  # each, for vanes and teeth that the register lacks
STATED_ORDER = 5.0  # one that the register names
OTHER_SHAFT, SLOWER_SHAFT = 0.25, 0.75  # per unit of the rate's logarithm; belts count as slower
# An inverter hums at twice and six times its output, which is a motor's slip above whole orders.
INVERTER, INVERTER_ORDERS, MOTOR_SLIP = 0.6, (2, 4, 6, 12, 18), (1.002, 1.04)
MAINS, MAINS_HUM_HZ = 1.0, (100.0, 120.0, 200.0, 240.0, 300.0, 360.0)
UNTYPICAL = 0.15  # for a source that seldom makes a family of this shape
FLANKED = 0.15  # sidebands this deep, against their lines, show a defect passing the load zone
# Vanes and hum swell and fade smoothly. They seldom have both this summed depth and this share of
# the first harmonic in the fourth.
GROSS_DEPTH, SHARP = 1.4, 0.2


class Shape(NamedTuple):
    """What tells sources of one rate apart."""

    rate: float
    error: float  # as a share of the rate
    depth: float
    fourth: float  # harmonic, against the first
    shaft_sidebands: float  # against the family's own lines, like the next two
    cage_sidebands: float
    evenness: float  # of the shaft's sidebands: 1 if all impacts fall in one instant of the turn
    has_sidebands: bool  # a line to each side, at the rate of the shaft or of the cage
    has_tone: bool  # at its rate, in the vibration's own spectrum
    comb: float  # the same for any denser row of lines that it may be part of


def weigh(shape: Shape, known: Known, speeds: Speeds, with_own: Speeds) -> np.ndarray:
    """The weight of each source. Only `with_own` has heard the family's own lines on the speed."""
    build, flanked = known.build, shape.shaft_sidebands > FLANKED
    weights = np.zeros(MACHINE + 1)
    for part, times, common in PART_RATES:
        weights[part] += common * part_density(part, shape.rate / times, shape.error, known, speeds)
    # The race that turns through the load zone has shaft sidebands, and a ball the cage's.
    if build.turning != "planet" and not flanked:
        weights[turning_race(known)] *= UNTYPICAL
    if shape.cage_sidebands <= FLANKED:
        weights[BALL] *= UNTYPICAL
    # A family that fits no stated order but has a tone of its own is mostly a faster shaft's.
    typed = ESTIMATED_TYPE if build.estimated_orders else WRONG_TYPE
    typed *= UNTYPICAL if shape.has_tone else 1.0
    weights[ANY_PART] = spread_density(speeds, shape.rate, RACE_ORDERS)
    weights[ANY_PART] *= typed if known.geometries else UNKNOWN_TYPE

    # Where the family's own lines make it the likeliest shaft, the other lines are a belt's.
    is_shaft = chance_between(with_own, 0.99 * shape.rate, 1.01 * shape.rate)
    machine = ONCE_A_TURN * is_shaft / (1.01 - is_shaft) + _any_machine(
        shape, speeds, known.rpm / 60
    )
    for count in filter(None, (build.teeth, build.vanes)):
        machine += STATED_ORDER * density(speeds, shape.rate / count, shape.error)
    for order in (build.belt_order, 2 * build.belt_order) if build.belt_order else ():
        machine += STATED_ORDER * density(speeds, shape.rate / order, 2 * SLIP)
    # A rotor that knocks lands on one ball after another, so a sound outer race sets the beat.
    knocking = (shape.evenness / EVEN) ** 20
    machine += knocking * (weights[OUTER] + weights[ANY_PART])
    weights[MACHINE] = machine + 10 * (shape.comb / EVEN) ** 12 * weights.sum()
    return weights


def turning_race(known: Known) -> int:
    return OUTER if known.build.turning == "outer" else INNER


def part_density(part: int, rate: float, error: float, known: Known, speeds: Speeds) -> float:
    """The chance of a speed that puts the part's order at this rate, over all its geometries."""
    slip = ESTIMATE_ERROR if known.build.estimated_orders else SLIP
    error = math.hypot(error, slip * (2 if part == BALL else 1))
    total = sum(density(speeds, rate / orders[part], error) for orders in known.geometries)
    return total / max(len(known.geometries), 1)


@kernel
def _any_machine(shape: Shape, speeds: Speeds, shaft_hz: float) -> float:
    rate, error = shape.rate, shape.error
    gross = max(1.0, shape.depth / GROSS_DEPTH)
    smooth = max(UNTYPICAL**2, gross**-4) if shape.fourth > SHARP else gross
    whole = WHOLE_ORDER * smooth + (shape.evenness / EVEN) ** 6 / 2  # or part of a knock's comb
    weight = ONCE_A_TURN * density(speeds, rate, error)
    weight += TWICE_A_TURN * density(speeds, rate / 2, error)
    for half in HALF_ORDERS:
        weight += HALF_ORDER * density(speeds, rate / half, error)
    for count in range(3, MOST_WHOLE_ORDER + 1):
        weight += whole * density(speeds, rate / count, error)
    weight += OTHER_SHAFT + SLOWER_SHAFT * chance_between(speeds, rate / RACE_ORDERS[0], 1e9)
    if shape.has_sidebands:  # Hum is mostly steady.
        smooth = max(UNTYPICAL * min(smooth, 1.0), UNTYPICAL**2)
    for order in INVERTER_ORDERS:
        orders = order * MOTOR_SLIP[0], order * MOTOR_SLIP[1]
        weight += INVERTER * smooth * spread_density(speeds, rate, orders)
    error = math.hypot(error, MAINS_DRIFT / 3)
    for hum_hz in MAINS_HUM_HZ:
        miss = abs(math.log(rate * shaft_hz / hum_hz))
        weight += MAINS * smooth * math.exp(-miss / error) / (2 * error)
    return weight
