"""Runs the Java test programs that are built on `io.stickyrack.live.Stage`."""

import json
import subprocess

from harness.base import ROOT

MEMBER = ROOT / "tests/live/members/java"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
CLEAN = {"repeated": 0, "missed": 0}


def perform(group, partitions, program, *arguments):
    """What the program saw. `program` is the rest of a java command, up to its arguments."""
    topic = group.create_topic(partitions)
    stage = [group.cluster.bootstrap, group.id, topic, str(partitions)]
    log = group.journal.folder / f"{topic}.log"
    with log.open("w") as errors:
        command = [*JAVA, *program, *stage, *arguments]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=errors, timeout=900)
    assert run.returncode == 0, log.read_text()[-6000:]
    return json.loads(run.stdout.splitlines()[-1])


def main_class(name, version="newest"):
    target = MEMBER / "target"
    kafka = target / ("oldest" if version == "oldest" else "libs") / "kafka-clients.jar"
    others = [jar for jar in (target / "libs").iterdir() if jar.name != kafka.name]
    path = ":".join(map(str, [target / "member.jar", kafka, *others]))
    return ["-cp", path, f"io.stickyrack.live.{name}"]
