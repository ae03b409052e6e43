"""Whether topics that someone else made, or has changed since, can carry the pipeline."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from kafka.admin import ConfigResource
from kafka.errors import GroupAuthorizationFailedError, KafkaError

from spallwatch.errors import SpallwatchError
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.schemas.stages import ALL_TOPICS, COMPACTED, FIRST
from spallwatch.settings import Settings
from spallwatch.store.documents import Documents, Layout
from spallwatch.store.kafka.clients import admin
from spallwatch.store.kafka.errors import lacking

log = logging.getLogger(__name__)

_CHECKED = ("max.message.bytes", "message.timestamp.type", "cleanup.policy", "compression.type")


class TopicProblem(NamedTuple):
    what: str
    remedy: str
    fatal: bool = True  # False where the topics may well be right, and cannot be checked


def topic_problems(settings: Settings, partitions: int | None) -> list[TopicProblem]:
    """Of the topics that exist. `partitions` is the layout's, or None for a prefix with none."""
    ours = {settings.topic(name): name for name in ALL_TOPICS}
    with admin(settings) as kafka:
        topics = {ours[t["name"]]: t for t in kafka.describe_topics() if t["name"] in ours}
        asked = [ConfigResource("TOPIC", t["name"], list(_CHECKED)) for t in topics.values()]
        configs = kafka.describe_configs(asked, config_filter="all")["topic"] if asked else {}
    # A topic that is still being created has no partitions yet.
    counts = {n: len(t["partitions"]) for n, t in topics.items() if t["partitions"]}
    counts.pop("catalog", None)  # It uses only its first partition.
    needed = partitions or max(counts.values(), default=0)
    affected: dict[TopicProblem, list[str]] = defaultdict(list)
    for name in sorted(topics, key=ALL_TOPICS.index):
        topic = topics[name]
        values = {key: entry["value"] for key, entry in configs[topic["name"]].items()}
        problems = [*_lacking_rights(settings, topic), *_wrong_settings(name, values)]
        if counts.get(name, needed) < needed:
            what = f"The number of partitions is {counts[name]} on {{}}."
            problems.append(TopicProblem(what, f"Raise it to {needed}."))
        for problem in problems:
            affected[problem].append(topic["name"])
    return [
        problem._replace(what=problem.what.replace("{}", _listed(settings, names)))
        for problem, names in affected.items()
    ]


def _listed(settings: Settings, topics: list[str]) -> str:
    return (
        f"every topic {settings.topic('*')}"
        if len(topics) == len(ALL_TOPICS)
        else ", ".join(topics)
    )


def _lacking_rights(settings: Settings, topic: Mapping[str, Any]) -> Iterator[TopicProblem]:
    granted = topic.get("authorized_operations")  # Some brokers do not report them.
    for right in ("Read", "Write"):
        if granted and right.upper() not in granted:
            yield TopicProblem(lacking(settings, right, "{}"), "Grant it.")
    if granted and "DESCRIBE_CONFIGS" not in granted:
        remedy = "Grant the right DescribeConfigs, or compare them with docs/operations.md."
        yield TopicProblem("The settings of {} cannot be checked.", remedy, fatal=False)


def _wrong_settings(name: str, values: Mapping[str, str]) -> Iterator[TopicProblem]:
    """A setting that the broker does not show is taken to be right."""
    needs = {
        "message.timestamp.type": ("LogAppendTime", "arrival is timed by the broker's clock"),
        "cleanup.policy": ("compact", "records that are still needed would expire")
        if name in COMPACTED
        else ("delete", "compaction would drop all but each asset's last record"),
    }
    if name == FIRST.source:  # Other topics hold only our own batches, whose size is bounded.
        why = "the broker then unpacks what gateways compress, and limits its unpacked size"
        needs["compression.type"] = "uncompressed", why
    for key, (needed, why) in needs.items():
        if values.get(key, needed) != needed:
            yield TopicProblem(f"{key} is {values[key]} on {{}}.", f"Set it to {needed}: {why}.")
    if (limit := int(values.get("max.message.bytes", MAX_TOPIC_BYTES))) < MAX_TOPIC_BYTES:
        remedy = f"Set it to {MAX_TOPIC_BYTES}: a record that does not fit would block the rest."
        yield TopicProblem(f"max.message.bytes is {limit} on {{}}.", remedy)


def _group_problems(settings: Settings) -> list[TopicProblem]:
    """Faust would report the lack of this right only in a traceback."""
    with admin(settings) as kafka:
        try:
            kafka.describe_groups([settings.topic(FIRST.name)])
        except GroupAuthorizationFailedError:
            what = lacking(settings, "Read", f"the groups {settings.topic('*')}")
            return [TopicProblem(what, "Grant it.")]
        except KafkaError:
            pass  # A new or restarting broker has no coordinator yet, and workers wait for one.
    return []


def refuse_unfit_topics(documents: Documents) -> None:
    """Raise one error that names everything that an administrator has to change."""
    settings = documents.settings
    layout = documents.get("layout")
    partitions = msgspec.json.decode(layout, type=Layout).partitions if layout else None
    problems = topic_problems(settings, partitions) + _group_problems(settings)
    if fatal := [f"  {p.what} {p.remedy}" for p in problems if p.fatal]:
        raise SpallwatchError("\n".join(["Kafka is not set up as Spallwatch needs:", *fatal]))
    for problem in problems:
        log.warning("%s %s", problem.what, problem.remedy)
