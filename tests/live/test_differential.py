"""Our coordinator and Kafka's get the same seeded requests, and must give the same answers."""

import json
import subprocess

import pytest
from harness.base import ROOT
from harness.brokers import Brokers
from harness.cluster import Cluster

PROGRAM = ROOT / "target" / "debug" / "stickyrack-differential"
TOPIC = "differential"
SETTINGS = {
    # As in tests/differential/src/sequence.rs.
    "group.min.session.timeout.ms": "100",
    "group.initial.rebalance.delay.ms": "1700",
    "group.max.size": "4",
    # One queue from socket to coordinator, so requests on different connections keep their order.
    "num.network.threads": "1",
    "num.io.threads": "1",
    "group.coordinator.threads": "1",
    "group.coordinator.append.linger.ms": "0",
}
ANSWERS = {
    "join": [-1, 0, 23, 25, 26, 79, 81, 82],
    "sync": [0, 22, 23, 25, 27, 82],
    "heartbeat": [0, 22, 25, 27, 82],
    "commit": [0, 22, 25, 27, 82],
    "leave": [0, 25, 82],
    "delete": [0, 68],
}
STATES = ["Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead"]
CAUSES = [
    "joined",
    "left",
    "session_expired",
    "metadata_changed",
    "leader_rejoined",
    "static_member_restarted",
    "protocol_changed",
    "sync_timed_out",
]


def compare(sequences, at_once):
    """Returns how often the sequences reached each answer, state and cause."""
    with Brokers(1, settings=SETTINGS) as brokers:
        cluster = Cluster(brokers.bootstrap)
        cluster.create_topic(TOPIC, 1, 1)
        # Looking for a coordinator makes the broker create its offsets topic.
        cluster.describe("any")
        command = [PROGRAM, brokers.bootstrap, TOPIC, "0", str(sequences), str(at_once)]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    print(run.stdout)
    seen = json.loads(run.stdout)
    assert seen["sequences"] == sequences
    return seen


def test_a_few_sequences_agree_with_the_broker():
    seen = compare(16, at_once=16)
    assert {"state Stable", "join 79", "sync 0", "heartbeat 0"} <= set(seen)


@pytest.mark.long
def test_two_thousand_sequences_agree_and_reach_every_answer():
    seen = compare(2000, at_once=100)
    expected = {f"{request} {code}" for request, codes in ANSWERS.items() for code in codes}
    expected |= {f"state {state}" for state in STATES} | {f"cause {cause}" for cause in CAUSES}
    assert expected | {"skip_assignment"} <= set(seen)
