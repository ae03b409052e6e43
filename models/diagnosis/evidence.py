"""What an asset's averaged spectra hold, before any limit is applied."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spallwatch.dsp.compiled import kernel
from spallwatch.dsp.envelope import WHITENED
from spallwatch.dsp.envelope_peaks import (
    DEPTH,
    HEIGHT,
    ORDER,
    envelope_floor,
    find_lines,
    noise_reach,
)
from spallwatch.dsp.shaft import on_multiple
from spallwatch.models.diagnosis import speed
from spallwatch.models.diagnosis.bursts import CAGE_ORDERS, find_bursts
from spallwatch.models.diagnosis.family import (
    BAND,
    CLEAR,
    LINE_ERROR,
    RATE,
    TOTAL,
    Spectra,
    find_families,
    is_sideband,
)
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.sources import CAGE, INNER, OUTER, RACE_ORDERS, SLIP
from spallwatch.models.diagnosis.spectra import HUM_HZ, AveragedSpectra
from spallwatch.models.diagnosis.speed import Speeds
from spallwatch.models.diagnosis.suspect import Suspect, suspect_of

MOST_FAMILIES = 5
LEAST_DEPTH = 0.1  # summed: a shallower family is far below every limit
FAINTEST = 0.125  # of the deepest family: a fainter one is mostly its by-product
RIVAL_DEPTH = 0.7  # of a family: sidebands are seldom so much deeper than their line
SURE_SPEED = 0.8  # the chance that it is right to within 1%


class Evidence(NamedTuple):
    suspects: list[Suspect]
    speed: float  # the likeliest
    speed_seen: bool  # whether the signal bears it out
    race_line: float  # the depth of the deepest line at a race's rate, whatever made it
    stray_line: float  # and of the deepest that is neither the shaft's nor the mains'
    knock_depth: float  # of irregular modulation within one order, beyond that of Gaussian noise


def examine(averaged: AveragedSpectra, known: Known) -> Evidence:
    rows, per_order, resolution = averaged.depths(), averaged.per_order, averaged.resolution
    noise, shaft_hz = noise_reach(averaged.averages), known.rpm / 60
    spectra, lines, tones, families = _survey(rows, per_order, resolution, noise)
    cage = known.geometries[0][CAGE] if known.geometries else None

    weighed: dict[float, Speeds] = {}

    def speeds_without(rate: float) -> Speeds:
        if rate in weighed:
            return weighed[rate]
        speeds = known.speeds()
        for seen, odds in ((tones, speed.TONE_ODDS), (lines[WHITENED], speed.ENVELOPE_ODDS)):
            wanted = speed.expected_lines(odds, cage)
            speeds = speed.weigh(speeds, seen, wanted, resolution, shaft_hz, rate)
        return weighed.setdefault(rate, speeds)

    speeds = speeds_without(0.0)
    shaft = speeds.likeliest()
    seen = speed.chance_between(speeds, 0.99 * shaft, 1.01 * shaft) > SURE_SPEED

    def suspect(row: list[float]) -> Suspect:
        others = speeds_without(row[RATE])
        return suspect_of(row, spectra, lines[int(row[BAND])], tones, known, others, speeds)

    found = sorted((row for table in families for row in table.tolist()), key=lambda r: -r[TOTAL])
    low_hz, high_hz = averaged.bands_hz[2 * WHITENED :][:2]
    gaussian = 4 * shaft_hz / (high_hz - low_hz)
    floor = np.add.reduce(spectra.floor[WHITENED]).item() / rows.shape[1]  # quicker than mean()
    knocks = math.sqrt(max(floor / resolution - gaussian, 0.0) * shaft)
    suspects = _distinct(found, suspect, shaft, resolution)
    suspects += find_bursts(spectra, lines, knocks, known, speeds_without)
    races = [shaft * orders[race] for orders in known.geometries[:1] for race in (OUTER, INNER)]
    outer, inner = races or (0.0, 0.0)
    lone = [_lone_lines(one, spectra, shaft, shaft_hz, outer, inner) for one in lines if len(one)]
    race_line, stray_line = map(max, zip((0.0, 0.0), *lone, strict=True))
    return Evidence(suspects, shaft, seen, race_line, stray_line, knocks)


@kernel
def _survey(
    rows: np.ndarray, per_order: float, resolution: float, noise: float
) -> tuple[Spectra, list[np.ndarray], np.ndarray, list[np.ndarray]]:
    """The spectra with their floors, each band's lines, the tones, and each band's families."""
    power, lines = rows[:-1], []
    floors = np.empty(power.shape)
    for band in range(len(power)):
        floor = envelope_floor(power[band], per_order, resolution)
        for cell in range(floor.size):  # Numba takes seconds to compile a slice's assignment.
            floors[band, cell] = floor[cell]
        lines.append(find_lines(power[band], floor, per_order, resolution, noise))
    spectra = Spectra(power, floors, per_order, resolution, noise)
    families = [find_families(spectra, band, found) for band, found in enumerate(lines)]
    tones = find_lines(rows[-1], np.ones(rows.shape[1]), per_order, resolution, 2 * noise)
    return spectra, lines, tones, families


def _distinct(
    families: list[list[float]],
    suspect: Callable[[list[float]], Suspect],
    shaft: float,
    resolution: float,
) -> list[Suspect]:
    """The deepest families, less those that are another's harmonics or sidebands."""
    suspects: list[Suspect] = []
    tried: list[float] = []
    for row in families:
        if len(suspects) == MOST_FAMILIES or row[TOTAL] < max(
            LEAST_DEPTH, FAINTEST * families[0][TOTAL]
        ):
            break
        if any(abs(row[RATE] - rate) < resolution / 2 for rate in tried):
            continue
        tried.append(row[RATE])
        kin = [
            one
            for one in suspects
            if one.rate > RACE_ORDERS[0] * shaft
            and is_sideband(row[RATE], one.rate, shaft, resolution)
        ]
        if all(row[TOTAL] >= RIVAL_DEPTH * one.depth for one in kin):
            new = suspect(row)
            if all(new.claim() > one.claim() for one in kin):
                beaten = {one.rate for one in kin}
                sightings = (r for r in families if abs(r[RATE] - new.rate) < resolution / 2)
                new = new._replace(depths={int(r[BAND]): r[TOTAL] for r in [*sightings][::-1]})
                suspects = [*(one for one in suspects if one.rate not in beaten), new]
    return suspects


@kernel
def _lone_lines(
    lines: np.ndarray, spectra: Spectra, shaft: float, shaft_hz: float, outer: float, inner: float
) -> tuple[float, float]:
    """One band's `race_line` and `stray_line`."""
    race = stray = 0.0
    for line in lines:
        order = line[ORDER]
        error = LINE_ERROR * spectra.resolution + speed.STEP * order
        if on_multiple(order * shaft_hz, HUM_HZ, error * shaft_hz):
            continue
        if min(abs(order - outer), abs(order - inner)) < error + 2 * SLIP * order:
            race = max(race, line[DEPTH])
        whole = abs(order - round(order / shaft) * shaft) < error
        if order > CAGE_ORDERS[0] * shaft and not whole and line[HEIGHT] > CLEAR * spectra.noise:
            stray = max(stray, line[DEPTH])
    return race, stray
