"""Whichever client leads, a mixed group reaches the core's assignment in two rounds."""

import pytest
from choices import in_ci
from harness.base import now_ms

# Each client is once the member that leaves.
FOLLOWERS = {
    "java": ("kafka-python", "kafkajs"),
    "kafka-python": ("platformatic", "java"),
    "aiokafka": ("confluent-kafka", "java"),
    "confluent-kafka": ("kafkajs", "java"),
    "kafkajs": ("aiokafka", "java"),
    "platformatic": ("java", "kafka-python"),
}


@pytest.mark.parametrize("client", in_ci("java", "aiokafka", "platformatic"))
def test_the_group_reaches_the_predicted_assignment(group, client):
    shared, unread_by_leader = group.create_topic(9), group.create_topic(3)
    group.produce()
    leader = group.join(client, rack="az-a", topics=[shared])
    leaver, stayer = FOLLOWERS[client]
    changes = (
        lambda: group.start(leaver, rack="az-b"),
        lambda: group.start(stayer, rack="az-c", weight=200),
        lambda: group.grow_topic(unread_by_leader, 5),
        lambda: group.members[1].stop(),
    )
    for change in changes:
        group.wait_flowing()
        before, generation, since = group.holdings(), group.generation, now_ms()
        change()
        after = group.settle()
        assert group.leader is leader
        assert after == group.predict(before)
        assert group.generation - generation <= 2
        for member, held in after.items():
            moved = before.get(member, frozenset()) - held
            assert member.partitions("revoked", since) == moved, "a kept partition was interrupted"
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", in_ci("kafka-python", "confluent-kafka"))
def test_partitions_follow_their_replicas_to_another_rack(group, client):
    topic = group.create_topic(2, replicas=[[1], [2]])
    leader = group.join(client, rack="az-a")
    follower = group.join("kafkajs", rack="az-b")
    assert (leader.held, follower.held) == ({(topic, 0)}, {(topic, 1)})
    group.cluster.move_replicas(topic, [[2], [1]])
    swapped = {leader: {(topic, 1)}, follower: {(topic, 0)}}
    group.wait_for(lambda: group.holdings() == swapped, "the members to swap partitions")
