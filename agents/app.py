"""One Faust app per agent, so that each has a consumer group of its own."""

import asyncio
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import faust

from spallwatch.agents.runner import Runner
from spallwatch.agents.sender import Sender
from spallwatch.agents.stage import Agent
from spallwatch.agents.transport import Partitions, Transport
from spallwatch.store.catalog import Catalog

logging.getLogger(__name__).setLevel(logging.WARNING)  # Faust narrates through it.


class App(faust.App):
    """`fail` is called with any error that the runner cannot wait out."""

    def __init__(
        self, agent: Agent, catalog: Catalog, scratch: Path, fail: Callable[[Exception], None]
    ) -> None:
        self.settings = settings = catalog.settings
        super().__init__(
            settings.topic(agent.name),
            broker="kafka://127.0.0.1",  # The transport connects from the settings.
            datadir=scratch / agent.name,
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            web_bind="127.0.0.1",
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            broker_session_timeout=60,  # only how long Faust lets its rebalance callbacks take
        )
        topic = settings.topic(agent.source)
        self.source = Partitions(self.consumer, topic)  # type: ignore[arg-type]

        async def run(fetches: Any) -> None:
            sender = Sender(settings, self.producer._ensure_producer())  # type: ignore[attr-defined]
            runner = Runner(agent, catalog, self.source, sender)
            async for fetch in fetches:
                try:
                    await runner.handle(fetch)
                except Exception as error:  # Faust would restart the agent and carry on.
                    fail(error)
                fetch.handled.set()

        source = self.topic(topic, schema=_AsFetched(), acks=False, maxsize=1)
        self.agent(source, name=agent.name, concurrency=1)(run)

    def _new_transport(self) -> Transport:
        transport = Transport(self.conf.broker, self)
        transport.settings = self.settings
        return transport

    _new_producer_transport = _new_transport


class _AsFetched(faust.Schema):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value
