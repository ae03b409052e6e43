"""Apache Kafka in KRaft mode: one broker, or a cluster of them on one machine."""

import shutil
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from spallwatch.errors import Unavailable
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.stack import install
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.stack.server import Certificate, Server, write_private

LOG4J = Path(__file__).parent / "data" / "log4j2.properties"
SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")

JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx1g",
    # A broker mostly copies bytes. The optimising compiler and the concurrent collector would
    # take more CPU from the workers beside it than they save.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    f"-Dlog4j2.configurationFile={LOG4J.name}",
)

PROPERTIES: dict[str, object] = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "message.max.bytes": MAX_TOPIC_BYTES,
    "replica.fetch.max.bytes": MAX_TOPIC_BYTES,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    # A broker that crashed is let back in only when its old session has run out.
    "broker.session.timeout.ms": 6000,
    "broker.heartbeat.interval.ms": 500,
}


class Kafka(Server):
    """One process that is both broker and controller.

    `address` is always plain text. A certificate, `users` (name to password, for SASL PLAIN and
    SCRAM) or both add the listeners in `secure_addresses`, named by their security protocol.
    """

    name = "kafka"
    ready_line = "Kafka Server started"
    pom = install.POM

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        certificate: Certificate | None = None,
        users: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        log: Path | None = None,
        cache: Path | None = None,
    ) -> None:
        super().__init__(folder, log, cache)
        self.port = port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.controller_address = f"{LOOPBACK}:{free_port()}"
        self.certificate = certificate
        self.users = users or {}
        self.properties = properties or {}
        offered = {"SSL": certificate, "SASL_PLAINTEXT": users, "SASL_SSL": certificate and users}
        self.secure_addresses = {
            protocol: f"{LOOPBACK}:{free_port()}" for protocol in offered if offered[protocol]
        }
        self.cluster_id = uuid.uuid4().hex[:22]  # used only if the folder is new
        self.quorum = [self]

    def configure(self) -> list[str]:
        properties = PROPERTIES | self._membership() | self._security() | dict(self.properties)
        lines = "".join(f"{name}={value}\n" for name, value in properties.items())
        write_private(self.folder / "server.properties", lines)
        shutil.copyfile(LOG4J, self.folder / LOG4J.name)
        jars = install.kafka_jars(self.cache, self.pom) / "*"
        java = [str(install.java(self.cache)), *JVM_OPTIONS, "-cp", str(jars)]
        if not (self.folder / "data" / "meta.properties").exists():
            self._format(java)
        return [*java, "kafka.Kafka", "server.properties"]

    def _membership(self) -> dict[str, object]:
        clients = {"PLAINTEXT": self.address} | self.secure_addresses
        advertised = ",".join(f"{name}://{address}" for name, address in clients.items())
        replicas = len(self.quorum)
        return {
            "node.id": self.quorum.index(self),
            # A static quorum, because a dynamic one stores its ports with the data.
            "controller.quorum.voters": ",".join(
                f"{node}@{broker.controller_address}" for node, broker in enumerate(self.quorum)
            ),
            "listeners": f"{advertised},CONTROLLER://{self.controller_address}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,"
            + ",".join(f"{name}:{name}" for name in clients),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": replicas // 2 + 1,
            "transaction.state.log.min.isr": replicas // 2 + 1,
        }

    def _security(self) -> dict[str, object]:
        properties: dict[str, object] = {}
        if self.certificate:
            pem = self.certificate.key.read_text() + self.certificate.chain.read_text()
            write_private(self.folder / "keystore.pem", pem)
            properties |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": "keystore.pem"}
        accounts = " ".join(f'user_{user}="{password}"' for user, password in self.users.items())
        logins = {"PLAIN": f"plain.PlainLoginModule required {accounts}"}
        logins |= dict.fromkeys(SCRAM_MECHANISMS, "scram.ScramLoginModule required")
        for protocol in self.secure_addresses.keys() - {"SSL"}:
            properties["sasl.enabled.mechanisms"] = ",".join(logins)
            for mechanism, login in logins.items():
                name = f"listener.name.{protocol}.{mechanism}.sasl.jaas.config".lower()
                properties[name] = f"org.apache.kafka.common.security.{login};"
        return properties

    def _format(self, java: list[str]) -> None:
        command = [*java, "kafka.tools.StorageTool", "format", "--config=server.properties"]
        command.append(f"--cluster-id={self.cluster_id}")
        for user, password in self.users.items():
            for mechanism in SCRAM_MECHANISMS:
                command += ["--add-scram", f"{mechanism}=[name={user},password={password}]"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"Kafka could not set up {self.folder}:\n{done.stdout}{done.stderr}")


class Cluster:
    """Brokers that replicate every topic, and carry on while most of them are up."""

    def __init__(
        self, folder: Path, size: int = 3, *, properties: Mapping[str, object] | None = None
    ) -> None:
        self.brokers = [Kafka(folder / str(node), properties=properties) for node in range(size)]
        for broker in self.brokers:
            broker.quorum = self.brokers
            broker.cluster_id = self.brokers[0].cluster_id
        self.address = ",".join(broker.address for broker in self.brokers)

    def start(self) -> None:
        try:
            for broker in self.brokers:  # none is ready until most have been launched
                if not broker.running:
                    broker.launch()
            for broker in self.brokers:
                broker.start()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        """Ends every broker at once; one by one, the last would wait in vain for a quorum."""
        for broker in self.brokers:
            broker.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
