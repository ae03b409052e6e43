"""What an agent is made of: a topic in, a stage, and a topic out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from spallwatch.agents import stored
from spallwatch.models.choice import Models
from spallwatch.schemas.records import FleetRow, Record
from spallwatch.schemas.stages import SINKS, SOURCES


class NoState(msgspec.Struct):
    """The state of a stage that remembers nothing."""


@dataclass(frozen=True)
class Agent:
    """Its step updates an asset's state in place, and returns the records that follow.

    A step reads no clock and no chance, so the same log gives the same results. It sees each
    record once, in order, and passes on every Notice. It refuses a record by raising BadInput
    before it changes anything.
    """

    name: str
    step: Callable[[Any, Any, Models], Sequence[Record]]
    state: type[msgspec.Struct] = NoState
    view: Callable[[Any], FleetRow | None] | None = None  # the asset's row in the fleet view

    @property
    def source(self) -> str:
        return SOURCES[self.name]

    @property
    def sink(self) -> str:
        return SINKS[self.name]

    def pack(self, state: Any) -> bytes:
        return stored.pack_state(self.name, state)

    def unpack(self, packed: bytes) -> Any:
        return stored.unpack_state(self.name, packed, self.state) if packed else self.state()

    def row(self, state: Any) -> bytes:
        """The fleet view's JSON, or nothing for an asset that has left it."""
        row = self.view and self.view(state)
        return msgspec.json.encode(row) if row else b""
