"""The topics of one prefix, and how long each keeps its records."""

from contextlib import suppress

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource
from kafka.errors import TopicAlreadyExistsError

from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.schemas.stages import ALL_TOPICS, COMPACTED, TOPICS
from spallwatch.settings import Settings
from spallwatch.store.kafka.clients import admin

_DAY_MS = 86_400_000
_SEGMENT_BYTES = 128 * 2**20  # retention deletes whole segments


def _retention(settings: Settings, name: str, partitions: int) -> dict[str, str]:
    samples = TOPICS[name].samples
    days = settings.samples_retention_days if samples else settings.results_retention_days
    if TOPICS[name].interim:
        days = min(days, settings.interim_retention_days)
    gigabytes = settings.samples_retention_gb if samples else settings.results_retention_gb
    return {
        "retention.ms": str(int(days * _DAY_MS)),
        "retention.bytes": str(int(gigabytes * 1e9 / partitions)),
    }


def _configuration(settings: Settings, name: str, partitions: int, copies: int) -> dict[str, str]:
    interim = name in TOPICS and TOPICS[name].interim
    configuration: dict[str, object] = {
        "max.message.bytes": MAX_TOPIC_BYTES,
        "message.timestamp.type": "LogAppendTime",
        # On `raw` the size limit must hold for what a worker unpacks, whatever a gateway's codec.
        # The results are left plain too, for clients that have no codec.
        "compression.type": "zstd" if interim else "uncompressed",
        "segment.bytes": _SEGMENT_BYTES,
        "segment.ms": _DAY_MS,
        "min.insync.replicas": 2 if copies > 2 else 1,
    }
    if copies == 1:  # With no replica, only the disk carries a record through a power cut.
        configuration["flush.messages"] = 1
    if name in COMPACTED:
        configuration["cleanup.policy"] = "compact"
    else:
        configuration |= _retention(settings, name, partitions)
    return {key: str(value) for key, value in configuration.items()}


def count_brokers(kafka: KafkaAdminClient) -> int:
    try:
        cluster = kafka.describe_cluster()
    except KeyError:  # kafka-python expects a field that brokers before 3.7 do not send.
        cluster = kafka._manager.run(kafka._get_cluster_metadata, [])
    return len(cluster["brokers"])


def create_topics(settings: Settings) -> int:
    """Create the topics that are missing. Returns the partitions that they all have."""
    with admin(settings) as kafka:
        ours = {settings.topic(name): name for name in ALL_TOPICS}
        present = set(kafka.list_topics())
        counts = [
            len(topic["partitions"])
            for topic in kafka.describe_topics()
            if ours.get(topic["name"], "catalog") != "catalog" and topic["partitions"]
        ]
        partitions = min(counts, default=settings.partitions)
        if missing := {topic: name for topic, name in ours.items() if topic not in present}:
            copies = settings.replication or min(3, count_brokers(kafka))
            wanted = {
                topic: {
                    "num_partitions": 1 if name == "catalog" else partitions,
                    "replication_factor": copies,
                    "configs": _configuration(settings, name, partitions, copies),
                }
                for topic, name in missing.items()
            }
            with suppress(TopicAlreadyExistsError):  # Another process was quicker.
                kafka.create_topics(wanted)
            kafka.wait_for_topics(list(wanted))
        return partitions


def set_retention(settings: Settings, partitions: int) -> None:
    """Bring topics that exist in line with the settings."""
    resources = [
        ConfigResource("TOPIC", settings.topic(name), _retention(settings, name, partitions))
        for name in TOPICS
    ]
    with admin(settings) as kafka:
        kafka.alter_configs(resources)


def delete_topics(settings: Settings) -> None:
    """Delete the topics, and the consumer groups that no worker is in."""
    with admin(settings) as kafka:
        if present := {settings.topic(name) for name in ALL_TOPICS} & set(kafka.list_topics()):
            kafka.delete_topics(list(present))
        groups = [group["group_id"] for group in kafka.list_groups()]
        if ours := [group for group in groups if group.startswith(settings.topic(""))]:
            kafka.delete_groups(ours)
