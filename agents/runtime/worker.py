"""A process that runs some or all of the agents."""

import asyncio
import faulthandler
import gc
import logging
import signal
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from spallwatch.agents.chain import AGENTS
from spallwatch.agents.runtime import metrics
from spallwatch.agents.runtime.faust_adapter import FaustAgent
from spallwatch.agents.runtime.runner import Runner
from spallwatch.agents.runtime.sender import Sender
from spallwatch.agents.runtime.warm_up import warm_up
from spallwatch.agents.runtime.watchdog import tick_for_ever
from spallwatch.agents.stage import Agent
from spallwatch.errors import Unavailable
from spallwatch.schemas.stages import FIRST
from spallwatch.settings import Settings
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.setup import prepare

log = logging.getLogger(__name__)

HUNG_S = 180  # then the process ends, for its supervisor to start anew
STOP_S = 5  # to leave the consumer groups; the checkpoints are safe either way


def run(settings: Settings, names: Sequence[str]) -> int:
    """Run until SIGTERM or Ctrl-C (status 0) or an unexpected error (status 1)."""
    catalog = prepare(settings)
    if settings.metrics_port is not None:
        port = metrics.serve(settings.metrics_host, settings.metrics_port, list(names))
        log.info("serving /metrics and /health", extra={"port": port})
    warm_up()
    _settle_memory()
    with tempfile.TemporaryDirectory(prefix="spallwatch-") as scratch:
        # Not asyncio.run: its clean-up waits for Faust's tasks, some of which never end.
        return asyncio.new_event_loop().run_until_complete(_serve(catalog, names, Path(scratch)))


def _settle_memory() -> None:
    # Once glibc has freed a block this large, it keeps a batch's memory for the next batch. It
    # would otherwise hand it back each time, at some thirty page faults a measurement.
    np.empty(30 * 2**20, np.uint8)
    gc.freeze()  # The collector need not walk Numba and Faust again.
    gc.set_threshold(50_000)  # A batch's records live briefly, and hold no cycles.


async def _serve(catalog: Catalog, names: Sequence[str], scratch: Path) -> int:
    loop = asyncio.get_running_loop()
    status: asyncio.Future[int] = loop.create_future()

    def end(error: BaseException | None = None) -> None:
        if not status.done():
            if error:
                log.error("the worker ends, and loses nothing", exc_info=error)
            status.set_result(1 if error else 0)

    def guard(task: asyncio.Future[None]) -> None:
        if not task.cancelled() and task.exception():
            end(task.exception())

    def watchdog(source: FaustAgent) -> None:
        try:
            tick_for_ever(catalog, source.assigned)
        except Exception as error:
            loop.call_soon_threadsafe(end, error)

    async def start(agent: Agent) -> None:
        inboxes = {a.source: sources[a.name].inbox for a in agents if a.source == agent.sink}
        source, sender = sources[agent.name], Sender(settings, agent.sink, inboxes)
        source.give_way_to([sources[a.name].inbox for a in agents[agents.index(agent) + 1 :]])
        await sender.start()
        await source.start(Runner(agent, catalog, source, sender).handle, end)
        if agent.name == FIRST.name:
            threading.Thread(target=watchdog, args=[source], daemon=True).start()

    for stop in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(stop, end)
    settings, agents = catalog.settings, [agent for agent in AGENTS if agent.name in names]
    sources = {a.name: FaustAgent(settings, a.name, a.source, scratch) for a in agents}
    starts = [asyncio.create_task(start(agent)) for agent in agents]
    for task in starts:
        task.add_done_callback(guard)
    while not status.done():
        faulthandler.dump_traceback_later(HUNG_S, exit=True)  # for a stage that never returns
        await asyncio.wait([status], timeout=1)
        for name, source in sources.items():
            if failure := source.failure(HUNG_S):
                end(failure)
            elif source.spare:
                metrics.AgentMetrics(name).alive(0)
    served = {name: source.assigned() for name, source in sources.items()}
    await asyncio.wait([asyncio.create_task(s.stop()) for s in sources.values()], timeout=STOP_S)
    with suppress(Unavailable):
        for name, partitions in served.items():
            Checkpoints(settings, name).leave(partitions)
    log.info("stopped")
    return status.result()
