"""A plant of any size in Redis and the archive, made without a worker from real results."""

import functools
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from spallwatch.agents import alert
from spallwatch.agents.chain import Chain, Outcome
from spallwatch.archive.tables import TRENDS, trend_row
from spallwatch.archive.writer import ArchiveWriter
from spallwatch.schemas.facts import Facts
from spallwatch.schemas.measurement import SECOND_US
from spallwatch.schemas.records import Alert, FleetRow
from spallwatch.settings import Settings
from spallwatch.simulator.fleet import Fleet
from spallwatch.store.checkpoints import Checkpoint, Checkpoints
from spallwatch.store.kafka.positions import Position
from spallwatch.store.setup import prepare

INTERVAL_US = 600 * SECOND_US
NEIGHBOURS = 20  # assets whose years share the archive's files
PAST_CASES = 2  # of each asset, in that time


@functools.cache
def _small_fleet() -> tuple[list[Facts], list[FleetRow | None], list[Outcome]]:
    """Its facts, its rows, and the results of a pump that wears."""
    fleet = Fleet(size=10, failing=0.2)
    chains = {name: Chain(facts) for name, facts in fleet.facts.items()}
    outcomes = [chains[m.asset].feed(m) for m in fleet.records()]
    views = [alert.view(chain.states["alert"]) for chain in chains.values()]
    worn = [o for o in outcomes if o and o.rul.head.asset == "pump-1"]
    return list(fleet.facts.values()), views, worn


def fill(settings: Settings, assets: int, history: int) -> None:
    """The small fleet under many names, with its worn pump's life stretched to `history` rows."""
    facts, views, worn = _small_fleet()
    names = ["pump-1", *(f"asset-{number}" for number in range(1, assets))]

    prepare(settings).update_register(
        {
            name: msgspec.structs.replace(
                facts[n % 10], site=f"site {n // 4 % 23}", machine=f"m{n // 4}"
            )
            for n, name in enumerate(names)
        }
    )
    rows = {name: msgspec.json.encode(views[n % 10]) for n, name in enumerate(names)}
    Checkpoints(settings, "alert").commit(0, None, Checkpoint(Position(), rows=rows))

    life = pa.Table.from_pylist([trend_row(o.rul) for o in worn], TRENDS.schema)
    years = life.take(np.arange(history) * len(worn) // history)
    times = worn[-1].rul.head.time - np.arange(history)[::-1] * INTERVAL_US
    years = years.set_column(1, "time", pa.array(times, TRENDS.schema.field("time").type))
    noise = np.random.default_rng(0)

    def copy(name: str) -> pa.Table:
        own = years.set_column(0, "asset", pa.array([name] * history))
        for index, field in enumerate(own.schema):
            if field.type == pa.float64():  # Repeated values would compress unfairly well.
                noisy = own[index].to_numpy() * noise.normal(1, 0.02, history)
                own = own.set_column(index, field, pa.array(noisy, from_pandas=True))
        return own

    with ArchiveWriter(settings.archive_folder) as writer:
        writer.put(TRENDS, pa.concat_tables(map(copy, names[:NEIGHBOURS])))
        for change in _past_cases(next(a for o in worn for a in o.alerts), names[1:], history):
            writer.add(change)
        for outcome in worn:
            for record in (outcome.denoised, outcome.rul, *outcome.alerts):
                writer.add(record)
        writer.commit()


def _past_cases(raised: Alert, names: list[str], history: int) -> Iterator[Alert]:
    """Each is raised and resolved. They are spread over the history."""
    for number, name in enumerate(cases := names * PAST_CASES):
        start = raised.time - history * INTERVAL_US * (len(cases) - number) // len(cases)
        own = msgspec.structs.replace(raised, asset=name, case=f"case-{number}")
        yield msgspec.structs.replace(own, id=f"raised-{number}", time=start)
        yield msgspec.structs.replace(
            own, id=f"ended-{number}", time=start + INTERVAL_US, event="resolved", found="bearing"
        )
