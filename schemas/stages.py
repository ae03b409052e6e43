"""The one table of the topics, and of the stages that lead from each to the next."""

from typing import NamedTuple

from spallwatch.schemas import records


class Topic(NamedTuple):
    types: tuple[type[records.Record], ...]
    samples: bool = False  # Its records hold whole signals, so it has a retention of its own.
    interim: bool = False  # Its records are bulky and follow from `raw`: kept briefly, compressed.


class Stage(NamedTuple):
    name: str
    source: str
    sink: str


TOPICS = {
    "raw": Topic(
        (records.Measurement, records.Readings, records.Command, records.Tick), samples=True
    ),
    "denoised": Topic((records.Denoised, records.Notice), samples=True, interim=True),
    "features": Topic((records.Features, records.Notice), interim=True),
    "states": Topic((records.States, records.Notice), interim=True),
    "diagnoses": Topic((records.Diagnoses, records.Notice)),
    "rul": Topic((records.Prognosis, records.Notice)),
    "alerts": Topic((records.Alert,)),
    "late": Topic((records.Late,), samples=True),  # from the first stage, past all the others
    "dead-letters": Topic((records.DeadLetter,)),
}
COMPACTED = ("checkpoints", "catalog", "streams")  # internal topics, which hold no Avro records
ALL_TOPICS = (*TOPICS, *COMPACTED)
TYPES = {kind.__name__: kind for topic in TOPICS.values() for kind in topic.types}

STAGES = (
    Stage("denoise", "raw", "denoised"),
    Stage("features", "denoised", "features"),
    Stage("health", "features", "states"),
    Stage("diagnose", "states", "diagnoses"),
    Stage("rul", "diagnoses", "rul"),
    Stage("alert", "rul", "alerts"),
)
FIRST = STAGES[0]  # It admits and numbers the records, and hears the ticks.
LAST = STAGES[-1]  # It keeps the fleet view.
SOURCES = {stage.name: stage.source for stage in STAGES}
SINKS = {stage.name: stage.sink for stage in STAGES}
