"""The condition of the servers, agents and models, with a remedy for each thing that is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from spallwatch.api.alerts import when
from spallwatch.errors import BadInput, SpallwatchError
from spallwatch.schemas.stages import ALL_TOPICS
from spallwatch.settings import Settings
from spallwatch.stack.home import Home
from spallwatch.stack.problems import (
    BEHIND_S,
    Problem,
    full_broker_disks,
    full_disks,
    refused_writes,
    stuck_outputs,
)
from spallwatch.store import redis
from spallwatch.store.catalog import Catalog
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.dead_letters import DeadLetters
from spallwatch.store.fleet import FleetView
from spallwatch.store.incidents import Incident, Incidents
from spallwatch.store.kafka import clients
from spallwatch.store.kafka.topics import count_brokers
from spallwatch.store.lag import lags
from spallwatch.store.outputs import Outputs
from spallwatch.store.topic_checks import topic_problems


class ServerStatus(Struct):
    address: str | None = None
    up: bool = False
    detail: str = ""


class AgentStatus(Struct):
    running: bool
    lag_records: int
    lag_seconds: float | None


class ActiveModel(Struct):
    role: str
    kind: str | None
    version: str


class Status(Struct, kw_only=True):
    well: bool = False
    prefix: str
    kafka: ServerStatus
    redis: ServerStatus
    agents: dict[str, AgentStatus] = {}
    outputs: dict[str, AgentStatus] = {}  # the archive, and the notifier's receivers
    models: list[ActiveModel] = []
    registered: int | None = None
    reporting: int | None = None
    open_cases: int | None = None
    dead_letters: int | None = None
    problems: list[Problem] = []  # results are stopped, late or at risk
    incidents: list[Incident] = []  # unseen; each is among the problems too
    notes: list[Problem] = []


def examine(settings: Settings) -> Status:
    """Looks, and creates nothing."""
    status = Status(prefix=settings.prefix, kafka=ServerStatus(), redis=ServerStatus())
    status.problems += full_disks(settings)
    if not (settings.kafka or settings.redis):
        remedy = "Run `spallwatch up`, or set SPALLWATCH_KAFKA and SPALLWATCH_REDIS."
        status.problems.append(Problem(f"No stack is running in {settings.home}.", remedy))
        return status
    topics: dict[str, int] = {}
    with _reporting(status, _server_remedy("kafka")):
        topics = _examine_kafka(settings, status)
    with _reporting(status, _server_remedy("redis")):
        _examine_redis(settings, status)
        _examine_losses(settings, status)
    if status.kafka.up and status.redis.up:
        with _reporting(status, ""):
            _examine_pipeline(settings, status, topics)
    home = Home(settings.home)
    for name in home.failing():
        status.problems.append(Problem(f"{name} keeps ending.", f"Read {home.logs / name}.log"))
    status.well = not status.problems
    return status


@contextmanager
def _reporting(status: Status, remedy: str) -> Iterator[None]:
    try:
        yield
    except SpallwatchError as error:
        status.problems.append(Problem(str(error), remedy))


def _server_remedy(name: str) -> str:
    return (
        f"Start the server (`spallwatch up` runs one), or correct the {name} and {name}_* "
        "settings. Workers carry on by themselves when it is back."
    )


def _examine_kafka(settings: Settings, status: Status) -> dict[str, int]:
    """Returns the number of partitions of each of the prefix's topics that exists."""
    status.kafka.address = settings.server("kafka")
    ours = {settings.topic(name): name for name in ALL_TOPICS}
    with clients.admin(settings) as admin:
        brokers = count_brokers(admin)
        topics = {ours[t["name"]]: t for t in admin.describe_topics() if t["name"] in ours}
    status.kafka.up, status.kafka.detail = True, f"{brokers} broker{'s' * (brokers != 1)}"
    partitions = [partition for topic in topics.values() for partition in topic["partitions"]]
    if short := sum(len(p["isr_nodes"]) < len(p["replica_nodes"]) for p in partitions):
        what = f"{short} partitions lack one of their replicas."
        status.problems.append(Problem(what, "Start the brokers that are down."))
    return {name: len(topic["partitions"]) for name, topic in topics.items()}


def _examine_redis(settings: Settings, status: Status) -> None:
    client = redis.connect(settings)
    status.redis.address = redis.address(settings)
    with redis.reaching(settings):
        info = client.info()
    status.redis.up = True
    status.redis.detail = f"version {info['redis_version']}, {info['used_memory'] / 1e6:.0f} MB"
    status.problems += refused_writes(settings)
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        what = "Redis may evict the assets' state when it is full."
        status.problems.append(Problem(what, "Set `maxmemory-policy noeviction` in Redis."))
    if not info.get("aof_enabled"):
        what = "Redis keeps no append-only file, so after a restart it is refilled from Kafka."
        status.notes.append(Problem(what, "Set `appendonly yes` in Redis."))


def _examine_pipeline(settings: Settings, status: Status, topics: dict[str, int]) -> None:
    start = "Run `spallwatch up` or `spallwatch worker`"
    if missing := [settings.topic(name) for name in ALL_TOPICS if name not in topics]:
        what = f"topic {', '.join(missing)}" if topics else f"topics for prefix {settings.prefix}"
        status.problems.append(Problem(f"Kafka has no {what}.", f"{start}, or check --prefix."))
        return
    catalog = Catalog(settings)
    catalog.documents.check_origin()
    if catalog.documents.cached("head") is None:
        what = f"Redis holds nothing for prefix {settings.prefix}."
        status.problems.append(Problem(what, f"{start}: it refills Redis from Kafka."))
        return
    for what, remedy, fatal in topic_problems(settings, catalog.layout.partitions):
        (status.problems if fatal else status.notes).append(Problem(what, remedy))
    status.problems += full_broker_disks(settings)
    _examine_agents(settings, status)
    _examine_outputs(settings, status)
    _examine_models(catalog, status)
    rows = FleetView(settings).rows()
    status.registered, status.reporting = len(catalog.register()), len(rows)
    status.open_cases = sum(len(row.cases) for row in rows.values())
    status.dead_letters = DeadLetters(settings).count()
    if status.dead_letters:
        remedy = "`spallwatch dead-letters list` gives the causes."
        status.notes.append(Problem(f"Records refused: {status.dead_letters:,}.", remedy))
    if max(topics.values()) > (used := catalog.layout.partitions):
        what = f"Partitions were added, but the assets stay on the first {used}."
        remedy = "To spread them, back up and restore under a new prefix with more partitions."
        status.notes.append(Problem(what, remedy))


def _examine_losses(settings: Settings, status: Status) -> None:
    status.incidents = Incidents(settings).unseen()
    for incident in status.incidents:
        remedy = f"{incident.remedy}\n  `spallwatch status --seen` takes it off this list."
        status.problems.append(Problem(f"{when(incident.last)}: {incident.what}", remedy))


def _examine_outputs(settings: Settings, status: Status) -> None:
    found = Outputs(settings).lags()
    for lag in found.values():
        seconds = lag.seconds if lag.running else None
        status.outputs[lag.label.removeprefix("the ")] = AgentStatus(
            lag.running, lag.records, seconds
        )
    status.problems += stuck_outputs(found)
    if "archive" not in found:
        what = "No archiver follows the topics, so history is kept only as long as they keep it."
        status.notes.append(Problem(what, "Run `spallwatch archive`."))
    if settings.notify and found.keys() <= {"archive"}:
        what = "There are receivers in the notify setting, but no notifier serves them."
        status.problems.append(Problem(what, "Run `spallwatch alerts notify`."))


def _examine_agents(settings: Settings, status: Status) -> None:
    found = lags(settings)
    status.agents = {
        agent: AgentStatus(lag.seconds is not None, lag.records, lag.seconds)
        for agent, lag in found.items()
    }
    stopped = []
    for agent in (agent for agent, lag in found.items() if lag.seconds is None):
        if cause := Checkpoints(settings, agent).stuck():
            remedy = "It carries on by itself once that is mended, and loses nothing meanwhile."
            status.problems.append(Problem(f"{agent} is stuck: {cause}", remedy))
        else:
            stopped.append(agent)
    if stopped:
        remedy = (
            f"Run `spallwatch worker --agents {','.join(stopped)}`. If a worker should be "
            f"running, read its log; `up` keeps them in {settings.home / 'logs'}."
        )
        status.problems.append(Problem(f"No worker serves all of {', '.join(stopped)}.", remedy))
    for agent, lag in found.items():
        if lag.records and (lag.seconds or 0) > BEHIND_S:
            what = f"{agent} is {lag.seconds:,.0f} s and {lag.records:,} records behind."
            remedy = f"If that does not shrink, add a `spallwatch worker --agents {agent}`."
            status.problems.append(Problem(what, remedy))


def _examine_models(catalog: Catalog, status: Status) -> None:
    for place, versions in sorted(catalog.configuration().history.items()):
        role, _, kind = place.partition("/")
        for version in versions[-1:]:
            status.models.append(ActiveModel(role, kind or None, version))
            try:
                catalog.model(version)
            except BadInput as error:
                what = f"The active {role} model {version} cannot be read: {error}"
                remedy = "Import it again, or go back with `spallwatch models rollback`."
                status.problems.append(Problem(what, remedy))
