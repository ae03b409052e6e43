"""From an asset's envelope spectra to a verdict: which part, how sure, and on which lines."""

import math
from collections.abc import Sequence

import numpy as np

from spallwatch.dsp.envelope import HARMONICS, WHITENED
from spallwatch.dsp.shaft import SPEED_SEARCH
from spallwatch.models.diagnosis import family as rows
from spallwatch.models.diagnosis.family import BALL, INNER, PURITY, SIGNATURE, STRENGTH, SUMMARY
from spallwatch.models.diagnosis.lines import DEPTH, HEIGHT, ORDER
from spallwatch.models.diagnosis.search import Families, find_families
from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.measurement import speed_rpm
from spallwatch.schemas.records import Diagnosis, Head, Health, Line
from spallwatch.schemas.vocabulary import PARTS, Severity

LINE_NAMES = ("BPFO", "BPFI", "2BSF", "FTF")
PART_NAMES = ("the outer race", "the inner race", "a rolling element", "the cage")


def unknown(reason: str) -> Diagnosis:
    return Diagnosis(fault="unknown", confidence=0.0, reason=reason)


def missing_facts(head: Head) -> str | None:
    needs = ["the shaft speed"] * (speed_rpm(head) is None)
    needs += ["the bearing's type or defect orders"] * (len(head.facts.orders or ()) != 4)
    return f"A diagnosis needs {' and '.join(needs)}." if needs else None


def unresolvable(
    rate_hz: float, seconds: float, rpm: float, orders: Sequence[float], limits: Limits = DEFAULT
) -> str | None:
    """Why windows like this one cannot show the defect lines, if they cannot."""
    shaft_hz = rpm / 60
    if seconds * shaft_hz < limits.min_revolutions:
        return (
            f"Windows of {seconds:.3g} s are too short to resolve the defect lines at {rpm:.0f} "
            f"rpm. Record at least {limits.min_revolutions / shaft_hz:.2g} s, and better "
            f"{5 * limits.min_revolutions / shaft_hz:.2g} s."
        )
    needed_hz = limits.min_rate_factor * shaft_hz * max(orders[0], orders[1], 2 * orders[2])
    if rate_hz < needed_hz:
        return (
            f"A rate of {rate_hz:g} Hz is too low to show the defect lines' harmonics at "
            f"{rpm:.0f} rpm. Sample at {needed_hz:.0f} Hz or more."
        )
    return None


def examine(spectra: AveragedSpectra, rpm: float, limits: Limits) -> tuple[Families, list[int]]:
    """The families of lines, and the band in which each part's is strongest and purest."""
    bpfo, bpfi, bsf, ftf = map(float, spectra.orders)
    rates = bpfo, bpfi, 2 * bsf, ftf  # A ball's defect strikes both raceways in each spin.
    # What an average of noise spectra exceeds in 3 cells of 1000, over its median (gamma law).
    noise = 1 + 2.8 / math.sqrt(spectra.averages) + 4.5 / spectra.averages
    known = spectra.per_order, spectra.resolution, noise, rpm / 60, *spectra.best_speed(), rates
    found = find_families(spectra.depths(), spectra.fit, known, limits.packed)
    summaries = found.best[:, :, SUMMARY]
    return found, (summaries[..., STRENGTH] * summaries[..., PURITY]).argmax(axis=0).tolist()


def diagnose(
    spectra: AveragedSpectra, rpm: float, risen: bool = False, limits: Limits = DEFAULT
) -> Diagnosis:
    """`risen` says that the asset's levels stand above its own baseline."""
    found, bands = examine(spectra, rpm, limits)
    best = [found.best[band, part] for part, band in enumerate(bands)]
    depths = limits.outer_depth, limits.inner_depth, limits.ball_depth, limits.cage_depth
    scale = 1 + limits.lone_window_margin / spectra.averages
    scale *= limits.risen_share if risen else 1.0
    scores = [
        family.item(SUMMARY, STRENGTH) * family.item(SUMMARY, PURITY) / (depth * scale)
        for family, depth in zip(best, depths, strict=True)
    ]
    deep = (part for part, score in enumerate(scores) if score >= 1)
    named = [part for part in deep if _is_own(part, best, found, spectra, limits)]
    named.sort(key=lambda part: -scores[part] * depths[part])
    top, (speed, fit_db) = max(scores), spectra.best_speed()
    shaft_rpm = rpm * speed if fit_db >= limits.clear_fit_db else None

    if named:
        part, *others = named
        lines = _lines(best[part], part, rpm)
        band_hz = spectra.bands_hz[2 * bands[part] :][:2]
        rival = max((scores[other] for other in others), default=0.0)
        confidence = 0.5 + 0.49 * (1 - 1 / scores[part] ** 2) * (1 - rival / top)
        reason = _reason(part, lines, band_hz, others)
        result = Diagnosis(fault=PARTS[part], confidence=confidence, reason=reason)
        result.lines, result.band_hz = lines, band_hz
        # A defect's lines give the speed to within the slip, which beats a chance fit.
        implied_rpm = rpm * best[part].item(SUMMARY, rows.SPEED)
        if shaft_rpm is None or abs(shaft_rpm / implied_rpm - 1) > 2 * limits.slip:
            shaft_rpm = implied_rpm
    elif doubt := _doubt(scores, found, _knock_depth(spectra, found.floor, rpm), risen, limits):
        result = unknown(doubt)
    else:
        confidence = 0.5 + 0.45 * (1 - top) * (1 - 0.5 / spectra.averages)
        reason = "No bearing defect shows in the envelope spectrum."
        result = Diagnosis(fault="normal", confidence=confidence, reason=reason)
    result.rpm, result.windows = shaft_rpm, spectra.windows
    result.scores = dict(zip(PARTS, scores, strict=True))
    return result


def severity(health: Health) -> Severity | None:
    """How far the bearing stands above its own baseline; None while it does not."""
    level, warning, danger = health.level_db, health.warning_db, health.danger_db
    # An ISO zone alone flags a machine too, but sets no danger level.
    if health.condition == "normal" or level is None or warning is None or danger is None:
        return None
    if health.condition == "danger":
        return "heavy"
    return "incipient" if level < (warning + danger) / 2 else "moderate"


def _is_own(
    part: int, best: list[np.ndarray], found: Families, spectra: AveragedSpectra, limits: Limits
) -> bool:
    """Whether a family that is deep enough is also this part's own, and no other source's."""
    first, summary, resolution = best[part][0, ORDER], best[part][SUMMARY], spectra.resolution
    _, bpfi, _, ftf = spectra.orders
    if summary[PURITY] < limits.least_purity:
        return False
    beside_masked = resolution < abs(first - found.masked_order) < limits.sideband_reach
    if beside_masked and summary[STRENGTH] * summary[PURITY] < found.masked:
        return False  # It may be only a sideband of the stronger family.
    if part == BALL and resolution > ftf / 2 and abs(first / bpfi - 1) < SPEED_SEARCH:
        return False  # Its cage sidebands are not resolved from an inner race's shaft sidebands.
    return not any(
        other != part
        and abs(family[0, ORDER] - first) < resolution
        and summary[SIGNATURE] < limits.clear_lead * family[SUMMARY, SIGNATURE]
        for other, family in enumerate(best)
    )


def _doubt(
    scores: list[float], found: Families, knock_depth: float, risen: bool, limits: Limits
) -> str | None:
    """Why a bearing with no named fault is not called normal either."""
    top = max(scores)
    part = PART_NAMES[scores.index(top)]
    if top >= 1:
        return f"There are lines of {part}, but another source could make them too."
    if top >= limits.doubt_share:
        return f"There are lines of {part}, too faint yet to tell from a healthy bearing's."
    if found.masked >= limits.outer_depth:
        return "Deep lines lie where a defect's would, but shaft, mains or drive could make them."
    if found.deepest >= limits.deep_line:
        return (
            "The vibration is deeply modulated, but not by a family of this bearing's defect "
            "lines. Check the speed and the bearing type."
        )
    if knock_depth >= limits.knock_depth:
        return "There are knocks, but at no rate that these windows resolve as a defect's."
    if risen:
        return "The vibration has risen, but shows no family of this bearing's defect lines."
    return None


def _knock_depth(spectra: AveragedSpectra, floor: float, rpm: float) -> float:
    """The depth of irregular modulation within one order, beyond that of Gaussian noise."""
    low_hz, high_hz = spectra.bands_hz[2 * WHITENED :][:2]
    return math.sqrt(max(0.0, floor / spectra.resolution - 4 * rpm / 60 / (high_hz - low_hz)))


def _lines(family: np.ndarray, part: int, rpm: float) -> list[Line]:
    names = {row: f"{row + 1} x {LINE_NAMES[part]}" for row in range(HARMONICS)}
    if spacing := {INNER: "shaft", BALL: "cage"}.get(part):
        names |= {rows.BELOW: f"lower {spacing} sideband", rows.ABOVE: f"upper {spacing} sideband"}
    return [
        Line(names[row], line[ORDER] * rpm / 60, line[DEPTH], 10 * math.log10(line[HEIGHT]))
        for row, line in enumerate(family.tolist())
        if row in names and line[DEPTH]
    ]


def _reason(part: int, lines: list[Line], band_hz: list[float], others: list[int]) -> str:
    first, harmonics = lines[0], sum(line.name[0].isdigit() for line in lines)
    reason = (
        f"Impacts from {PART_NAMES[part]}: {LINE_NAMES[part]} at {first.frequency_hz:.1f} Hz "
        f"stands {first.height_db:.0f} dB above the floor of the {band_hz[0]:.0f}-"
        f"{band_hz[1]:.0f} Hz band's envelope"
    )
    if harmonics > 1:
        reason += f", with {harmonics - 1} higher harmonic{'s' * (harmonics > 2)}"
    if len(lines) > harmonics:
        reason += " and sidebands" if harmonics > 1 else ", with sidebands"
    return reason + "." + "".join(f" There are also lines of {PART_NAMES[p]}." for p in others)
