"""What the Python consumers all do, seen from outside their processes."""

import json
import random
import re

import pytest
from harness.base import now_ms, unique
from harness.predict import flattened

import stickyrack

pytestmark = pytest.mark.parametrize("client", ["kafka-python", "aiokafka", "confluent-kafka"])
OTHER = {"kafka-python": "aiokafka", "aiokafka": "kafka-python", "confluent-kafka": "aiokafka"}
EAGER = ["sticky", "range", "roundrobin"]
COOPERATIVE = ["cooperative-range", "cooperative-roundrobin"]
SHORT_SESSION_MS = 6000


def replay(path, **options):
    file = json.loads(path.read_text())
    return file, stickyrack.assign(file, **options)


def test_a_join_revokes_the_difference_and_the_leader_reports_it(group, client, tmp_path):
    group.create_topic(6)
    group.produce()
    leader = group.join(client, rack="az-a", group_file=tmp_path / "group.json")
    group.wait_flowing()
    since = now_ms()
    follower = group.join(OTHER[client], rack="az-nowhere", locality="leader")

    assert leader.partitions("revoked", since) == follower.held
    assert (len(follower.held), leader.partitions("assigned", since)) == (3, set())
    first, second = (event["line"] for event in leader.events("led", since))
    assert re.search(r"members=2 .*moved=3 withheld=3 remote=[\d.]+% off_leader=", first)
    assert "moved=0 withheld=0" in second
    assert "az-nowhere" in second and "options differ" in second
    assert not follower.events("led")
    stats = leader.stats()
    assert stats["rebalance-total"] == stats["rebalance-rate-per-hour"] == stats["led-total"] == 3
    assert stats["last-rebalance-seconds-ago"] >= 0

    file, result = replay(tmp_path / "group.json")
    assert file["topics"] == group.racks()
    assert {member["rack"] for member in file["members"]} == {"az-a", "az-nowhere"}
    assert flattened(result["assignment"][follower.member_id]) == follower.held
    assert group.verify().repeated_records == 0


def test_the_leader_assigns_and_watches_topics_that_only_others_read(group, client):
    own, foreign = group.create_topic(1), group.create_topic(2)
    missing = unique("missing")
    leader = group.join(client, topics=[own])
    follower = group.join(OTHER[client], topics=[foreign, missing])
    group.grow_topic(foreign, 3)
    group.settle()
    assert (group.leader, len(follower.held)) == (leader, 3)


def test_a_migrating_member_gives_up_everything_until_and_after_the_group_switches(group, client):
    group.create_topic(4)
    group.produce()
    ours = group.join(client, migrating=True, stock_strategy="roundrobin")
    everything, since = ours.held, now_ms()
    stock = group.join("confluent-kafka", stock=True, strategy="roundrobin")
    assert ours.events("joined")[-1]["protocol"] == "roundrobin"
    assert ours.partitions("revoked", since) == everything

    before, since = ours.held, now_ms()
    stock.stop()
    group.settle()
    assert ours.events("joined")[-1]["protocol"] == "cooperative-sticky"
    assert ours.partitions("revoked", since) == before
    assert group.verify().repeated_records == 0


@pytest.mark.long
@pytest.mark.parametrize("strategy", EAGER + COOPERATIVE)
def test_every_other_strategy_reaches_the_cores_target(group, client, strategy, tmp_path):
    group.create_topic(5)
    group.produce()
    group.defaults = {"strategy": strategy}
    leader = group.join(client, group_file=tmp_path / "group.json")
    everything, since = leader.held, now_ms()
    follower = group.join(OTHER[client])

    assert follower.events("joined")[-1]["protocol"] == strategy
    revoked = everything if strategy in EAGER else follower.held
    assert leader.partitions("revoked", since) == revoked
    _, result = replay(tmp_path / "group.json", strategy=strategy)
    assert flattened(result["target"][follower.member_id]) == follower.held
    assert group.verify().repeated_records == 0


@pytest.mark.long
def test_lost_partitions_are_not_claimed_again(group, client, tmp_path):
    topic = group.create_topic(2)
    group.produce()
    member = group.join(client, session_ms=SHORT_SESSION_MS, group_file=tmp_path / "group.json")
    member.freeze()
    group.wait_for(lambda: not group.describe().seats, "the eviction")
    member.thaw()
    group.settle()

    assert member.partitions("lost") == {(topic, 0), (topic, 1)}
    assert not member.events("revoked")
    [rejoined] = replay(tmp_path / "group.json")[0]["members"]
    assert (rejoined.get("owned", {}), rejoined["previous"]) == ({}, {topic: [0, 1]})
    group.verify()


@pytest.mark.long
def test_a_stalled_application_loses_its_partitions_and_comes_back(group, client):
    group.create_topic(4)
    group.produce()
    group.join(client)
    stalled = group.join(client, rebalance_ms=SHORT_SESSION_MS, session_ms=SHORT_SESSION_MS)
    held, since = stalled.held, now_ms()
    stalled.oust()
    stalled.command(f"stall {3 * SHORT_SESSION_MS}")
    group.settle()
    stalled.wait_event("lost", since)
    stalled.expected = True
    group.settle()
    assert stalled.partitions("lost", since) == held
    group.verify()


@pytest.mark.long
def test_a_restarted_static_leader_still_notices_a_grown_topic(group, client):
    topic = group.create_topic(2)
    group.produce()
    leader = group.join(client, instance_id="pod-0")
    group.join(client, instance_id="pod-1")
    generation = group.generation
    leader.stop()
    group.successor(leader)
    group.settle()
    assert group.generation == generation

    group.grow_topic(topic, 4)
    assert [len(held) for held in group.settle().values()] == [2, 2]
    assert group.verify().repeated_records == 0


@pytest.mark.long
@pytest.mark.parametrize("commit", ["manual", "auto"])
def test_a_deleted_topic_is_revoked(group, client, commit):
    group.create_topic(2)
    doomed = group.create_topic(2)
    group.produce()
    member = group.join(client, commit=commit)
    group.wait_flowing()
    group.delete_topic(doomed)
    group.settle()
    assert member.partitions("revoked") == {(doomed, 0), (doomed, 1)}
    group.verify()


@pytest.mark.long
def test_joins_and_leaves_that_overlap_each_other_and_commits_repeat_nothing(group, client):
    chance = random.Random(client)
    group.create_topic(12)
    group.produce(interval_ms=100)
    group.defaults = {"commit_ms": 20, "heartbeat_ms": 100}
    for _ in range(30):
        joined = [member for member in group.members if member.events("joined")]
        if len(joined) > chance.randint(1, 4):
            chance.choice(joined).stop()
        else:
            commit, revoke_ms = chance.choice(["manual", "auto"]), chance.choice([0, 500])
            group.start(client, commit=commit, revoke_ms=revoke_ms)
            if chance.random() < 0.6:
                group.members[-1].wait_event("joined")
    assert group.verify().repeated_records == 0
    assert not [member for member in group.started if member.events("lost")]
    assert not [member for member in group.started if "Traceback" in member.log()]
