"""Apache Kafka in KRaft mode, as one process that is both broker and controller."""

import shutil
import subprocess
import uuid
from pathlib import Path

from spallwatch.errors import Unavailable
from spallwatch.schemas.limits import MAX_TOPIC_BYTES
from spallwatch.stack import install
from spallwatch.stack.ports import LOOPBACK, free_port
from spallwatch.stack.server import Server, write_private

LOG4J = Path(__file__).parent / "data" / "log4j2.properties"

JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx1g",
    # A broker mostly copies bytes. The optimising compiler and the concurrent collector would
    # take more CPU from the workers beside it than they save.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Djava.io.tmpdir=.",  # Its codecs unpack libraries there, which a hardened /tmp would not run.
    "-Djava.net.preferIPv4Stack=true",
    f"-Dlog4j2.configurationFile={LOG4J.name}",
)

PROPERTIES: dict[str, object] = {
    "node.id": 0,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "message.max.bytes": MAX_TOPIC_BYTES,
    "replica.fetch.max.bytes": MAX_TOPIC_BYTES,
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    # A broker that crashed is let back in only when its old session has run out.
    "broker.session.timeout.ms": 6000,
    "broker.heartbeat.interval.ms": 500,
}


class Kafka(Server):
    name = "kafka"
    ready_line = "Kafka Server started"
    pom = install.POM

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        log: Path | None = None,
        cache: Path | None = None,
    ) -> None:
        super().__init__(folder, log, cache)
        self.port = port or free_port()
        self.address = f"{LOOPBACK}:{self.port}"
        self.controller_address = f"{LOOPBACK}:{free_port()}"
        self.properties = PROPERTIES | {
            # A static quorum, because a dynamic one stores its ports with the data.
            "controller.quorum.voters": f"0@{self.controller_address}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{self.controller_address}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
        }
        self.format_options = [f"--cluster-id={uuid.uuid4().hex[:22]}"]  # for a new folder

    def configure(self) -> list[str]:
        lines = "".join(f"{name}={value}\n" for name, value in self.properties.items())
        write_private(self.folder / "server.properties", lines)
        shutil.copyfile(LOG4J, self.folder / LOG4J.name)
        jars = install.kafka_jars(self.cache, self.pom) / "*"
        java = [str(install.java(self.cache)), *JVM_OPTIONS, "-cp", str(jars)]
        if not (self.folder / "data" / "meta.properties").exists():
            self._format(java)
        return [*java, "kafka.Kafka", "server.properties"]

    def _format(self, java: list[str]) -> None:
        command = [*java, "kafka.tools.StorageTool", "format", "--config=server.properties"]
        command += self.format_options
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"Kafka could not set up {self.folder}:\n{done.stdout}{done.stderr}")
