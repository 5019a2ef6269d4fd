"""Every client under a slow rebalance, a freeze, a kill and a backlog."""

import pytest
from choices import in_ci
from harness.base import now_ms, wait_for
from harness.member import CLIENTS, DRIVERS

SHORT_SESSION_MS = 6000
LONG_TIMEOUTS = {"session_ms": 180_000, "rebalance_ms": 180_000}


def hold_a_rebalance_open(group, slow):
    slow.freeze(until_evicted=False)
    group.start("kafkajs")
    group.wait_rebalancing()


def test_kept_partitions_flow_while_a_slow_member_holds_the_rebalance_open(group):
    group.create_topic(2 * len(CLIENTS) + 4)
    group.produce()
    group.defaults = dict(LONG_TIMEOUTS)
    members = [group.start(client) for client in CLIENTS]
    slow = group.start("kafka-python")
    before = group.settle()
    generation = group.generation

    hold_a_rebalance_open(group, slow)
    # Twelve records span six heartbeats, so every member has long since asked to rejoin.
    group.wait_flowing(records=12, holdings={member: before[member] for member in members})
    assert group.generation == generation

    slow.thaw()
    assert group.verify().repeated_records == 0


def test_commits_go_on_and_a_stop_ends_while_a_join_is_held_open(group):
    group.create_topic(len(DRIVERS) + 1)
    group.produce()
    group.defaults = {**LONG_TIMEOUTS, "commit_ms": 500}
    members = [group.start(client) for client in DRIVERS]
    slow = group.start("kafka-python")
    before = group.settle()

    hold_a_rebalance_open(group, slow)
    group.wait_flowing(records=8, holdings={member: before[member] for member in members})
    for member in members:
        [partition] = before[member]
        read = member.positions[partition]
        group.wait_for(
            lambda p=partition, n=read: group.committed().get(p, 0) > n, f"a commit of {member}"
        )
    for member in members:
        member.expected = False
        member.process.terminate()
    # Far below the request timeouts, of 30 s and more, on which a stock client's stop waits.
    wait_for(lambda: all(each.events("stopped") for each in members), "the stops", timeout_s=15)

    slow.thaw()
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("commit", ["auto", pytest.param("manual", marks=pytest.mark.long)])
@pytest.mark.parametrize("client", in_ci("java", "aiokafka", "platformatic"))
def test_a_freeze_and_a_kill_lose_nothing(group, client, commit):
    group.create_topic(4)
    group.produce()
    group.defaults = {"session_ms": SHORT_SESSION_MS, "commit": commit}
    first, second = group.start(client), group.start(client)
    before, since = group.settle(), now_ms()
    group.wait_for(lambda: before[first] <= group.committed().keys(), "a commit")

    first.freeze()
    group.settle()
    group.wait_flowing()
    first.thaw()
    group.settle()
    assert first.partitions("lost", since) == before[first]

    group.wait_flowing()
    group.committed()
    second.kill()
    group.verify()


@pytest.mark.parametrize("client", in_ci("java", "confluent-kafka", "platformatic"))
def test_a_slow_batch_is_neither_committed_nor_taken_away_before_it_is_done(group, client):
    group.create_topic(2)
    group.send(20)
    slow = group.join(client, process_ms=1000, session_ms=SHORT_SESSION_MS)
    slow.wait_event("record")
    group.start("kafkajs")
    # This outlasts the commit interval, and the session.
    group.wait_for(lambda: len(slow.events("record")) >= 8, "eight seconds of work")
    group.committed()
    slow.kill()
    group.produce()
    group.verify()


@pytest.mark.parametrize("commit", ["auto", pytest.param("manual", marks=pytest.mark.long)])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_handover_and_a_stop_under_a_backlog_repeat_nothing(group, client, commit):
    group.create_topic(6)
    group.produce(interval_ms=100)
    group.defaults = {"commit": commit, "commit_ms": 60_000}
    # It takes as long over a record as the producer does, so it has some in hand at each revoke.
    busy = group.join(client, process_ms=17)
    group.wait_flowing(records=3)
    group.join(client)
    busy.command("process_ms 40")
    group.wait_flowing(records=3)
    busy.stop()
    assert group.verify().repeated_records == 0
