"""What the logs say of a rebalance storm."""

import re

import pytest
from choices import in_ci
from harness.base import now_ms

LIMIT_MS = 2000


@pytest.mark.parametrize(
    "client", in_ci("aiokafka", of=["aiokafka", "kafka-python", "confluent-kafka"])
)
def test_the_leaders_log_names_a_member_that_keeps_overrunning_its_poll_interval(group, client):
    group.create_topic(4)
    group.produce()
    leader = group.join("aiokafka")
    group.join("kafka-python")
    slow = group.join(client, name="slow-pod", rebalance_ms=LIMIT_MS, session_ms=LIMIT_MS * 3)
    for _ in range(2):
        since = now_ms()
        slow.command(f"stall {2 * LIMIT_MS}")
        slow.wait_event("lost", since)
        group.settle()

        lines = "\n".join(event["line"] for event in leader.events("led", since))
        assert re.search(r'left: "slow-pod-', lines)
        assert re.search(r'joined: "slow-pod-[^"]*" \(its application had overrun the poll', lines)
        assert all(
            name.startswith("slow-pod") for name in re.findall(r'(?:left|joined): "(.*?)"', lines)
        )
    key = "max.poll.interval.ms" if client == "confluent-kafka" else "max_poll_interval_ms"
    assert slow.log().count(f"{key} of {LIMIT_MS}") == 2
