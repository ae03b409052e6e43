"""Unbalance, misalignment and looseness, from the velocity at the shaft's orders."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spallwatch.models.health.detection import Detection, Observation
from spallwatch.models.health.growth import Velocities, columns_of, growth_of, in_mm_s, largest
from spallwatch.models.health.orders import NO_LINE_MM_S, VELOCITIES
from spallwatch.models.health.shaft import MERGED_BINS
from spallwatch.schemas.vocabulary import Fault

LINES = VELOCITIES[:6]
COLUMNS = columns_of(LINES[0], len(LINES))
FIRST, SECOND, THIRD, HARMONICS, HIGH, HALVES = range(len(LINES))
# A median of harmonics stands for four lines more. A half order alone may be a neighbour's tone.
WEIGHTS = (1, 1, 1, 4, 4, 0.25)

# These scale the limits of a sign where the rest of the pattern speaks for it or against it.
VIOLENT = 2  # A violent unbalance makes harmonics of its own.
PURE_SHARE = 1 / 4  # of the 2x of misalignment: with less, a 1x is pure
PURE_UPRIGHT = 2  # A foot that lifts cuts the sine short. A pure 1x only meets a soft support.
PURE_AXIAL = 1.5  # An overhung rotor's unbalance is axial too, but brings no 2x.
PUSH_SHARE = 1 / 2  # of the axial line of misalignment: with more, a coupling pushes the shaft
PUSHED_HARMONICS = 3  # Such a coupling makes harmonics too, but fewer than a loose part.
LONG_HIGH, LONG_HARMONICS = 1 / 2.5, 1 / 1.5  # A comb that goes on to 11x may be lower.
UPRIGHT_SHARE = 0.9  # of the strongest line, which a vertical 1x must also reach


class Cause(NamedTuple):
    fault: Fault
    other: Fault | None
    channel: int
    line: int  # the one of LINES that tells most


class _Sign(NamedTuple):
    score: float  # 1 at its limit
    channel: int
    line: int


def grown(seen: Observation) -> Iterator[Detection]:
    limits = seen.limits
    if max(seen.comparison.highest[COLUMNS]) < limits.release_share * limits.line_db:
        return
    growth = growth_of(seen, LINES[0], WEIGHTS)
    if (strength := growth.strength) < limits.release_share:
        return
    found = cause(growth.gained, seen)
    # The growth is unsure while it is small, and at a speed that has no baseline of its own.
    measured = cause(measured_lines(seen), seen)
    if measured.fault != found.fault:
        if measured.fault in seen.open:
            found = measured
        elif found.fault not in seen.open:
            found = found._replace(other=found.other or measured.fault)
    if found.fault not in seen.open:
        if "belt" in seen.hinted or ("belt" in seen.open and _merges_with_belt(seen)):
            return  # The other pulley shakes this shaft too.
        if "bearing" in seen.open and seen.noise.low_db >= limits.load_db:
            return  # A bearing that breaks up lets the shaft run loose.
        if seen.rise("belt lines") >= limits.line_db and belt_mm_s(seen) > largest(growth.gained):
            return  # One of a belt's many lines has fallen on an order.
        if found.other:  # As it grows, its smaller lines will clear the noise and decide.
            strength = max(strength * limits.rival_share, limits.release_share)
    line = _telling(found.line, growth.gained[found.channel])
    yield growth.warning(
        found.fault, LINES[line], seen, strength, (found.channel, line), found.other
    )


def _merges_with_belt(seen: Observation) -> bool:
    """Whether one of the belt's lines is too close to 1x for this window to part them."""
    return any(abs(n * seen.orders.belt - 1) * seen.turns < MERGED_BINS for n in range(1, 5))


def measured_lines(seen: Observation) -> Velocities:
    """The shaft's own lines in this window alone."""
    return in_mm_s(seen.comparison.values[:, COLUMNS])


def steady_lines(seen: Observation) -> Velocities:
    return in_mm_s(seen.now(COLUMNS))


def belt_mm_s(seen: Observation) -> float:
    return largest(in_mm_s(seen.now(columns_of("belt lines"))))


def cause(velocities: Velocities, seen: Observation) -> Cause:
    """What makes this pattern of the velocities of LINES."""
    signs, share = _signs(velocities, seen), seen.limits.rival_share
    fits = [fault for fault, sign in signs.items() if sign.score >= 1]
    near = [fault for fault, sign in signs.items() if share <= sign.score < 1]
    # The cause that is already named stands while it still fits, so that its case does too.
    lead = signs[fits[0]].score * share
    rivals = near + fits[1:2] * (lead < 1)
    standing = near + fits[1:2] * (lead * share < 1)
    fault = next((one for one in standing if one in seen.open), fits[0])
    other = fits[0] if fault != fits[0] else next(iter(rivals), None)
    _, channel, line = signs[fault]
    return Cause(fault, other, channel, _telling(line, velocities[channel]))


def _telling(line: int, velocities: list[float]) -> int:
    """2x and 3x make one sign, so the larger of them stands for it."""
    if line not in (SECOND, THIRD):
        return line
    return THIRD if velocities[THIRD] > velocities[SECOND] else SECOND


def _signs(velocities: Velocities, seen: Observation) -> dict[Fault, _Sign]:
    """Each fault's strongest sign, in the order in which they are ruled out."""
    limits = seen.limits
    size = [[(v if v > NO_LINE_MM_S else 0) + 1e-9 for v in row] for row in velocities]
    axial, vertical, horizontal = _directions([row[FIRST] for row in size], seen)
    radial = [c for c in range(len(size)) if c not in axial] or axial

    def sign(channels: Sequence[int], line: int, limit: float = 1) -> _Sign:
        most, at = 0.0, 0
        for c in channels:
            if size[c][line] > most:
                most, at = size[c][line], c
        return _Sign(most / limit, at, line)

    first, top = sign(radial, FIRST).score, max(max(row[:HARMONICS]) for row in size)
    top *= VIOLENT if first >= limits.rattle_mm_s else 1
    pure = max(row[SECOND] for row in size) < PURE_SHARE * limits.second_order_share * first
    upright = limits.upright_ratio * sign(horizontal, FIRST).score * (PURE_UPRIGHT if pure else 1)
    pushes = any(max(size[c][:HARMONICS]) >= PUSH_SHARE * limits.axial_share * top for c in axial)
    comb = limits.harmonics_share * top
    for row in size:  # What unbalance lacks. An axial 1x is left to its own sign.
        row[SECOND] = math.hypot(row[SECOND], row[THIRD])
    return {
        "looseness": max(
            sign(radial, HARMONICS, comb * (PUSHED_HARMONICS if pushes else 1)),
            min(
                sign(radial, HIGH, comb * LONG_HIGH), sign(radial, HARMONICS, comb * LONG_HARMONICS)
            ),
            sign(radial, HALVES, limits.half_orders_share * top),
            # A machine is stiffer upright than sideways, unless its feet are loose.
            sign(vertical, FIRST, max(upright or math.inf, top * UPRIGHT_SHARE)),
        ),
        "misalignment": max(
            sign(radial, SECOND, limits.second_order_share * first),
            sign(axial, SECOND, limits.axial_share * first),
            sign(axial, FIRST, limits.axial_share * first * (PURE_AXIAL if pure else 1)),
        ),
        "unbalance": sign(radial, FIRST, first),
    }


def _directions(first: list[float], seen: Observation) -> list[list[int]]:
    """Which channels are axial, vertical and horizontal.

    Of three axes without names, the axial is taken to be the one with the least 1x.
    """
    named = list(seen.build.directions or ["unknown"] * len(first))
    if named == ["unknown"] * 3:
        named[first.index(min(first))] = "axial"
    return [
        [c for c, name in enumerate(named) if name == direction]
        for direction in ("axial", "vertical", "horizontal")
    ]
