"""What released versions stored must still open. Never remake a file in stored/: add one."""

from pathlib import Path

import msgspec
import pytest

from spallwatch.agents.chain import AGENTS, Chain
from spallwatch.agents.intake import Shared
from spallwatch.models.artefact import Artefact
from spallwatch.schemas import codec
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.packing import unpack
from spallwatch.store.checkpoints import decode_slot

SAMPLES = sorted((Path(__file__).parent / "stored").glob("*.msgpack"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.stem)
def stored(request):
    """A simulated bearing in danger: its states, its next window, its records, and models."""
    return msgspec.msgpack.decode(request.param.read_bytes())


def test_an_asset_carries_on_from_its_stored_states(stored):
    chain = Chain(msgspec.json.decode(stored["facts"], type=Facts))
    for agent in AGENTS:
        chain.states[agent.name] = agent.unpack(decode_slot(stored["slots"][agent.name]).state)
    outcome = chain.feed(codec.decode(stored["records"]["Measurement"], stored["schemas"].get))
    assert outcome.rul.head.number == stored["number"] + 1
    assert outcome.rul.health.state == "danger"
    assert outcome.rul.diagnosis.fault == "outer"
    assert outcome.alerts == []  # Its case is still the open one.
    assert unpack(stored["shared"], Shared).revision == 3


def test_stored_records_are_read(stored):
    for name, data in stored["records"].items():
        assert type(codec.decode(data, stored["schemas"].get)).__name__ == name


def test_stored_models_open_under_their_versions(stored):
    for version, data in stored["models"].items():
        assert Artefact.from_bytes(data).version == version
