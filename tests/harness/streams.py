"""Shared by the tests that run measurements through Kafka."""

from spallwatch.agents.chain import Chain
from spallwatch.api.client import Client
from spallwatch.models.artefact import shipped
from spallwatch.schemas import codec
from spallwatch.schemas.codec import as_builtins
from spallwatch.schemas.stages import SINKS, SOURCES
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.kafka.clients import Reader, Writer, admin
from spallwatch.store.kafka.positions import at_the_end
from tests.harness.servers import wait_for

RESULT_TOPICS = tuple(SINKS.values())


def send(settings, records):
    with Client(settings) as client:
        for record in records:
            client.send_record(record)


def publish(settings, topic, records, partition=0):
    """Writes to one partition, as an agent does, or a gateway that picks the wrong one."""
    with Writer(settings) as writer:
        for record in records:
            writer.send(topic, partition, record.asset.encode(), codec.encode(record))


def expire(settings, *topics):
    """Deletes every record as retention would, and returns their count."""
    with Reader(settings, *topics) as reader, admin(settings) as kafka:
        ends, beginnings = reader.ends(), reader.beginnings()
        kafka.delete_records(ends)
    return sum(ends.values()) - sum(beginnings.values())


def read(catalog, topic):
    """Every record on a topic as a subscriber's dict, duplicates too."""
    with Reader(catalog.settings, topic) as reader:
        return [as_builtins(catalog.decode(message.value)) for message in reader.to_end()]


def drain(settings, agents=tuple(SOURCES), timeout=200):
    """Wait until the agents, in their order, have processed all that was sent before."""
    # The first goes twice, for what it forwards to other partitions of its own topic.
    for agent in (agents[0], *agents):
        with Reader(settings, SOURCES[agent]) as reader:
            ends = {tp.partition: end for tp, end in at_the_end(reader).items()}
        checkpoints = Checkpoints(settings, agent)

        def done(checkpoints=checkpoints, ends=ends):
            held = checkpoints.positions(ends)
            return all(p in held and held[p] >= end for p, end in ends.items())

        wait_for(done, timeout, f"the {agent} agent to catch up")


def by_id(records):
    """Drop duplicates, which must be equal."""
    unique = {}
    for record in records:
        assert unique.setdefault(record.get("head", record)["id"], record) == record
    return unique


def offline(records, facts, register):
    """Per topic, what the chain in memory makes of the records, as the stream would name it."""
    chains = {asset: Chain(entry, shipped(), register) for asset, entry in facts.items()}
    results = {topic: [] for topic in RESULT_TOPICS}
    for record in records:
        outcome = chains[record.asset].feed(record)
        for topic in RESULT_TOPICS[:-1]:
            results[topic].append(getattr(outcome, topic))
        results["alerts"] += outcome.alerts
    return {topic: by_id(as_builtins(found)) for topic, found in results.items()}
