"""Every client behind a network that fails, and on a topic that is made again."""

import itertools
import time

import pytest
from choices import in_ci
from harness.base import now_ms
from harness.member import CLIENTS, DRIVERS, LANGUAGES

COORDINATOR_LOADING, NOT_COORDINATOR = 14, 16
long = pytest.mark.long


@pytest.mark.parametrize("fault", ["blackhole", pytest.param("cut", marks=long)])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_member_that_is_cut_off_stops_before_the_next_owner_starts(group, client, fault):
    group.create_topic(2)
    proxy = group.proxy()
    one_by_one = {} if LANGUAGES[client] == "node" else {"read": "record"}
    member = group.join(
        client, bootstrap=proxy.bootstrap, session_ms=4000, process_ms=100, **one_by_one
    )
    heir = group.join("kafkajs")
    [partition] = member.held
    # Half a minute of work, which one fetch brings.
    group.send(300)
    group.wait_flowing(records=3, holdings={member: member.held})

    getattr(proxy, fault)()
    member.oust(connected=False)
    group.settle()
    taken = heir.events("assigned")[-1]["t"]
    group.produce()
    group.wait_flowing(records=4)
    member.command("process_ms 0")
    assert len(member.events("record", taken)) <= 1, "it read on, beyond the record in hand"

    proxy.heal()
    member.expected = True
    group.settle()
    assert member.partitions("lost") == {partition}
    group.verify()


@pytest.mark.parametrize("client", in_ci("aiokafka", "confluent-kafka", "platformatic", of=DRIVERS))
def test_a_handover_is_prompt_after_a_firewall_has_dropped_idle_connections(group, client):
    group.create_topic(4)
    group.produce()
    proxy = group.proxy()
    proxy.drop_idle(8000)
    group.join(client, bootstrap=proxy.bootstrap, metadata_ms=300_000, commit_ms=300_000)
    group.wait_flowing()
    time.sleep(9)
    group.start("kafkajs")
    # A request on a dead connection would take a timeout of 30 s or more.
    group.settle(timeout_s=20)
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", in_ci("kafka-python", of=DRIVERS))
def test_slow_commits_merge_instead_of_queueing(group, client):
    group.create_topic(4)
    group.produce(interval_ms=20)
    proxy = group.proxy()
    proxy.delay(200, "OffsetCommit")
    group.join(client, bootstrap=proxy.bootstrap, commit_ms=100)
    group.wait_for(lambda: len(proxy.requests("OffsetCommit")) >= 8, "eight commits")
    group.join("kafkajs")
    assert group.verify().repeated_records == 0
    for earlier, later in itertools.pairwise(proxy.requests("OffsetCommit")):
        assert earlier.answered and earlier.answered <= later.t, "two commits were in flight"


@pytest.mark.parametrize("client", CLIENTS)
def test_a_refused_offset_fetch_is_not_taken_for_no_commit(group, client):
    topic = group.create_topic(1)
    group.send(40)
    first = group.join("kafkajs")
    group.wait_for(lambda: len(first.events("record")) == 40, "forty records")
    first.stop()
    assert group.committed() == {(topic, 0): 40}
    group.send(60)

    proxy = group.proxy()
    proxy.fail("OffsetFetch", COORDINATOR_LOADING)
    proxy.fail("OffsetFetch", NOT_COORDINATOR)
    second = group.start(client, bootstrap=proxy.bootstrap)
    assert second.wait_event("record")["offset"] == 40
    assert proxy.unspent() == 0


@pytest.mark.parametrize("client", in_ci("java", "confluent-kafka", "kafkajs"))
def test_a_topic_that_is_made_again_is_read_from_its_start(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    member = group.join(client)
    group.wait_for(lambda: len(member.events("record")) == 10, "the old records")

    group.delete_topic(topic)
    since = now_ms()
    group.create_topic(1, replicas=1, name=topic)
    group.send(30)

    def offsets():
        return {record["offset"] for record in member.events("record", since)}

    group.wait_for(lambda: offsets() == set(range(30)), "all the new records", timeout_s=60)
