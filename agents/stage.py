"""What an agent is made of: a topic in, a stage, and a topic out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from spallwatch.models.artefact import Artefact
from spallwatch.schemas.codec import Record
from spallwatch.schemas.packing import unpack


class Models:
    """The artefacts that a stage may use, by their immutable versions."""

    def __init__(self, load: Callable[[str], Artefact]) -> None:
        self.load = load

    def choose(self, role: str, head: Record) -> Artefact | None:
        """The model that the first stage found suitable for this measurement, if any."""
        version = head["models"].get(role)
        return version and self.load(version)


class NoState(msgspec.Struct):
    """The state of a stage that remembers nothing."""


class Step(Protocol):
    """Update an asset's state in place, and return the records that follow.

    A step reads no clock and no chance, so the same log gives the same results. It sees each
    record once, in order, and passes on every Notice. It refuses a record by raising BadInput
    before it changes anything.
    """

    def __call__(self, state: Any, record: Record, models: Models, /) -> list[Record]: ...


@dataclass(frozen=True)
class Agent:
    name: str
    source: str
    step: Step
    sink: str
    state: type[msgspec.Struct] = NoState
    view: Callable[[Any], Record | None] | None = None  # the asset's row in the fleet view

    def unpack(self, packed: bytes) -> Any:
        return unpack(packed, self.state) if packed else self.state()

    def row(self, state: Any) -> bytes:
        """The fleet view's JSON, or nothing for an asset that has left it."""
        row = self.view and self.view(state)
        return msgspec.json.encode(row) if row else b""


def identity(record: Record) -> Record:
    """The part of a record after the first stage that holds its id, asset, number and time."""
    return record.get("head", record)
