"""denoised -> features. The last stage to see samples."""

import scipy.fft

from spallwatch.agents.stage import Agent, Models, NoState
from spallwatch.dsp.envelope import envelope_evidence
from spallwatch.dsp.levels import levels
from spallwatch.dsp.statistics import features
from spallwatch.errors import BadInput
from spallwatch.schemas.codec import Record
from spallwatch.schemas.measurement import signals, speed_rpm


def step(_: NoState, record: Record, __: Models) -> list[Record]:
    if record["type"] == "Notice":
        return [record]
    head = record["head"]
    rate_hz, rpm = head["rate_hz"], speed_rpm(head)
    raw = signals(record["raw"], head["channels"]).copy()  # Numba compiles apart for read-only.
    if raw.shape[1] != head["samples"] or len(record["denoised"]) != len(record["raw"]):
        raise BadInput("corrupt record: its signals do not have the stated length")
    spectrum = scipy.fft.rfft(raw)
    of_raw, of_denoised = features(raw, signals(record["denoised"], head["channels"]))
    return [
        {
            "type": "Features",
            "head": head,
            "raw": of_raw,
            "denoised": of_denoised,
            "levels": levels(raw, spectrum, rate_hz, rpm),
            "envelope": envelope_evidence(raw, spectrum, rate_hz, rpm, head["facts"]["orders"]),
        }
    ]


AGENT = Agent("features", source="denoised", step=step, sink="features")
