"""Starts and stops Apache Kafka: KRaft nodes on loopback, from the jars in build/kafka."""

import base64
import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.base import BUILD, wait_for

RACKS = ("az-a", "az-b", "az-c")
LIBS = BUILD / "kafka" / "libs"
# Written by harness.warm.
CLASS_ARCHIVE = BUILD / "kafka" / "classes.jsa"

JVM_FLAGS = (
    "-Xms64m",
    "-Xmx512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator.group.GroupMetadataManager=info",
)
STARTED = "Kafka Server started"

SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
    # Groups that form and fail quickly.
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "100",
    "group.consumer.min.heartbeat.interval.ms": "100",
    "group.consumer.heartbeat.interval.ms": "500",
    "group.consumer.min.session.timeout.ms": "1000",
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.min.isr": "1",
    # A small footprint.
    "num.network.threads": "2",
    "num.io.threads": "2",
    "background.threads": "2",
    "group.coordinator.threads": "1",
    "log.cleaner.dedupe.buffer.size": "2097152",
    "log.index.size.max.bytes": "65536",
    "log.segment.delete.delay.ms": "1000",
    # A busy machine must not look like a failed node.
    "broker.session.timeout.ms": "30000",
    "controller.quorum.fetch.timeout.ms": "10000",
    "controller.quorum.request.timeout.ms": "10000",
    "initial.broker.registration.timeout.ms": "240000",
}


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _free_ports(count: int) -> list[int]:
    """Below the kernel's own range, in which any connection could take one while a node is down."""
    candidates = random.SystemRandom().sample(range(10_000, 32_768), 100)
    return list(itertools.islice(filter(_is_free, candidates), count))


def _kafka_uuid() -> str:
    """It starts with a letter, because a dash would read as an option."""
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode()[:22]


class Brokers:
    """One node, or three in three racks, as a context manager. Node ids start at 1.

    `settings` override ours (None: Kafka's default); `classpath` and `jvm_flags` add to ours.
    `libs` holds Kafka's jars.
    """

    def __init__(
        self,
        count: int = 3,
        *,
        settings: Mapping[str, str | None] | None = None,
        classpath: Sequence[Path | str] = (),
        jvm_flags: Sequence[str] = (),
        libs: Path = LIBS,
    ) -> None:
        if not libs.is_dir():
            raise FileNotFoundError(f"{libs} is missing: run ci/steps/live build")
        self.ids = range(1, count + 1)
        ports = _free_ports(2 * count)
        self._ports = dict(zip(self.ids, ports[:count], strict=True))
        self._controller_ports = dict(zip(self.ids, ports[count:], strict=True))
        self.bootstrap = ",".join(f"127.0.0.1:{port}" for port in self._ports.values())
        self._settings = dict(settings or {})
        jars = os.pathsep.join([str(libs / "*"), *map(str, classpath)])
        archive = [f"-XX:SharedArchiveFile={CLASS_ARCHIVE}"] if CLASS_ARCHIVE.exists() else []
        self._java = ["java", *JVM_FLAGS, *archive, *jvm_flags, "-cp", jars]
        self._running: dict[int, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Brokers":
        self._folder = Path(tempfile.mkdtemp(prefix="stickyrack-kafka-"))
        try:
            for node in self.ids:
                self._configure(node)
            self._format()
            for node in self.ids:
                self._launch(node)
            for node in self.ids:
                self._await_start(node)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in list(self._running):
            self.stop(node, clean=False)
        shutil.rmtree(self._folder)

    def log(self, node: int) -> Path:
        """What the node has printed since it last started."""
        return self._folder / f"{node}.log"

    def stop(self, node: int, *, clean: bool = True) -> None:
        """Stops one node: by a controlled shutdown, or by killing it."""
        process = self._running[node]
        if clean:
            process.terminate()
        else:
            process.kill()
        process.wait()
        del self._running[node]

    def start(self, node: int) -> None:
        """Starts a stopped node on its old ports and data."""
        self._launch(node)
        self._await_start(node)

    def _configure(self, node: int) -> None:
        settings = SETTINGS | {
            "node.id": str(node),
            "broker.rack": RACKS[node - 1],
            "log.dirs": str(self._folder / str(node)),
            "listeners": f"PLAINTEXT://127.0.0.1:{self._ports[node]},"
            f"CONTROLLER://127.0.0.1:{self._controller_ports[node]}",
            "controller.quorum.voters": ",".join(
                f"{voter}@127.0.0.1:{port}" for voter, port in self._controller_ports.items()
            ),
            "offsets.topic.replication.factor": str(len(self.ids)),
            "transaction.state.log.replication.factor": str(len(self.ids)),
        }
        chosen = {**settings, **self._settings}
        lines = (f"{key}={value}\n" for key, value in chosen.items() if value is not None)
        self._properties(node).write_text("".join(lines))

    def _format(self) -> None:
        """Formats the first node. The others differ only in their ids, which saves a JVM each."""
        command = ["kafka.tools.StorageTool", "format", "-t", _kafka_uuid()]
        result = subprocess.run(
            [*self._java, *command, "-c", str(self._properties(1))],
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            raise RuntimeError(f"formatting failed:\n{result.stdout}{result.stderr}")
        for node in self.ids[1:]:
            data = shutil.copytree(self._folder / "1", self._folder / str(node))
            # In a properties file the later line wins.
            with (data / "meta.properties").open("a") as meta:
                meta.write(f"node.id={node}\ndirectory.id={_kafka_uuid()}\n")

    def _properties(self, node: int) -> Path:
        return self._folder / f"{node}.properties"

    def _launch(self, node: int) -> None:
        with self.log(node).open("wb") as log:
            self._running[node] = subprocess.Popen(
                [*self._java, "kafka.Kafka", str(self._properties(node))],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _await_start(self, node: int) -> None:
        def started() -> bool:
            exited = self._running[node].poll() is not None
            text = self.log(node).read_text()
            if exited:
                raise RuntimeError(f"node {node} exited:\n{text[-4000:]}")
            return STARTED in text

        wait_for(started, f"node {node} to start", timeout_s=300)
