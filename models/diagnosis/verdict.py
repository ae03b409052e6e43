"""From the evidence to two answers: is the bearing damaged, and in which part."""

from typing import NamedTuple

import numpy as np

from spallwatch.dsp.envelope_peaks import HEIGHT
from spallwatch.models.diagnosis import reasons
from spallwatch.models.diagnosis.evidence import Evidence
from spallwatch.models.diagnosis.family import NEAR_SPEED
from spallwatch.models.diagnosis.known import Known
from spallwatch.models.diagnosis.sources import ANY_PART, INNER, MACHINE, turning_race
from spallwatch.models.diagnosis.spectra import FEWEST, AveragedSpectra
from spallwatch.models.diagnosis.suspect import Suspect
from spallwatch.models.diagnosis.usual import Usual
from spallwatch.models.limits import DEFAULT, Limits
from spallwatch.schemas.measurement import speed_rpm
from spallwatch.schemas.records import Build, Diagnosis, Head, Health
from spallwatch.schemas.vocabulary import PARTS, Severity

SURE_PART = 0.6  # of a damaged bearing's chance, to name the part
EXPLAINED = 2.0  # the machine's weight for a family where one of its own rates lies
POSSIBLE = 0.05  # a chance at which a deep family of the machine's may be a defect's too
MOST_SURE = 0.98  # No recording says more: the defect may be a neighbouring bearing's.
MOST_LIFT = 1.6  # of a score, by its family's height
NORMAL_CONFIDENCE = 0.9  # Some light defects show nothing.


class Judgement(NamedTuple):
    diagnosis: Diagnosis
    damaged: float | None = None  # the chance of damage to any part, where the signal can tell
    signs: np.ndarray | None = None  # the score of each part and of any part, then the race line


def unknown(reason: str) -> Diagnosis:
    return Diagnosis(fault="unknown", confidence=0.0, reason=reason)


def missing_facts(head: Head, build: Build) -> str | None:
    needs = ["the shaft speed"] * (speed_rpm(head) is None and not build.rpm_range)
    needs += ["the bearing's type or defect orders"] * (len(head.facts.orders or ()) != 4)
    return f"A diagnosis needs {' and '.join(needs)}." if needs else None


def too_short(seconds: float, rpm: float, limits: Limits = DEFAULT) -> str | None:
    """Why windows like this one cannot show the defect lines, if they cannot."""
    needed_s = limits.min_revolutions * 60 / rpm
    if seconds >= needed_s:
        return None
    return (
        f"Windows of {seconds:.3g} s are too short to resolve the defect lines at {rpm:.0f} "
        f"rpm. Record at least {needed_s:.2g} s, and better {15 * needed_s:.2g} s."
    )


def judge(
    evidence: Evidence,
    spectra: AveragedSpectra,
    known: Known,
    usual: Usual | None = None,
    worn: bool = False,
    limits: Limits = DEFAULT,
) -> Judgement:
    """`worn` says that the levels show a bearing's wear, which makes a shallow defect likelier."""
    rpm, lone = known.rpm * spectra.shift, 1 + limits.lone_window_margin / spectra.averages
    signs = np.zeros(MACHINE + 1)
    signs[MACHINE] = evidence.race_line
    if suspects := evidence.suspects:  # A sound bearing mostly has none, and then costs little.
        sources = np.array([one.chances[:MACHINE] for one in suspects])
        scores = np.array([_scores(one, known, limits) for one in suspects]) / lone
        signs[:MACHINE] = (scores * sources).max(axis=0, initial=0)
    grown = usual.grown(signs, limits) if usual else None
    damaged, best = 0.0, [0.0] * MACHINE
    if suspects:
        discounts = np.reshape(_discounts(suspects, limits), (-1, 1))
        scores /= discounts
        # Less depth is enough for a part's family that has grown, unless the machine's impacts
        # lead. Over a few windows, a sound bearing's lines vary by as much.
        likelier = np.full(ANY_PART, worn)
        if grown is not None and spectra.averages >= FEWEST * limits.memory_windows:
            likelier |= grown[:ANY_PART]
        scores[:, :ANY_PART] /= np.where(likelier & (discounts == 1), limits.grown_share, 1)
        # Damage to any part deepens the races' lines, so they show damage before they show where.
        shares = np.array([limits.damage_share, limits.damage_share, 1, 1, 1])
        each = (sources * _chance(scores / shares, limits)).sum(axis=1)
        damaged = each.max(initial=0).item()
        best = (scores * sources).max(axis=0, initial=0).tolist()
    shaft_rpm = rpm * evidence.speed
    hidden = _would_not_show(2 * spectra.bands_hz[1], shaft_rpm, known, limits)
    unusual = signs if grown is None else signs * grown

    if damaged >= 0.5:
        chances = sources * _chance(scores, limits)
        row = np.where(each >= 0.5, (scores * chances).sum(axis=1), 0).argmax()
        result = _damage(suspects[row], chances[row], chances, rpm, spectra.bands_hz, known)
    elif doubt := _doubt(evidence, unusual, rpm, limits) or hidden:
        result = unknown(doubt)
    elif reasons.is_other_speed(shaft_rpm, known):
        result = unknown(reasons.WRONG_SPEED)
    else:
        confidence = NORMAL_CONFIDENCE * (1 - damaged)
        result = Diagnosis(fault="normal", confidence=confidence, reason=reasons.NORMAL)
    if evidence.speed_seen and abs((result.rpm or shaft_rpm) / shaft_rpm - 1) < NEAR_SPEED:
        result.rpm = shaft_rpm
    result.reason += reasons.speed_note(result.rpm, known)
    result.windows, result.scores = spectra.windows, dict(zip(PARTS, best, strict=False))
    return Judgement(result, None if hidden and damaged < 0.5 else damaged, signs)


def severity(health: Health) -> Severity | None:
    """How far the bearing stands above its own baseline; None while it does not."""
    level, warning, danger = health.level_db, health.warning_db, health.danger_db
    # An ISO zone alone flags a machine too, but sets no danger level.
    if health.condition == "normal" or level is None or warning is None or danger is None:
        return None
    if health.condition == "danger":
        return "heavy"
    return "incipient" if level < (warning + danger) / 2 else "moderate"


def _scores(suspect: Suspect, known: Known, limits: Limits) -> list[float]:
    """Its depth against the limit of each part, and of any part."""
    depth = suspect.depth
    if suspect.bursts:
        return [depth / limits.burst_depth] * MACHINE
    # A loud machine makes a defect's lines shallow, but leaves them high above the floor. A sound
    # bearing's stand that high only for the race that bears a steady load.
    height = suspect.harmonics[1][HEIGHT] / 10 ** (limits.high_line_db / 10)
    high = depth * min(max(height, 1) ** 0.5, MOST_LIFT)
    steady, turning = depth / limits.outer_depth, high / limits.inner_depth
    return [
        *((steady, turning) if turning_race(known) == INNER else (turning, steady)),
        high / limits.ball_depth,
        depth / limits.cage_depth,
        (high if known.geometries else depth) / limits.any_part_depth,
    ]


def _discounts(suspects: list[Suspect], limits: Limits) -> list[float]:
    """The machine's own impacts deepen a sound bearing's lines, and leave false families.

    They do so only in their own bands. A gear's tone that swells with its shaft is in few.
    """
    machines = [one for one in suspects if one.chances[MACHINE] > 0.5]

    def discount(suspect: Suspect) -> float:
        if suspect.bursts:
            return max((one.depth for one in machines), default=0.0) / limits.hiding_depth
        own = max((one.depths.get(suspect.band, 0.0) for one in machines), default=0.0)
        return (own / suspect.depth) ** 0.75

    return [max(discount(one), 1) for one in suspects]


def _chance(scores: np.ndarray, limits: Limits) -> np.ndarray:
    """That a family of such scores is deeper than a sound bearing's."""
    return MOST_SURE * (1 - 1 / (1 + scores**limits.depth_steepness))


def _damage(
    suspect: Suspect,
    own: np.ndarray,
    chances: np.ndarray,
    rpm: float,
    bands_hz: list[float],
    known: Known,
) -> Diagnosis:
    """`own` holds the suspect's chance of being each part's defect, and `chances` every one's."""
    part = int(own.argmax())
    if part == ANY_PART or own[part] < max(0.5, SURE_PART * own.sum()):
        return unknown(reasons.unnamed(suspect, rpm, known))
    others = [other for other in range(ANY_PART) if other != part and chances[:, other].max() > 0.5]
    lines, band_hz = reasons.lines(suspect, part, rpm, known), bands_hz[2 * suspect.band :][:2]
    reason = reasons.named(suspect, part, lines, rpm, band_hz, others, known)
    result = Diagnosis(fault=PARTS[part], confidence=own.item(part), reason=reason)
    result.lines, result.band_hz = lines, band_hz
    if part <= INNER and not known.build.estimated_orders:
        result.rpm = rpm * suspect.rate / known.geometries[0][part]  # to within the slip
    return result


def _doubt(evidence: Evidence, signs: np.ndarray, rpm: float, limits: Limits) -> str | None:
    """Why a bearing with no finding is not called normal either. `signs` lacks the usual ones."""
    for one in evidence.suspects:
        explained, possible = one.weights[MACHINE] >= EXPLAINED, 1 - one.chances[MACHINE] > POSSIBLE
        limit = limits.any_part_depth if possible or not explained else limits.hiding_depth
        if not one.bursts and one.depth >= limit and one.chances[MACHINE] > 0.5:
            return reasons.other_impacts(one, rpm, evidence.speed, explained)
    if signs[:MACHINE].max() >= limits.doubt_share:
        return reasons.faint(int(signs[:MACHINE].argmax()))
    if evidence.stray_line >= limits.deep_line:
        return reasons.STRAY
    if evidence.knock_depth >= limits.knock_depth:
        return reasons.KNOCKS
    return reasons.RACE_LINE if signs[MACHINE] >= limits.race_line else None


def _would_not_show(rate_hz: float, rpm: float, known: Known, limits: Limits) -> str | None:
    """Why a defect could be there and leave no sign, if it could."""
    needed_hz = limits.min_rate_factor * known.highest_order() * rpm / 60
    needed_hz = max(needed_hz, limits.min_rate_hz)
    if rate_hz >= needed_hz:
        return reasons.PLANET if known.build.turning == "planet" else None
    return (
        f"No defect shows, but a rate of {rate_hz:g} Hz is too low to rule one out: its impacts "
        f"ring at higher frequencies. Sample at {needed_hz:.0f} Hz or more."
    )
