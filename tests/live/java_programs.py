"""Runs Java programs: the manual's examples, and those built on `io.stickyrack.live.Stage`."""

import contextlib
import fcntl
import json
import os
import re
import subprocess

from harness.base import BUILD, DEADLINE_S, ROOT, wait_for

MEMBER = ROOT / "tests/live/members/java"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
# Apart from the developer's own, which the tests must neither use nor change.
MAVEN_REPOSITORY = BUILD / "maven-repository"
CLEAN = {"repeated": 0, "missed": 0}


def perform(group, partitions, program, *arguments, **layout):
    """What the program saw. `program` is the rest of a java command, up to its arguments."""
    topic = group.create_topic(partitions, **layout)
    stage = [group.cluster.bootstrap, group.id, topic, str(partitions)]
    log = group.journal.folder / f"{topic}.log"
    with log.open("w") as errors:
        command = [*JAVA, *program, *stage, *arguments]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, timeout=900)
    assert run.returncode == 0, log.read_text()[-6000:]
    return json.loads(run.stdout.splitlines()[-1])


def kafka_clients(version):
    """The jar of the oldest version, the newest, or one between them by its number."""
    if folder := {"oldest": "oldest", "newest": "libs"}.get(version):
        return MEMBER / "target" / folder / "kafka-clients.jar"
    artifact = f"-Dartifact=org.apache.kafka:kafka-clients:{version}"
    with maven_repository() as environment:
        command = ["mvn", "--quiet", f"{DEPENDENCY_PLUGIN}:get", artifact, "-Dtransitive=false"]
        subprocess.run(command, cwd=BUILD, env=environment, check=True)
    folder = MAVEN_REPOSITORY / "org/apache/kafka/kafka-clients" / version
    return folder / f"kafka-clients-{version}.jar"


def main_class(name, version="newest"):
    target = MEMBER / "target"
    kafka = kafka_clients(version)
    others = [jar for jar in (target / "libs").iterdir() if jar.name != "kafka-clients.jar"]
    path = ":".join(map(str, [target / "member.jar", kafka, *others]))
    return ["-cp", path, f"io.stickyrack.live.{name}"]


def example(page, containing):
    """The one code block on a page of the manual that has this text."""
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    [block] = [block for block in blocks if containing in block]
    return block


def for_group(text, group, topic):
    text = text.replace("localhost:9092", group.cluster.bootstrap)
    return text.replace("billing", group.id).replace("orders", topic)


@contextlib.contextmanager
def maven_repository():
    """Gives the environment for Maven, to one test at a time: Maven locks nothing itself."""
    with (BUILD / "maven-repository.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        options = f"-XX:TieredStopAtLevel=1 -Dmaven.repo.local={MAVEN_REPOSITORY}"
        yield {**os.environ, "MAVEN_OPTS": options}


class Program:
    def __init__(self, command, folder):
        self.log = folder / "example.out"
        with self.log.open("w") as out:
            self.process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=out)

    def wait_printed(self, *texts):
        def printed():
            assert self.process.poll() is None, self.log.read_text()
            return all(text in self.log.read_text() for text in texts)

        wait_for(printed, f"{texts} in {self.log}")

    def stop(self):
        self.process.terminate()
        self.process.wait(DEADLINE_S)


@contextlib.contextmanager
def running(command, folder):
    program = Program(command, folder)
    try:
        yield program
    finally:
        program.process.kill()
        program.process.wait()
