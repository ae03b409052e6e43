"""What a file's labels say: `Acceleration (m/s^2)`, `time_ms`, `Sample rate: 25.6 kHz`."""

import functools
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from spallwatch.errors import BadInput
from spallwatch.readers import cells
from spallwatch.schemas.limits import MIN_RATE_HZ
from spallwatch.schemas.units import DISPLACEMENT_UNITS, G_PER_UNIT, unit_name

# Rates this close differ only by rounding. The search for fault lines is wider than this.
RATE_ROUNDING = 0.005
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "\u03bcs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
}
RPM_UNITS = frozenset({"rpm", "1/min", "r/min", "u/min", "min-1", "cpm"})
HZ_PER_UNIT = {"hz": 1.0, "s/s": 1.0, "sps": 1.0, "samples/s": 1.0, "khz": 1e3, "ks/s": 1e3}
# Quantities recorded beside vibration, which must never be taken for it.
_PROCESS = "deg deg/s rad/s °c °f degc n kn nm pa kpa bar psi kw % db orders"
OTHER_UNITS = {*_PROCESS.split(), *DISPLACEMENT_UNITS, *SECONDS_PER_UNIT, *RPM_UNITS, *HZ_PER_UNIT}
# Units that are converted on reading, because a measurement cannot carry them.
_METRES = {"in/s2": 0.0254, "ft/s2": 0.3048, "cm/s2": 0.01, "gal": 0.01, "\u03bcm/s2": 1e-6}

_BRACKETS = re.compile(r"(.*?)[\s_]*[(\[{]\s*(?:in )?([^()\[\]{}]*?)\s*[)\]}]")
# A lone V is missing here: `acc_v` is more often vertical than volts.
_SUFFIX = re.compile(
    r"(.+?)(?:[\s_,/-]+|\sin\s)(m?g|mm?[_/p]?s\^?2|mm_s|(?:in|mm?)/s(?:ec)?|ips|[u\u03bc]m|mm|mils?"
    r"|°[cf]|mv|volts?|counts|rpm|k?hz|[mun]?s|sec|seconds)",
    re.IGNORECASE,
)
# Collectors put their habit of scaling spectra after the unit of a waveform too.
_PEAK = re.compile(r"(?i)(?<=\w)[ ,_-]+(p(ea)?k?-?(p(ea)?k?)?|0-pk?)(?=[)\]}]?$)")
_QUANTITY = re.compile(r"([-+\d.,' ]*\d(?:[eE][-+]?\d+)?)\s*(\D.*)?")
_RATE = re.compile(r"fs|sr|rate|(sampl(e|ing)|scan)(rate|freq(uency)?)(hz)?|ratehz")
_STEP = re.compile(r"dt|delta[tx]|timestep|sampl(e|ing)(interval|period)")
_SPEED = re.compile(r"(shaft|motor|running|rotation(al)?|rotating|machine)?(speed|rpm)+")
_UNIT = re.compile(r"(y|engineering|signal)?units?(label|string)?|eu")
_START = re.compile(r"start(ed|time|date)?|t0|timestamp|datetime|recorded(at)?|acquired(at)?")


@functools.lru_cache(maxsize=256)  # a folder repeats its labels in every file
def sensor_unit(text: str | None) -> str | None:
    """The usual name of a unit of acceleration, velocity, voltage or counts; else None."""
    spelling = re.sub(r"^(mm?)[_p]?s\^?2$", r"\1/s2", cells.plain(text or "").lower())
    try:
        return unit_name(spelling)
    except BadInput:
        return None


@functools.lru_cache(maxsize=256)
def g_per_label(text: str | None) -> float | None:
    """The size of a file's unit in g, if it is one of acceleration."""
    spelling = re.sub(r"[ ^]", "", cells.plain(text or "").lower()).replace("sec", "s")
    if metres := _METRES.get(spelling.replace("/s/s", "/s2")):
        return metres * G_PER_UNIT["m/s2"]
    return G_PER_UNIT.get(sensor_unit(text) or "")


def is_unit(text: str) -> bool:
    bare = cells.plain(text).strip("()[]").lower()
    return bare in OTHER_UNITS or bool(sensor_unit(bare) or g_per_label(bare))


@functools.lru_cache(maxsize=256)
def split_label(label: str) -> tuple[str, str | None]:
    """A label's name and its unit, if it ends in one."""
    label = cells.tidy(cells.plain(label))
    # In a foreign code page, other signs in these places can only be a micro sign and a two.
    label = re.sub(r"(?<=[(\[])[^\0-\x7f]{1,2}(?=m\b)", "\u03bc", label).replace("/s\ufffd", "/s2")
    label = _PEAK.sub("", label) if label.endswith((")", "]")) else label
    match = _BRACKETS.fullmatch(label) or _SUFFIX.fullmatch(label)
    if match and is_unit(unit := re.sub(r"(?i)^mm_s$", "mm/s", match[2])):
        return match[1] or label, unit
    return label, None


@dataclass
class Stated:
    """What is known of a waveform besides its samples."""

    rate_hz: float | None = None
    unit: str | None = None
    rpm: float | None = None
    start: int | None = None


def stated(properties: Iterable[tuple[str, Any]]) -> Stated:
    """Read a file's named properties. Unclear ones are ignored."""
    found = Stated()
    texts: dict[str, str] = {}
    rates: set[float] = set()
    for label, value in properties:
        name, unit = split_label(label)
        name, text = cells.key(name), cells.plain(str(value))
        texts[name] = text
        if _UNIT.fullmatch(name) and is_unit(bare := _PEAK.sub("", text)):
            found.unit = found.unit if bare.lower() in SECONDS_PER_UNIT else bare
        elif quantity := _QUANTITY.fullmatch(text):
            digits, unit = quantity[1], (quantity[2] or unit or "").lower()
            mark = None if isinstance(value, str) else "."
            with suppress(ValueError):
                if _SPEED.fullmatch(name) and ("rpm" in name or unit in RPM_UNITS or unit == "hz"):
                    found.rpm = (60 if unit == "hz" else 1) * cells.number(digits, mark)
                # A "rate" as low as 25 is the shaft's speed and not the sample rate.
                elif (rate := _rate(name, digits, unit, mark)) and rate >= MIN_RATE_HZ:
                    rates.add(rate)
    if rates and max(rates) / min(rates) < 1 + RATE_ROUNDING:
        found.rate_hz = min(rates, key=lambda rate: len(str(rate)))
    starts = [text for name, text in texts.items() if _START.fullmatch(name)]
    if "date" in texts and "time" in texts:
        starts.insert(0, f"{texts['date']} {texts['time']}")
    for text in filter(None, starts):
        with suppress(ValueError):
            found.start = max(cells.instant(text), 0) or None
    return found


def _rate(name: str, digits: str, unit: str, mark: str | None) -> float | None:
    if _RATE.fullmatch(name) and (scale := HZ_PER_UNIT.get(unit or "hz")):
        in_khz = scale > 1 and cells.decimal(digits)  # 25,600 kHz has a decimal comma
        return scale * (in_khz or cells.number(digits, mark, MIN_RATE_HZ))
    if _STEP.fullmatch(name) and (scale := SECONDS_PER_UNIT.get(unit or "s")):
        step = cells.decimal(digits)
        return rate_of_step(step * scale, digits) if step and step > 0 else None
    return None


def roundest(value: float, tolerance: float) -> float:
    """The number with the fewest digits within the relative tolerance of the value."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return next(near for near in candidates if abs(near - value) <= tolerance * value)


def rate_of_step(step_s: float, printed: str = "") -> float | None:
    """The rate behind a rounded step: 8.33333e-05 s is 12,000 Hz. None if it is too rounded."""
    digits = re.sub(r"\D", "", printed.lower().partition("e")[0]).lstrip("0")
    rate = roundest(1 / step_s, 1e-5)  # a step is rarely stored with fewer than six digits
    # 0.000039 s might be 25,600 or 25,641 Hz, but 0.0001 s is 10,000 Hz.
    return None if 0 < len(digits) < 4 and rate != round(rate) else rate


def pairs(lines: Iterable[str]) -> Iterable[tuple[str, str]]:
    """The names and values in lines such as `# fs = 25600` or `Unit,g`."""
    for line in lines:
        text = line.replace('"', "").strip("#%*/ \t,;")
        # A line may hold several pairs, as in `fs=25600, unit=g`.
        for part in re.split(r"[;,\t|]\s*(?=[^\W\d][^=:,;]*[=:])", text):
            if match := re.fullmatch(r"([^=:,;\t|]+)[=:,;\t|\s]*[=:,;\t|](.+)", part):
                yield match[1], re.sub(r"[;\t|]|,(?!\d)", " ", match[2]).strip()
