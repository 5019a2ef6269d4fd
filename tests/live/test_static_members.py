"""Static members: restarts, eviction and fencing, beside what the simulator predicts."""

import pytest
from choices import in_ci
from harness.base import DEADLINE_S
from harness.member import CLIENTS
from harness.predict import member_entry, stickyrack

SHORT_SESSION_MS = 6000
LONG_SESSION_MS = 120_000
long = pytest.mark.long


def simulated_rebalances(group, session_ms, restarts, away_ms):
    """How many generations the simulator expects when `restarts` are away one after another."""
    simulation = {
        "topics": group.racks(),
        "members": [member_entry(member) | {"id": member.instance_id} for member in group.members],
        "strategy": "cooperative-sticky",
        "config": {"session.timeout.ms": session_ms, "heartbeat.interval.ms": 500},
        "events": [
            {"at_ms": 60_000 * turn, "event": "restart", "member": member, "for_ms": away_ms}
            for turn, member in enumerate(restarts, start=1)
        ],
    }
    return stickyrack("simulate", simulation)["rebalances"]


def by_instance(group):
    return {member.instance_id: held for member, held in group.settle().items()}


def start_pods(group, clients, session_ms):
    """The first pod leads."""
    group.defaults["session_ms"] = session_ms
    group.join(clients[0], instance_id="pod-0")
    for number, client in enumerate(clients[1:], start=1):
        group.start(client, instance_id=f"pod-{number}")
    return by_instance(group)


@pytest.mark.long
def test_a_rolling_restart_causes_no_rebalance(group):
    topic = group.create_topic(12)
    group.produce()
    before, generation = start_pods(group, CLIENTS, LONG_SESSION_MS), group.generation
    for member in group.members:
        group.wait_flowing()
        member.stop()
        group.successor(member)
        assert by_instance(group) == before
    assert group.generation == generation
    assert simulated_rebalances(group, LONG_SESSION_MS, before, away_ms=2000) == 0

    # The leader came back without assigning, and must still notice growth.
    group.grow_topic(topic, 14)
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", in_ci("kafka-python", "confluent-kafka"))
def test_a_topic_that_is_added_in_a_rolling_restart_is_read(group, client):
    old, new = group.create_topic(2), group.create_topic(2)
    group.produce()
    group.defaults["topics"] = [old]
    start_pods(group, [client] * 2, session_ms=600_000)
    for member in group.members:
        member.stop()
        group.successor(member, topics=[old, new])
        group.settle()
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize(
    "clients",
    [
        *(pytest.param((client,) * 3, marks=long) for client in CLIENTS),
        ("java", "aiokafka", "kafkajs"),
    ],
    ids=[*CLIENTS, "mixed"],
)
def test_an_evicted_follower_or_leader_gets_its_own_partitions_back(group, clients):
    group.create_topic(12)
    group.produce()
    before, generation = start_pods(group, clients, SHORT_SESSION_MS), group.generation
    leader, _, follower = group.members
    assert group.leader is leader
    for member in (follower, leader):
        member.stop()
        group.settle()
        group.wait_flowing()
        group.successor(member)
        assert by_instance(group) == before
    predicted = simulated_rebalances(group, SHORT_SESSION_MS, ("pod-2", "pod-0"), away_ms=20_000)
    assert group.generation - generation == predicted
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", in_ci("java", "aiokafka", "platformatic"))
def test_a_duplicate_instance_id_fences_the_older_member(group, client):
    group.create_topic(2)
    group.produce()
    older = group.join(client, instance_id="pod-0")
    generation = group.generation
    older.oust()
    group.successor(older)
    assert "fenced" in older.wait_event("fatal")["error"].lower()
    assert older.process.wait(DEADLINE_S) == 1
    group.verify()
    assert group.generation == generation


def die_while_revoking(group, client, **options):
    """Leaves a stable group in which half of the partitions wait for a round two."""
    group.create_topic(4)
    group.produce()
    group.defaults = {"session_ms": LONG_SESSION_MS, **options}
    doomed = group.join(client, instance_id="pod-0", revoke_ms=50_000)
    newcomer = group.start(client)
    doomed.wait_event("revoking")
    newcomer.wait_event("joined")
    doomed.kill()
    group.successor(doomed, revoke_ms=0).wait_event("joined")


@long
def test_stock_java_leaves_withheld_partitions_unread_until_the_next_rebalance(group):
    die_while_revoking(group, "java", stock=True, strategy="cooperative-sticky")
    group.wait_flowing(records=12)
    assert group.agrees()
    assert sum(len(held) for held in group.holdings().values()) == 2
    group.start("java")
    group.verify()


@pytest.mark.parametrize("client", in_ci("java", "aiokafka", "kafkajs"))
def test_withheld_partitions_are_read_after_their_owner_dies_while_revoking(group, client):
    die_while_revoking(group, client)
    group.verify()
