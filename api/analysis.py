"""Judge recordings and arrays with no server, through the same stages as the stream."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from spallwatch.agents.chain import Chain, Outcome
from spallwatch.agents.compiling import compile_if_new
from spallwatch.errors import BadInput
from spallwatch.models.artefact import Artefact, shipped
from spallwatch.models.bearings import Orders
from spallwatch.readers import ORIGIN, AssetData, ReadOptions, read_assets
from spallwatch.readers.formats.arrays import array_source
from spallwatch.readers.tables.register import from_words
from spallwatch.readers.trends.table import table_of
from spallwatch.readers.trends.trend import trends_of
from spallwatch.readers.waveform import Waveform
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import speed_rpm, to_datetime, to_us
from spallwatch.schemas.records import (
    Diagnosis,
    Figures,
    Finding,
    Measurement,
    Profile,
    Reading,
    Rul,
)
from spallwatch.schemas.units import g_per_unit
from spallwatch.schemas.vocabulary import AlertKind, Event, Fault, IsoZone, Level, Method, State
from spallwatch.settings import load_settings

log = logging.getLogger(__name__)

_ONLY_FOR_METHOD: dict[str, Method] = {"tree": "paper", "elm": "paper", "life": "default"}
_UNTIMED = "The files have no times, so the pace of wear is unknown: give --interval."


class AlertSummary(msgspec.Struct, frozen=True):
    """The part of an Alert that its Result does not already say."""

    id: str
    case: str
    event: Event
    level: Level
    kind: AlertKind
    fault: Fault | None
    reason: str


class ChannelFeatures(msgspec.Struct, frozen=True):
    name: str
    features: dict[str, float]
    denoised: dict[str, float]


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """What was known at one measurement. Its JSON is a line of `analyze --json`."""

    asset: str
    time: datetime
    features: dict[str, float]  # of the first channel's raw signal, in g
    state: State
    rul: Rul | None
    diagnosis: Diagnosis | None
    alerts: list[AlertSummary]
    findings: list[Finding]
    reason: str
    no_rul: str | None
    no_diagnosis: str | None
    level_db: float | None
    velocity_mm_s: float | None
    iso_zone: IsoZone | None
    figures: list[Figures]
    rpm: float | None
    shaft_rpm: float | None
    geometry_estimated: bool
    rate_hz: float
    samples: int
    denoised: dict[str, float]
    other_channels: list[ChannelFeatures]
    models: dict[str, str]
    profile: Profile
    id: str
    readings: list[Reading]  # empty for a waveform; otherwise `rate_hz` and `samples` are 0

    def json(self) -> str:
        return msgspec.json.encode(self).decode()


def result(outcome: Outcome) -> Result:
    known, raw, denoised = outcome.rul, outcome.features.raw, outcome.features.denoised
    head, health = known.head, known.health
    if known.readings:
        raw, denoised = [known.features], [{}]
    return Result(
        asset=head.asset,
        time=to_datetime(head.time),
        features=raw[0],
        state=health.state,
        findings=known.findings,
        rul=known.rul,
        diagnosis=known.diagnosis,
        alerts=[msgspec.convert(a, AlertSummary, from_attributes=True) for a in outcome.alerts],
        reason=health.reason,
        no_rul=known.no_rul,
        no_diagnosis=known.no_diagnosis,
        level_db=health.level_db,
        velocity_mm_s=health.velocity_mm_s,
        iso_zone=health.iso_zone,
        figures=known.figures,
        rpm=speed_rpm(head),
        shaft_rpm=known.shaft_rpm,
        geometry_estimated=known.build.estimated_orders is not None,
        rate_hz=head.rate_hz,
        samples=head.samples,
        denoised=denoised[0],
        other_channels=list(map(ChannelFeatures, head.channels, raw, denoised))[1:],
        models=head.models,
        profile=known.profile,
        id=head.id,
        readings=known.readings,
    )


def load_models(files: Iterable[Path | str]) -> list[Artefact]:
    models = []
    for file in files:
        try:
            models.append(Artefact.from_bytes(Path(file).read_bytes()))
        except BadInput as error:
            raise BadInput(f"{file}: {error}") from None
        except OSError as error:
            raise BadInput(f"{file}: cannot be read: {error.strerror}") from None
    return models


def model_window_s(models: Sequence[Artefact]) -> float | None:
    """The window that the user's models were trained on, which is then the default."""
    return next((m.samples / m.rate_hz for m in models if m.samples and m.rate_hz), None)


def _chain(
    facts: Facts, models: Sequence[Artefact], window: Measurement | None, lean: bool = False
) -> Chain:
    """Refuses or warns about a model that the user named and that would not be used."""
    kind = facts.kind or next((model.kind for model in models if model.kind), None)
    if window:
        compile_if_new(with_vmd=not lean)
        samples = len(window.samples) // (4 * len(window.channels))
        for model in models:
            if why := model.unsuitable(kind, window.rate_hz or 0, samples):
                raise BadInput(f"the {why}")
    needed = [_ONLY_FOR_METHOD.get(model.role, facts.method) for model in models]
    method = "paper" if set(needed) == {"paper"} else facts.method
    for model, its in zip(models, needed, strict=True):
        if its != method:
            log.warning("The %s model is not used: it serves only --method %s.", model.role, its)
    pins = tuple(model.version for model in models)
    facts = replace(facts, kind=kind, method=method, pins=pins)
    # Shipped models need a kind and take time to read, so they are skipped without one.
    return Chain(facts, [*(shipped() if kind else ()), *models], lean=lean)


def outcomes(
    recording: AssetData, facts: Facts, models: Sequence[Artefact] = (), *, lean: bool = False
) -> Iterator[Outcome]:
    """Run a recording through the stages. A window that they refuse is reported and skipped.

    With `lean`, the denoised signal is made only if the verdict needs it.
    """
    if recording.waveforms:
        facts.check_directions(recording.waveforms.channels)
    chain, judged = None, False
    for record in recording:
        window = record if isinstance(record, Measurement) else None
        chain = chain or _chain(facts, models, window, lean)
        try:
            outcome = chain.feed(record)
        except BadInput as error:
            recording.skip(f"{recording.path} at {to_datetime(record.time):%F %T}: {error}")
            continue
        if outcome is None:
            continue
        if not recording.timed and outcome.rul.rul and outcome.rul.rul.basis != "elm":
            outcome = outcome._replace(rul=replace(outcome.rul, rul=None, no_rul=_UNTIMED))
        judged = True
        yield outcome
    if not judged:
        raise BadInput(f"{recording.path}: no window could be judged")


def _as_words(**facts: Any) -> dict[str, str]:
    """As they would stand in a sheet, whose rules then read them."""
    return {
        name: " ".join(map(str, value)) if np.ndim(value) else str(value)
        for name, value in facts.items()
        if value is not None
    }


def analyze(
    samples: ArrayLike | Mapping[str, Iterable[Any]] | Path | str,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    sensitivity: float | None = None,
    rpm: float | None = None,
    bearing: str | None = None,
    orders: Orders | str | None = None,
    iso_class: str | None = None,
    kind: str | None = None,
    turning: str | None = None,
    rpm_range: Sequence[float] | str | None = None,
    teeth: int | None = None,
    vanes: int | None = None,
    belt_order: float | None = None,
    directions: Sequence[str] | str | None = None,
    tachometer: int | None = None,
    pulses: int | None = None,
    method: str = "default",
    models: Iterable[Path | str] | Path = (),
    window_s: float | None = None,
    asset: str | None = None,
    start: datetime | None = None,
    **reading: Any,
) -> list[Result]:
    """Judge one unbroken signal of shape (n,) or (channels, n), as `spallwatch analyze` would.

    There is a result for each window, and the last is the verdict on the whole signal.

    `samples` may also be the path of a file or folder, or readings as a data frame or a dict of
    columns. `reading` then takes the other fields of `ReadOptions`.

    >>> t = np.arange(30_000) / 10_000
    >>> results = analyze(np.sin(2 * np.pi * 50 * t), rate_hz=10_000, unit="g")
    >>> len(results), round(results[-1].features["rms"], 3)
    (3, 0.707)
    """
    # Records hold plain values, and these often come out of an array or a data frame.
    rate_hz, rpm = (None if value is None else float(value) for value in (rate_hz, rpm))
    words = _as_words(
        bearing=bearing,
        orders=orders,
        turning=turning,
        iso_class=iso_class,
        kind=kind,
        rpm_range=rpm_range,
        teeth=teeth,
        vanes=vanes,
        belt_order=belt_order,
        directions=directions,
        method=method,
    )
    facts = from_words(Facts(rpm=rpm), words, load_settings().bearings if bearing else None)
    artefacts = load_models([models] if isinstance(models, str | Path) else models)
    window_s = model_window_s(artefacts) if window_s is None else window_s
    options = ReadOptions(
        rate_hz=rate_hz,
        unit=unit,
        sensitivity=sensitivity,
        rpm=rpm,
        window_s=window_s,
        tachometer=None if tachometer is None else str(tachometer),
        pulses=pulses,
        start=to_us(start) if start else None,
        asset=asset,
        **reading,
    )
    if (found := _stored(samples, options)) is not None:
        return [result(each) for one in found for each in outcomes(one, facts, artefacts)]
    if not (rate_hz and unit):
        raise BadInput("rate_hz and unit are required: neither is ever guessed")
    if np.ma.is_masked(samples):
        raise BadInput("some samples are masked, and a signal must be unbroken")
    g_per_unit(unit, sensitivity)
    waveform = Waveform(array_source(np.asarray(samples)), options, ReadOptions())
    facts.check_directions(waveform.names)
    chain, results = None, []
    for window in waveform.windows(window_s, whole=False):
        record = waveform.measurement(asset or "array", to_us(start) if start else ORIGIN, window)
        chain = chain or _chain(facts, artefacts, record)
        if outcome := chain.feed(record):
            results.append(result(outcome))
    return results


def _stored(data: Any, options: ReadOptions) -> list[AssetData] | None:
    """What a path or a table of readings holds. None for samples, also those in a data frame."""
    if isinstance(data, str | Path):
        return read_assets(data, options)
    if options.rate_hz or not hasattr(data, "keys"):
        return None
    place = Path("table")
    trends = trends_of(place, {place: table_of(data, options)}, options, place.name)
    return [AssetData(None, trend) for trend in trends]
