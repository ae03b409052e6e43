"""The whole system on one machine: the servers first, then the services that use them."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from spallwatch.errors import BadInput, Unavailable
from spallwatch.settings import Settings
from spallwatch.stack.commands import child_environment, command_line
from spallwatch.stack.home import Home
from spallwatch.stack.kafka import Kafka
from spallwatch.stack.redis import Redis
from spallwatch.stack.server import Server
from spallwatch.stack.supervisor import Program, Supervisor

USUAL_KAFKA_PORT = 9092
USUAL_REDIS_PORT = 6379


class Stack:
    """Leaving it stops the services, then the servers. `say` is told of each restart."""

    def __init__(self, home: Home, settings: Settings, say: Callable[[str], None]) -> None:
        self.home = home
        self.settings = settings
        self.say = say
        self.exits: Counter[str] = Counter()
        self._supervisors: list[Supervisor] = []
        self._running = ExitStack()

    def start_servers(self, *, kafka_port: int | None = None, redis_port: int | None = None) -> None:
        """Starts those that the settings do not name, and puts their addresses in."""
        home, settings = self.home, self.settings
        servers: list[Server] = []
        if not settings.redis:
            redis = Redis(
                home.path / "redis",
                port=home.port("redis", USUAL_REDIS_PORT, redis_port),
                log=home.logs / "redis.log",
                cache=settings.cache,
            )
            servers.append(redis)
            settings = settings.replace(redis=redis.url)
        if not settings.kafka:
            if settings.kafka_tls or settings.kafka_ca or settings.kafka_mechanism:
                raise BadInput("TLS or SASL is set for Kafka, but no broker: set SPALLWATCH_KAFKA.")
            kafka = Kafka(
                home.path / "kafka",
                port=home.port("kafka", USUAL_KAFKA_PORT, kafka_port),
                log=home.logs / "kafka.log",
                cache=settings.cache,
            )
            servers.append(kafka)
            settings = settings.replace(kafka=kafka.address)
        if servers:
            programs = [Program(server.name, server.prepare(), server.name) for server in servers]
            self._supervise("servers", programs)
        for server in servers:
            server.wait_until_ready(self._lost_server)
        self.settings = settings
        home.announce(kafka=settings.kafka, redis=settings.redis)

    def start_services(self, *, workers: int = 1) -> None:
        """Starts the workers, the archive, the dashboard and, if it has receivers, the notifier."""
        port = self.home.port("dashboard", None, self.settings.dashboard_port)
        self.settings = self.settings.replace(dashboard_port=port)
        commands = {f"worker-{number + 1}": ["worker"] for number in range(workers)}
        commands |= {"archive": ["archive"], "dashboard": ["dashboard"]}
        if self.settings.notify:
            commands["notify"] = ["alerts", "notify"]
        self._supervise(
            "services", [Program(name, command_line(*words)) for name, words in commands.items()]
        )

    def check(self) -> None:
        """Raises if a supervisor has gone, since nothing would be restarted any more."""
        for supervisor in self._supervisors:
            if not supervisor.running:
                raise Unavailable(f"The supervisor ended:\n{supervisor.last_words}")

    def run_for_ever(self) -> None:
        while True:
            self.check()
            time.sleep(1)

    def _lost_server(self) -> bool:
        self.check()
        return bool(self.exits)

    def _supervise(self, name: str, programs: list[Program]) -> None:
        environment = child_environment(self.settings)
        supervisor = Supervisor(self.home, name, programs, environment, self._on_exit)
        self._supervisors.append(self._running.enter_context(supervisor))

    def _on_exit(self, name: str, how: str) -> None:
        self.exits[name] += 1
        self.say(f"{name} ended ({how}) and is started again. Log: {self.home.logs / name}.log")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()
