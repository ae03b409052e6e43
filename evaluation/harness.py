"""Every evaluation protocol, by name."""

import pkgutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spallwatch.evaluation.results import Exhibit, MissingData, Protocol, RunOptions, Text


class Entry(NamedTuple):
    function: str  # as module:name, imported when it runs
    title: str
    usual: bool = True  # otherwise it is slow, and runs only when it is named
    needs_data: bool = True


PROTOCOLS = {
    "paper1": Entry("paper1:run", "Paper 1 on Bearing1_1: VMD and the trees"),
    "paper1-elm": Entry("paper1:run_elm", "Paper 1 on Bearing1_1: the ELM"),
    "paper2": Entry("paper2:run", "Paper 2 on CWRU: the combined decision"),
    "unseen": Entry("unseen:run", "The papers' methods on other bearings and rigs"),
    "health": Entry("health:run", "Health: lead time, false alarms and alerts"),
    "rul": Entry("rul:run", "Remaining life, each bearing left out"),
    "phm2012": Entry("rul_challenge:run", "The PHM 2012 challenge, given its test set"),
    "diagnosis": Entry("diagnosis:run", "Diagnosis: right, wrong and unknown"),
    "diagnosis-vote": Entry("diagnosis_vote:run", "The vote on envelope features", False),
    "health-sensitivity": Entry("health:sensitivity", "Health with its constants moved", False),
    "rul-sensitivity": Entry("rul:sensitivity", "Remaining life with its constants moved", False),
    "health-fleet": Entry("health_fleet:run", "False alarms in a simulated fleet", False, False),
    "rul-plant": Entry("rul_plant:run", "Remaining life in a simulated plant", False, False),
}


def evaluate(
    names: Sequence[str], data: Path, options: RunOptions
) -> Iterator[tuple[str, list[Exhibit]]]:
    """Each protocol's title and results. With no names, all the usual ones that have their data."""
    ran = False
    for name in names or [name for name, entry in PROTOCOLS.items() if entry.usual]:
        entry = PROTOCOLS[name]
        protocol: Protocol = pkgutil.resolve_name(f"spallwatch.evaluation.{entry.function}")
        try:
            results, ran = protocol(data, options), True
        except MissingData as missing:
            if names:
                raise MissingData(f"{name} {missing}") from None
            results = [Text(f"Skipped: it {missing}.")]
        yield entry.title, results
    if not ran:
        raise MissingData(f"{data} holds none of pronostia/, ims/, cwru/ and hit-sm/.")
