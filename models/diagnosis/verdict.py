"""From an asset's evidence to a verdict: which defect, how sure, and on which lines."""

import math

import numpy as np

from spallwatch.dsp.envelope import HARMONICS, WHITENED
from spallwatch.dsp.shaft import SPEED_RANGE, SPEEDS
from spallwatch.models.diagnosis.family import (
    ABOVE,
    BALL,
    BELOW,
    FAULTS,
    INNER,
    OUTER,
    PURITY,
    SIGNATURE,
    SLIP,
    SPEED,
    STRENGTH,
    SUMMARY,
)
from spallwatch.models.diagnosis.lines import DEPTH, HEIGHT, ORDER
from spallwatch.models.diagnosis.search import Findings, find_families
from spallwatch.models.diagnosis.spectra import CLEAR_FIT_DB, Evidence
from spallwatch.schemas.codec import Record

# The summed modulation depth that names each of FAULTS. Healthy bearings have these lines too, so
# the bars are set on depth, which no amount of averaging raises. The healthy recordings of CWRU,
# HIT-SM, IMS and PRONOSTIA reach three quarters of the outer race's and the ball's. A ball's defect
# often misses the raceways, so its bar is low; the cage's is high for want of a real one to test.
BARS = (0.4, 0.44, 0.26, 1.0)
FIRST_WINDOW = 0.25  # the bars are this much higher for a lone window, whose lines vary by as much
RISEN_BAR = 0.8  # of the bars, once the levels have left the baseline and a fault is likely
DOUBT = 0.7  # of a bar: nearer to it than this, the bearing is not called normal
DEEP_LINE = 0.45  # nor with a line this deep, whatever its source; healthy IMS reaches 0.37
UNREST = 0.3  # nor with irregular knocks; healthy IMS reaches 0.24, damaged CWRU balls 0.44
LEAST_PURITY = 0.3  # below it, a family is mostly picked from another's lines
CLEAR_LEAD = 1.5  # how much more evidence decides between two faults that claim one line
MIN_REVOLUTIONS = 2.0  # with fewer, a line is as wide as the gap between shaft harmonics

LINE_NAMES = ("BPFO", "BPFI", "2BSF", "FTF")
PARTS = ("the outer race", "the inner race", "a rolling element", "the cage")


def unknown(reason: str) -> Record:
    return verdict("unknown", 0.0, reason)


def verdict(fault: str, confidence: float, reason: str) -> Record:
    """A record as spallwatch.Diagnosis.avsc has it, for its maker to add to."""
    return {
        "fault": fault,
        "severity": None,
        "confidence": confidence,
        "reason": reason,
        "rpm": None,
        "method": "envelope",
        "windows": 0,
        "scores": {},
        "lines": [],
        "band_hz": None,
        "votes": {},
        "severity_votes": {},
    }


def unresolvable(rate_hz: float, seconds: float, rpm: float, orders: list[float]) -> str | None:
    """Why windows like this one cannot show the defect lines, if they cannot."""
    shaft_hz = rpm / 60
    if seconds * shaft_hz < MIN_REVOLUTIONS:
        return (
            f"Windows of {seconds:.3g} s are too short to resolve the defect lines at {rpm:.0f} "
            f"rpm. Record at least {MIN_REVOLUTIONS / shaft_hz:.2g} s, and better "
            f"{10 / shaft_hz:.2g} s."
        )
    needed_hz = 10 * shaft_hz * max(orders[0], orders[1], 2 * orders[2])
    if rate_hz < needed_hz:
        return (
            f"A rate of {rate_hz:g} Hz is too low to show the defect lines' harmonics at "
            f"{rpm:.0f} rpm. Sample at {needed_hz:.0f} Hz or more."
        )
    return None


def examine(evidence: Evidence, rpm: float) -> Findings:
    return find_families(
        evidence.spectra(),
        evidence.per_order,
        evidence.resolution,
        evidence.averages,
        rpm / 60,
        evidence.fit,
        np.array(evidence.orders, np.float64),
    )


def diagnose(evidence: Evidence, rpm: float, risen: bool = False) -> Record:
    """`risen` says that the asset's levels stand above its own baseline."""
    found = examine(evidence, rpm)
    weighed = found.families[:, :, SUMMARY, STRENGTH] * found.families[:, :, SUMMARY, PURITY]
    bands = weighed.argmax(axis=0).tolist()
    scale = (1 + FIRST_WINDOW / evidence.averages) * (RISEN_BAR if risen else 1.0)
    scores = [weighed.item(band, fault) / (BARS[fault] * scale) for fault, band in enumerate(bands)]
    best = [found.families[band, fault] for fault, band in enumerate(bands)]
    named = [
        f for f, score in enumerate(scores) if score >= 1 and _stands(f, best, found, evidence)
    ]
    named.sort(key=lambda fault: -scores[fault] * BARS[fault])
    top, shaft_rpm = max(scores), _shaft_rpm(evidence, rpm)

    if named:
        fault, others = named[0], named[1:]
        lines = _lines(best[fault], fault, rpm)
        band_hz = evidence.bands_hz[2 * bands[fault] : 2 * bands[fault] + 2]
        rival = max((scores[other] for other in others), default=0.0)
        confidence = 0.5 + 0.49 * (1 - 1 / scores[fault] ** 2) * (1 - rival / top)
        reason = _reason(fault, lines, band_hz, others)
        result = verdict(FAULTS[fault], confidence, reason) | {"lines": lines, "band_hz": band_hz}
        # A defect's lines give the speed to within the slip, which beats a chance fit.
        implied_rpm = rpm * best[fault].item(SUMMARY, SPEED)
        if shaft_rpm is None or abs(shaft_rpm / implied_rpm - 1) > 2 * SLIP:
            shaft_rpm = implied_rpm
    elif doubt := _doubt(scores, found, _unrest(evidence, found.floor, rpm), risen):
        result = unknown(doubt)
    else:
        reason = "No family of defect lines is deeper than those of healthy bearings."
        result = verdict("normal", 0.5 + 0.45 * (1 - top) * (1 - 0.5 / evidence.averages), reason)
    result["rpm"], result["windows"] = shaft_rpm, evidence.windows
    result["scores"] = dict(zip(FAULTS, scores, strict=True))
    return result


def severity(health: Record) -> str | None:
    """How far the asset stands above its own baseline; None while it does not."""
    if health["state"] != "abnormal":
        return "heavy" if health["state"] == "danger" else None
    level, warning, danger = health["level_db"], health["warning_db"], health["danger_db"]
    if level is None or warning is None or danger is None:
        return None
    return "incipient" if level < (warning + danger) / 2 else "moderate"


def _stands(fault: int, best: list[np.ndarray], found: Findings, evidence: Evidence) -> bool:
    """Whether a family that is deep enough is also this defect's own, and no other source's."""
    first, summary, resolution = best[fault][0, ORDER], best[fault][SUMMARY], evidence.resolution
    _, bpfi, _, ftf = evidence.orders
    if summary[PURITY] < LEAST_PURITY:
        return False
    beside_hidden = resolution < abs(first - found.hidden_order) < 2.5
    if beside_hidden and summary[STRENGTH] * summary[PURITY] < found.hidden:
        return False  # it may be only a sideband of that one
    if fault == BALL and resolution > ftf / 2 and abs(first / bpfi - 1) < SPEED_RANGE:
        return False  # its cage sidebands are not resolved from an inner race's shaft sidebands
    return not any(
        other != fault
        and abs(family[0, ORDER] - first) < resolution
        and summary[SIGNATURE] < CLEAR_LEAD * family[SUMMARY, SIGNATURE]
        for other, family in enumerate(best)
    )


def _doubt(scores: list[float], found: Findings, unrest: float, risen: bool) -> str | None:
    """Why a bearing with no named fault is not called normal either."""
    top = max(scores)
    part = PARTS[scores.index(top)]
    if top >= 1:
        return f"There are lines of {part}, but another source could make them too."
    if top >= DOUBT:
        return f"There are lines of {part}, too faint yet to tell from a healthy bearing's."
    if found.hidden >= BARS[OUTER]:
        return "Deep lines lie where a defect's would, but shaft, mains or drive could make them."
    if found.deepest >= DEEP_LINE:
        return (
            "The vibration is deeply modulated, but not by a family of this bearing's defect "
            "lines. Check the speed and the bearing type."
        )
    if unrest >= UNREST:
        return "There are knocks, but at no rate that these windows resolve as a defect's."
    if risen:
        return "The vibration has risen, but shows no family of this bearing's defect lines."
    return None


def _unrest(evidence: Evidence, floor: float, rpm: float) -> float:
    """The depth of irregular modulation within one order, beyond that of Gaussian noise."""
    low_hz, high_hz = evidence.bands_hz[2 * WHITENED : 2 * WHITENED + 2]
    return math.sqrt(max(0.0, floor / evidence.resolution - 4 * rpm / 60 / (high_hz - low_hz)))


def _shaft_rpm(evidence: Evidence, rpm: float) -> float | None:
    trial = evidence.fit.argmax()
    return rpm * SPEEDS.item(trial) if evidence.fit[trial] >= CLEAR_FIT_DB else None


def _lines(family: np.ndarray, fault: int, rpm: float) -> list[Record]:
    name, rows = LINE_NAMES[fault], family.tolist()
    names = {row: f"{row + 1} x {name}" for row in range(HARMONICS)}
    if spacing := {INNER: "shaft", BALL: "cage"}.get(fault):
        names |= {BELOW: f"lower {spacing} sideband", ABOVE: f"upper {spacing} sideband"}
    return [
        {
            "name": label,
            "frequency_hz": rows[row][ORDER] * rpm / 60,
            "depth": rows[row][DEPTH],
            "height_db": 10 * math.log10(rows[row][HEIGHT]),
        }
        for row, label in names.items()
        if rows[row][DEPTH]
    ]


def _reason(fault: int, lines: list[Record], band_hz: list[float], others: list[int]) -> str:
    first, harmonics = lines[0], sum(line["name"][0].isdigit() for line in lines)
    reason = (
        f"Impacts from {PARTS[fault]}: {LINE_NAMES[fault]} at {first['frequency_hz']:.1f} Hz "
        f"stands {first['height_db']:.0f} dB above the floor of the {band_hz[0]:.0f}-"
        f"{band_hz[1]:.0f} Hz band's envelope"
    )
    if harmonics > 1:
        reason += f", with {harmonics - 1} higher harmonic{'s' * (harmonics > 2)}"
    if len(lines) > harmonics:
        reason += " and sidebands" if harmonics > 1 else ", with sidebands"
    return reason + "." + "".join(f" There are also lines of {PARTS[other]}." for other in others)
