"""Something that strikes at a steady rate, with the weight of each source that could make it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spallwatch.dsp.envelope_peaks import DEPTH, ORDER, line_at
from spallwatch.models.diagnosis import family, sources, speed
from spallwatch.models.diagnosis.family import BAND, COMB, FINER, RATE, TOTAL, Spectra
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.sources import BALL, CAGE, MACHINE, SLIP, Shape
from spallwatch.models.diagnosis.speed import Speeds

UNEVEN = 1.2  # times the mean depth of an uneven comb's lines stands for the least of an even one's


class Suspect(NamedTuple):
    rate: float
    depth: float
    weights: np.ndarray  # of each source
    band: int
    harmonics: dict[int, np.ndarray]  # its lines, by number
    sidebands: dict[str, np.ndarray]  # by a name such as "lower shaft"
    speed: float  # the likeliest, leaving its own harmonics out
    bursts: bool = False  # It has humps and no lines, and `harmonics` holds the cage's line.
    depths: Mapping[int, float] = {}  # in each band where it makes a family

    @property
    def chances(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    def claim(self) -> float:
        """Of two families that are each other's sidebands, the defect has the greater claim."""
        return self.depth * math.log(2 + self.weights[:MACHINE].sum())


def suspect_of(
    row: list[float],
    spectra: Spectra,
    lines: np.ndarray,
    tones: np.ndarray,
    known: Known,
    speeds: Speeds,
    with_own: Speeds,
) -> Suspect:
    """`row` is from `find_families`, and `lines` are those of its band."""
    rate, band, resolution = row[RATE], int(row[BAND]), spectra.resolution
    harmonics = {n: lines[int(at)] for n, at in enumerate(row[FINER + 1 :], 1) if at >= 0}
    # Sidebands lie a turn of the shaft from their line, so they too tell the speed.
    gaps = lines.copy()
    gaps[:, ORDER] = np.abs(gaps[:, ORDER] - rate)
    gaps = gaps[(gaps[:, ORDER] > 3 * resolution) & (gaps[:, ORDER] < rate / 2)]
    if known.build.turning != "planet":  # Its sidebands follow its own spin, and not the carrier.
        wanted = speed.expected_lines(speed.SIDEBAND_ODDS)
        speeds = speed.weigh(speeds, gaps, wanted, resolution, 0.0, 0.0)
    shaft = turn = speeds.likeliest()
    cage = 0.0
    for orders in known.geometries[:1]:
        implied = rate / orders[sources.turning_race(known)]
        turn = shaft if abs(shaft / implied - 1) < family.NEAR_SPEED else implied
        cage = rate * orders[CAGE] / (2 * orders[BALL])

    def flanks(*spacings: float) -> float:
        return max(family.sidebands(spectra, rate, spacing, 3) for spacing in spacings)

    sidebands = {
        f"{side} {source}": lines[at]
        for source, gap in (("shaft", turn), ("cage", cage))
        for side, order in (("lower", rate - gap), ("upper", rate + gap))
        if gap > resolution and (at := line_at(lines, order, resolution / 2 + SLIP * gap)) >= 0
    }
    shape = Shape(
        rate,
        speed.PEAK_ERROR * resolution / row[FINER] / rate,
        row[TOTAL],
        harmonics[4][DEPTH] / harmonics[1][DEPTH] if 4 in harmonics else 0.0,
        flanks(turn, 2 * turn),
        flanks(cage, 2 * cage),
        min(family.evenness(spectra, rate, shaft, 1), 1.0),
        any({f"lower {by}", f"upper {by}"} <= sidebands.keys() for by in ("shaft", "cage")),
        line_at(tones, rate, resolution / 2) >= 0,
        max(row[COMB], UNEVEN * family.uneven_comb(spectra, rate, shaft)),
    )
    weights = sources.weigh(shape, known, speeds, with_own)
    return Suspect(rate, row[TOTAL], weights, band, harmonics, sidebands, shaft)
