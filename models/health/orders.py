"""A window's lines read in orders of the shaft, as the indicators that an analyst looks at."""

import math
from typing import NamedTuple

import numpy as np

from spallwatch.dsp.compiled import helper, kernel
from spallwatch.dsp.levels import MM_S2_PER_G
from spallwatch.dsp.peaks import FIRST_CHANNEL, HEIGHT, HZ, OCTAVES, Lines
from spallwatch.dsp.shaft import MAINS_HZ
from spallwatch.models.health.shaft import is_harmonic

NOISES = tuple(f"noise_{octave}" for octave in range(1, OCTAVES + 1))
# In dB re 1 mm/s: the first three orders, the median of 3x to 7x and of 7x to 11x, half orders, a
# belt's lines, and the strongest line below a race's rate that is none of the shaft's.
VELOCITIES = (
    *("1x", "2x", "3x", "harmonics", "high harmonics", "half orders"),
    *("belt lines", "stray line"),
)
# The gear mesh in dB re 1 g, and its sidebands against it. Then heights in the envelope spectrum:
# of a comb at a rate too slow for a bearing's race, and of the strongest line that is on no comb.
_OTHERS = ("mesh", "sidebands", "slow knocks", "defect line")
NAMES = ("impacts", *NOISES, "velocity", *VELOCITIES, *_OTHERS)
_VELOCITY, _FIRST, _HARMONICS = map(NAMES.index, ("velocity", "1x", "harmonics"))
_HIGH, _HALVES, _BELT, _STRAY, _MESH, _SIDEBANDS, _KNOCKS, _DEFECT = range(
    _HARMONICS + 1, len(NAMES)
)

# What an absent line reads, so that noise does not move its baseline.
NO_LINE_MM_S, NO_SIDEBANDS_DB, NO_STRIKES_DB = 0.05, -16.0, 11.0
CLEAR_DB = 14.0  # over the noise, which passes it in one bin of ten million
FAINT_DB = 11.0  # and this in one of some thousands
MIN_TURNS = 2.0  # in a window: with fewer, 1x cannot be told from an offset
MIN_HALF_TURNS = 6.0  # and with fewer than this, neither can a half order from its neighbours
SIDEBAND_ORDERS = 3.3  # to each side of the mesh
SLOWEST_RACE = 2.2  # orders: a race of the fewest rolling elements is struck more often
BELT_SLIP = 0.04
BELT_SPREAD = 2.5  # A family counts up to this many times its second line, so one tone is none.
HARMONIC_DB = 2.0  # added to a defect's line for its second harmonic, and for its third
COMB_LINES = 4  # make a comb; a defect that passes the load zone gives two or three at 1x


class Reading(NamedTuple):
    values: np.ndarray  # (channels, NAMES), NaN where a window cannot show one
    teeth: int = 0  # of the mesh that was read
    belt: float = 0.0  # the order at which it was found, like the next
    knocks: float = 0.0


def read(
    lines: Lines, velocity_mm_s: np.ndarray, bin_hz: float, shaft_hz: float, teeth: int, belt: float
) -> Reading:
    """The speed, the teeth and the belt's order are 0 where they are unknown."""
    values = np.empty((len(velocity_mm_s), len(NAMES)))
    speeds = bin_hz, shaft_hz, float(belt), float(teeth)
    found = _read(values, *lines, np.array(velocity_mm_s), *speeds)
    return Reading(values, teeth, *found)


@kernel
def _read(
    out: np.ndarray,
    lines: np.ndarray,
    strikes: np.ndarray,
    floors: np.ndarray,
    velocity_mm_s: np.ndarray,
    bin_hz: float,
    shaft_hz: float,
    belt_order: float,
    teeth: float,
) -> tuple[float, float]:
    for c in range(len(out)):
        out[c, 0] = floors[c, OCTAVES]
        for octave in range(OCTAVES):
            out[c, 1 + octave] = floors[c, octave]
        out[c, _VELOCITY] = 20 * math.log10(velocity_mm_s[c] + NO_LINE_MM_S)
        for k in range(_FIRST, len(NAMES)):
            out[c, k] = np.nan
    if shaft_hz < MIN_TURNS * bin_hz:
        _strikes(out, strikes, bin_hz, 0.0)
        return 0.0, 0.0
    belt_hz = _belt_hz(lines, bin_hz, shaft_hz, belt_order * shaft_hz)
    has_halves = shaft_hz >= MIN_HALF_TURNS * bin_hz
    by_half, belt = np.empty(23), np.empty(5)  # velocities at 0x, 0.5x ... 11x, and the belt's
    for c in range(len(out)):
        by_half[:], belt[:] = 0.0, 0.0
        out[c, _STRAY] = 0
        for line in lines:
            hz = line[HZ]
            velocity = MM_S2_PER_G * line[FIRST_CHANNEL + c] / (2 * math.pi * hz)
            if hz < SLOWEST_RACE * shaft_hz and not is_harmonic(hz, shaft_hz, bin_hz, 2):
                out[c, _STRAY] = max(out[c, _STRAY], velocity)
            if is_harmonic(hz, shaft_hz, bin_hz, 11):
                by_half[2 * round(hz / shaft_hz)] += velocity
            elif belt_hz and is_harmonic(hz, belt_hz, bin_hz, 4):
                belt[round(hz / belt_hz)] += velocity
            elif has_halves and is_harmonic(hz, shaft_hz / 2, bin_hz, 9):
                by_half[round(2 * hz / shaft_hz)] += velocity
        for k in range(_HARMONICS - _FIRST):
            out[c, _FIRST + k] = by_half[2 * k + 2]
        out[c, _HARMONICS] = _nth_highest(by_half, 6, 15, 2, 3)
        out[c, _HIGH] = _nth_highest(by_half, 14, 23, 2, 3)
        # One line alone may be there by chance, unless it is the first.
        out[c, _HALVES] = max(by_half[1], _nth_highest(by_half, 1, 23, 2, 2))
        squares = 0.0
        for velocity in belt:
            squares += velocity * velocity
        out[c, _BELT] = min(math.sqrt(squares), BELT_SPREAD * _nth_highest(belt, 0, 5, 1, 2))
        for k in range(_FIRST, _STRAY + 1):
            out[c, k] = 20 * math.log10(max(out[c, k], NO_LINE_MM_S))
    if teeth:
        _mesh(out, lines, bin_hz, shaft_hz, teeth)
    return belt_hz / shaft_hz, _strikes(out, strikes, bin_hz, shaft_hz) / shaft_hz


@helper
def _belt_hz(lines: np.ndarray, bin_hz: float, shaft_hz: float, given_hz: float) -> float:
    """The rate of the strongest family below 1x that is not the shaft's own half orders."""
    best_hz, most = 0.0, 0.0
    for seed in lines:
        for number in range(1, 5):
            hz = seed[HZ] / number
            if given_hz and abs(hz / given_hz - 1) > BELT_SLIP:
                continue
            if not (given_hz or (number <= 2 and 2 * bin_hz < hz < 0.9 * shaft_hz)):
                continue
            power, count = 0.0, 0
            for line in lines:
                own = is_harmonic(line[HZ], shaft_hz if given_hz else shaft_hz / 2, bin_hz, 99)
                if is_harmonic(line[HZ], hz, bin_hz, 4) and not own:
                    count += 1
                    for level in line[FIRST_CHANNEL:]:
                        power += (level / line[HZ]) ** 2
            if power > most and (given_hz or count > 1):
                best_hz, most = hz, power
    return best_hz


@helper
def _mesh(out: np.ndarray, lines: np.ndarray, bin_hz: float, shaft_hz: float, teeth: float) -> None:
    """A mesh that does not show is left unmeasured."""
    mesh_hz, highest = 0.0, CLEAR_DB
    for line in lines:
        if abs(line[HZ] / shaft_hz - teeth) < 0.4 and line[HEIGHT] > highest:
            mesh_hz, highest = line[HZ], line[HEIGHT]
    for c in range(len(out) if mesh_hz else 0):
        mesh = sidebands = 0.0
        for line in lines:
            number, power = round(line[HZ] / mesh_hz), line[FIRST_CHANNEL + c] ** 2
            if is_harmonic(line[HZ], mesh_hz, bin_hz, 3):
                mesh += power
            elif line[HEIGHT] < FAINT_DB:
                continue  # It may be a peak of the noise.
            elif 1 <= number <= 3 and abs(line[HZ] - number * mesh_hz) < SIDEBAND_ORDERS * shaft_hz:
                # Modulation puts a line on each side. One alone has another source.
                for other in lines:
                    if is_harmonic(line[HZ] + other[HZ], 2 * number * mesh_hz, bin_hz, 1):
                        sidebands += min(power, 10 * other[FIRST_CHANNEL + c] ** 2)
                        break
        if mesh:
            out[c, _MESH] = 10 * math.log10(mesh)
            out[c, _SIDEBANDS] = max(10 * math.log10(sidebands / mesh + 1e-20), NO_SIDEBANDS_DB)


@helper
def _strikes(out: np.ndarray, strikes: np.ndarray, bin_hz: float, shaft_hz: float) -> float:
    """Part the envelope's lines into a slow comb, and those that a bearing's defect may make."""
    comb_hz, most = 0.0, 0.0
    for seed in range(-1, len(strikes)):
        hz = shaft_hz if seed < 0 else strikes[seed, HZ]
        if not 0 < hz < SLOWEST_RACE * shaft_hz:
            continue
        count, low, score = 0, 0, 0.0
        for line in strikes:
            if is_harmonic(line[HZ], hz, bin_hz, 40):
                number = round(line[HZ] / hz)
                count, low, score = count + 1, low + (number <= 3), score + line[HEIGHT]
                hz = hz if seed < 0 else line[HZ] / number  # The next is nearer to this one.
        if count >= COMB_LINES and low >= 2 and score > most:
            comb_hz, most = hz, score
    comb = np.empty(COMB_LINES + 1)
    for c in range(len(out)):
        comb[:] = 0.0
        out[c, _DEFECT] = NO_STRIKES_DB
        for line in strikes:
            hz, height = line[HZ], line[FIRST_CHANNEL + c]
            if comb_hz and is_harmonic(hz, comb_hz, bin_hz, 999):
                comb[min(round(hz / comb_hz) - 1, COMB_LINES)] = height
            elif hz > SLOWEST_RACE * shaft_hz and not _explained(hz, bin_hz, shaft_hz):
                for other in strikes:
                    if other[HZ] > 1.5 * hz and is_harmonic(other[HZ], hz, bin_hz, 3):
                        height += HARMONIC_DB * (other[FIRST_CHANNEL + c] > NO_STRIKES_DB - 2)
                out[c, _DEFECT] = max(out[c, _DEFECT], height)
        out[c, _KNOCKS] = max(_nth_highest(comb, 0, COMB_LINES, 1, COMB_LINES - 1), NO_STRIKES_DB)
    return comb_hz


@helper
def _explained(hz: float, bin_hz: float, shaft_hz: float) -> bool:
    """Vanes and teeth modulate noise on whole orders, and a motor at twice the mains frequency."""
    for mains_hz in MAINS_HZ:
        if is_harmonic(hz, 2 * mains_hz, bin_hz, 6):
            return True
    return shaft_hz > 0 and is_harmonic(hz, shaft_hz, bin_hz, 999)


@helper
def _nth_highest(values: np.ndarray, first: int, end: int, step: int, n: int) -> float:
    """Of values[first:end:step]. Numba's own sort takes seconds to compile."""
    for i in range(first, end, step):
        above = equal = 0
        for j in range(first, end, step):
            above, equal = above + (values[j] > values[i]), equal + (values[j] == values[i])
        if above < n <= above + equal:
            return values[i]
    return 0.0
