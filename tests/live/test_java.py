"""What is particular to the Java client, and the examples of docs/java.md."""

import re
import subprocess

import pytest
import test_faults
import test_static_members
from java_programs import JAVA, MEMBER, example, for_group, running

LEADERS_LINE = "stickyrack cooperative-sticky: members=1 partitions=2"


def source_command(source, folder):
    (folder / "Example.java").write_text(source)
    return [*JAVA, "-cp", f"{MEMBER}/target/libs/*", folder / "Example.java"]


@pytest.mark.parametrize("name", ["Orders", "Billing"], ids=["loop", "workers"])
def test_the_manuals_consumer_reads_and_retires(group, tmp_path, name):
    topic = group.create_topic(2)
    group.produce()
    source = for_group(example("java.md", f"class {name}"), group, topic)
    with running(source_command(source, tmp_path), tmp_path) as program:
        program.wait_printed(LEADERS_LINE, f"read {topic}-0", f"read {topic}-1")
        program.stop()
    assert not group.describe().seats
    assert len(group.committed()) == 2


def test_the_manuals_plain_example_prints_its_assignments(tmp_path):
    source = example("java.md", "class Plain")
    output = subprocess.check_output(source_command(source, tmp_path), text=True)
    assert '"assignment":{"m":{"t":[0,1]}}' in output
    assert output.endswith("{t=[0, 1]}\n")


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


def test_a_member_that_overran_its_poll_interval_tells_its_log_the_broker_and_the_leader(group):
    group.create_topic(2)
    proxy = group.proxy()
    leader = group.join("java")
    slow = group.join("java", bootstrap=proxy.bootstrap, rebalance_ms=12_000)
    assert re.findall("joining the group: (.*)", leader.log()) == [
        "the consumer has started",
        "the group is rebalancing",
        "it gave up partitions, so round two can hand them out",
    ]
    slow.command("stall 22000")
    reason = "its application had overrun the poll interval"
    group.wait_for(
        lambda: any(slow.name in e["line"] and reason in e["line"] for e in leader.events("led")),
        "the leader's line",
    )
    assert "max.poll.interval.ms of 12000" in slow.log()
    reasons = [join.request.reason for join in proxy.requests("JoinGroup")]
    assert (reasons[0], reason in reasons) == ("the consumer has started", True)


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


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [{"strategy": "stock:cooperative-sticky"}, {"plain": True}],
    ids=["our-consumer-with-kafkas-assignor", "kafkas-consumer-with-resume"],
)
def test_a_static_member_that_died_while_revoking_resumes_the_handover(group, options):
    test_static_members.die_while_revoking(group, "java", **options)
    group.verify()


@pytest.mark.long
@pytest.mark.parametrize(
    "test",
    [
        test_static_members.test_a_topic_that_is_added_in_a_rolling_restart_is_read,
        test_faults.test_a_topic_that_is_made_again_is_read_from_its_start,
    ],
)
def test_the_oldest_client_passes_too(group, test):
    group.defaults["version"] = "oldest"
    test(group, "java")
