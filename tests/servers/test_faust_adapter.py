"""What the runner relies on in Faust. Run this first when Faust or aiokafka is upgraded."""

import asyncio
import time
from contextlib import asynccontextmanager

import psutil
import pytest

from spallwatch.agents.runtime.faust_adapter import PRIVATE, FaustAgent
from spallwatch.agents.runtime.handover import Handed
from spallwatch.store.kafka.clients import Reader, Writer
from spallwatch.store.kafka.positions import Position, committed
from spallwatch.store.kafka.topics import create_topics
from tests.harness.servers import wait_for


def test_the_private_methods_that_are_used_still_exist():
    assert PRIVATE
    for kind, names in PRIVATE.items():
        assert names and all(callable(getattr(kind, name)) for name in names)


class Member:
    """Handles each fetch by putting it in a queue, and holds the next back until it is taken."""

    def __init__(self, settings, scratch):
        self.agent = FaustAgent(settings, "contract", "features", scratch)
        self.fetches, self.errors, self.poison = asyncio.Queue(), [], None

    async def handle(self, fetch):
        await self.fetches.put(fetch)
        await self.fetches.join()
        if self.poison:
            raise self.poison

    @asynccontextmanager
    async def fetch(self, wanted=lambda fetch: fetch.messages):
        async with asyncio.timeout(60):
            while not wanted(fetch := await self.fetches.get()):
                self.fetches.task_done()
        yield fetch
        self.fetches.task_done()


def offsets(fetch):
    return {p: [message.offset for message in messages] for p, messages in fetch.messages.items()}


def group(settings):
    with Reader(settings, "features", group="contract") as reader:
        return {partition.partition: at for partition, at in committed(reader).items()}


async def check_handover(member, settings):
    agent = member.agent
    for partition in (0, 7):  # The second is not this member's.
        agent.inbox.put([Handed("", partition, 3, 0, None, b"", [], None)], time.monotonic())
    async with member.fetch() as fetch:
        assert offsets(fetch) == {0: [3]} and fetch.parcel
        agent.spare_fetching(0)
    with Writer(settings) as writer:
        writer.send("features", 0, b"pump", b"from another writer")
    for _ in range(3):
        async with member.fetch(lambda _: True) as fetch:
            assert not fetch.messages
    agent.inbox.put([Handed("", 7, 4, 0, None, b"", [], None)], time.monotonic())
    agent.fetch_neglected([0])  # Parcels for other partitions do not put that off.
    await agent.align({0: Position(7, 2)})
    async with member.fetch() as fetch:
        assert offsets(fetch) == {0: [2, 3]} and not fetch.parcel


async def check_contract(settings, scratch):
    member = Member(settings, scratch)
    agent, listening = member.agent, psutil.Process().net_connections
    before = {c.laddr for c in listening() if c.status == "LISTEN"}
    await agent.start(member.handle, member.errors.append)
    async with member.fetch() as fetch:  # A whole fetch is one event, with its bytes untouched.
        assert offsets(fetch) == {0: [0, 1, 2]} and fetch.messages[0][1].value == b"\xff"
        assert agent.assigned() == [0, 1] and not agent.spare
    async with member.fetch(lambda fetch: not fetch.messages):  # It is called while idle too.
        await agent.seek(0, 1)
    async with member.fetch() as fetch:
        assert (offsets(fetch), fetch.sought) == ({0: [1, 2]}, {0: 1})
        member.poison = ZeroDivisionError()
    async with member.fetch(lambda _: True):
        assert member.errors == [member.poison] and agent.failure(hung_s=60) is None
        assert group(settings) == {}  # Faust has committed nothing by itself.
        await agent.align({0: Position(7, 2)})
        member.poison = None
    async with member.fetch() as fetch:
        assert offsets(fetch) == {0: [2]}
        await asyncio.sleep(0.2)
        assert "stalled" in str(agent.failure(hung_s=0.1))
    assert {c.laddr for c in listening() if c.status == "LISTEN"} == before
    await check_handover(member, settings)
    member.fetches.join = lambda: asyncio.sleep(0)
    await agent.stop()
    assert group(settings) == {0: Position(7, 2)}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_agent_gets_whole_fetches_from_where_it_seeks_and_faust_commits_nothing(
    settings, tmp_path
):
    create_topics(settings)
    with Writer(settings) as writer:
        for value in (b"a", b"\xff", b"c"):
            writer.send("features", 0, b"pump", value)
    # Not asyncio.run, whose clean-up waits for tasks of Faust's that never end.
    asyncio.new_event_loop().run_until_complete(check_contract(settings, tmp_path))


async def first_fetch(settings, scratch):
    member = Member(settings, scratch)
    await member.agent.start(member.handle, member.errors.append)
    async with member.fetch() as fetch:
        taken = offsets(fetch)
        member.fetches.join = lambda: asyncio.sleep(0)
    await member.agent.stop()
    return taken


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_records_that_compress_to_nothing_are_not_all_unpacked_at_once(settings, tmp_path):
    create_topics(settings)
    with Writer(settings) as writer:
        for topic in ("features", "denoised") * 24:
            writer.send(topic, 0, b"pump", bytes(2**20))
    taken = asyncio.new_event_loop().run_until_complete(first_fetch(settings, tmp_path))
    assert taken == {0: list(range(8))}
    with Reader(settings, "denoised") as reader:
        assert len(wait_for(reader.poll)) == 16
