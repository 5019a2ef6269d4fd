"""Every client under a slow rebalance, a freeze and a kill."""

import pytest
from harness.base import now_ms
from harness.member import CLIENTS

SHORT_SESSION_MS = 6000


def test_kept_partitions_flow_while_a_slow_member_holds_the_rebalance_open(group):
    group.create_topic(14)
    group.produce()
    group.defaults = {"session_ms": 180_000, "rebalance_ms": 180_000}
    members = [group.start(client) for client in CLIENTS]
    slow = group.start("kafka-python")
    before = group.settle()
    generation = group.generation

    slow.freeze(until_evicted=False)
    group.start("kafkajs")
    group.wait_rebalancing()
    # Twelve records span six heartbeats, so every member has long since asked to rejoin.
    group.wait_flowing(records=12, holdings={member: before[member] for member in members})
    assert group.generation == generation

    slow.thaw()
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", CLIENTS)
def test_a_freeze_and_a_kill_lose_nothing(group, client):
    group.create_topic(4)
    group.produce()
    first, second = (group.start(client, session_ms=SHORT_SESSION_MS) for _ in range(2))
    before, since = group.settle(), now_ms()
    first.wait_event("committed", since)

    first.freeze()
    group.settle()
    group.wait_flowing()
    first.thaw()
    group.settle()
    assert first.partitions("lost", since) == before[first]

    second.wait_event("committed", now_ms())
    group.wait_flowing()
    second.kill()
    group.verify()


@pytest.mark.parametrize("client", CLIENTS)
def test_a_handover_under_auto_commit_and_a_backlog_repeats_nothing(group, client):
    group.create_topic(6)
    group.produce(interval_ms=100)
    group.defaults = {"commit": "auto", "commit_ms": 60_000}
    # It takes longer over a record than the producer does, so it has some in hand at each revoke.
    busy = group.join(client, process_ms=40)
    group.wait_flowing(records=3)
    group.join(client)
    group.wait_flowing()
    busy.stop()
    assert group.verify().repeated_records == 0
