"""What is particular to the Java client, and the examples of docs/java.md."""

import contextlib
import re
import subprocess
import textwrap

import pytest
from harness.base import ROOT, wait_for

PAGE = (ROOT / "docs/java.md").read_text()
MEMBER = ROOT / "tests/live/members/java"
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
LEADERS_LINE = "stickyrack cooperative-sticky: members=1 partitions=2"


def example(containing):
    (block,) = [b for b in re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL) if containing in b]
    return block


def for_group(text, group):
    return text.replace("localhost:9092", group.cluster.bootstrap).replace("billing", group.id)


def source_command(source, folder):
    (folder / "Example.java").write_text(source)
    return [*JAVA, "-cp", f"{MEMBER}/target/libs/*", folder / "Example.java"]


@contextlib.contextmanager
def running(command, folder):
    """Gives a function that waits until the program has printed each of its arguments."""
    log = folder / "example.out"

    def printed(texts):
        assert process.poll() is None, log.read_text()
        return all(text in log.read_text() for text in texts)

    with log.open("w") as out:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=subprocess.STDOUT)
    try:
        yield lambda *texts: wait_for(lambda: printed(texts), f"{texts} in {log}")
    finally:
        process.kill()
        process.wait()


def test_the_manuals_consumer_reads(group, tmp_path):
    topic = group.create_topic(2)
    group.produce()
    source = for_group(example("class Orders"), group).replace('"orders"', f'"{topic}"')
    with running(source_command(source, tmp_path), tmp_path) as wait_printed:
        wait_printed(LEADERS_LINE, f"read {topic}-0", f"read {topic}-1")


def test_the_manuals_plain_example_prints_its_assignments(tmp_path):
    output = subprocess.check_output(source_command(example("class Plain"), tmp_path), text=True)
    assert '"assignment":{"m":{"t":[0,1]}}' in output
    assert output.endswith("{t=[0, 1]}\n")


def test_the_manuals_spring_settings_work_from_a_fat_jar(group, tmp_path):
    application = (MEMBER / "spring/src/main/java/example/Application.java").read_text()
    assert textwrap.indent(example("@Bean"), "  ") in application
    topic = group.create_topic(2)
    group.produce()
    settings = for_group(example("spring.kafka"), group) + f"topic={topic}\n"
    (tmp_path / "application.properties").write_text(settings)
    command = [*JAVA, "-jar", MEMBER / "spring/target/application.jar"]
    with running(command, tmp_path) as wait_printed:
        # The share shows that the rack and the locality reached the assignor.
        leaders = [racks[0] for racks in group.racks()[topic]]
        remote = f"remote={50 * sum(rack != 'az-a' for rack in leaders):.1f}%"
        wait_printed(LEADERS_LINE, remote, f"read {topic}-0", f"read {topic}-1")


@pytest.mark.parametrize(
    "strategy",
    [
        "cooperative-sticky",
        pytest.param("cooperative-range", marks=pytest.mark.long),
        pytest.param("cooperative-roundrobin", marks=pytest.mark.long),
        pytest.param("sticky", marks=pytest.mark.long),
        pytest.param("range", marks=pytest.mark.long),
        pytest.param("roundrobin", marks=pytest.mark.long),
    ],
)
def test_the_oldest_client_leads_the_newest(group, strategy):
    group.create_topic(6)
    group.produce()
    group.defaults = {"strategy": strategy}
    leader = group.join("java", rack="az-a", version="oldest")
    before, generation = group.holdings(), group.generation
    group.join("java", rack="az-b")
    assert group.holdings() == group.predict(before, strategy=strategy)
    rounds = group.generation - generation
    assert rounds == (2 if strategy.startswith("cooperative") else 1)
    assert leader.stats()["led-total"] == len(leader.events("led")) > rounds
    group.verify()


@pytest.mark.long
def test_a_static_member_that_does_not_resume_a_handover_is_warned(group):
    group.create_topic(4)
    group.defaults = {"session_ms": 300_000, "plain": True, "resume": False}
    doomed = group.join("java", instance_id="pod-0", revoke_ms=50_000)
    newcomer = group.start("java")
    doomed.wait_event("revoking")
    newcomer.wait_event("joined")
    doomed.kill()
    successor = group.successor(doomed, revoke_ms=0)
    successor.wait_event("joined")
    assert "Handover.resume" in successor.log()
    assert "Handover.resume" not in doomed.log() + newcomer.log()
