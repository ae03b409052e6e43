"""The public data sets as training data, and the models that are shipped from them."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from spallwatch.evaluation.corpus import Track, read_examples, resampled
from spallwatch.evaluation.results import MissingData
from spallwatch.evaluation.training import TrainingPlan, train
from spallwatch.models.artefact import Artefact
from spallwatch.readers import datasets
from spallwatch.readers.example import Example
from spallwatch.schemas.measurement import SECOND_US, signals
from spallwatch.schemas.records import Measurement

PAPER_RUN = "Bearing1_1"
CWRU_RATE_HZ = 12_000.0  # of its fault records; the healthy ones have 48 kHz
CREDITS = {
    "pronostia": "PRONOSTIA: FEMTO-ST Institute. Nectoux et al., IEEE International Conference "
    "on Prognostics and Health Management, 2012.",
    "ims": "IMS: NSF I/UCR Center for Intelligent Maintenance Systems, with Rexnord.",
    "cwru": "CWRU: Case Western Reserve University Bearing Data Center.",
    "hit-sm": "HIT-SM: Sensing and Measurement Laboratory, Harbin Institute of Technology.",
}


def examples_of(data: Path, rig: str) -> list[Example]:
    examples = datasets.records(data, rig) or [e for e in datasets.runs(data) if e.kind == rig]
    if not examples:
        raise MissingData(f"needs the recordings in {data / rig}")
    return examples


def misread(record: Measurement) -> Iterator[Measurement]:
    """As the paper reads the healthy records: each second at 48 kHz as four at 12 kHz."""
    parts = round((record.rate_hz or CWRU_RATE_HZ) / CWRU_RATE_HZ)
    for number, part in enumerate(np.hsplit(signals(record.samples, record.channels), parts)):
        time = record.time + number * SECOND_US // parts
        yield replace(record, rate_hz=CWRU_RATE_HZ, time=time, samples=part.tobytes())


def _both_ways(record: Measurement) -> Iterator[Measurement]:
    """No CWRU file states its rate, so a model meets the healthy ones read rightly and wrongly."""
    yield from resampled(CWRU_RATE_HZ)(record)
    if record.rate_hz != CWRU_RATE_HZ:
        yield from misread(replace(record, time=record.time + 1))


def read_rig(examples: Sequence[Example], progress: Callable[[str], None]) -> list[Track]:
    """Read one rig's examples, all at one sample rate."""
    if examples[0].kind == "cwru":
        return read_examples(examples, progress, _both_ways)
    return read_examples(examples, progress)


def shipped_models(data: Path, progress: Callable[[str], None]) -> Iterator[Artefact]:
    rigs = {rig: examples_of(data, rig) for rig in ("pronostia", "ims", "cwru")}
    for rig, examples in rigs.items():
        tracks, plan = read_rig(examples, progress), TrainingPlan(kind=rig, credit=CREDITS[rig])
        progress(f"Training the models of {rig}")
        if rig == "cwru":
            # It does not carry over to other bearings, so it must not replace the default method.
            yield replace(train("vote", tracks, plan), paper_only=True)
            continue
        yield train("tree", tracks, plan)
        if rig == "ims":  # One failure is no basis for a life model, which would serve by default.
            yield train("elm", tracks, plan)
            continue
        yield train("life", tracks, plan)
        # From the paper's one run, so that the others can show how it carries over.
        own = [track for track in tracks if track.name == PAPER_RUN]
        yield train("elm", own, plan, [track for track in tracks if track.name != PAPER_RUN])
