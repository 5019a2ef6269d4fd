"""kafka-python behind a network that fails, with a slow application, and in transactions."""

import contextlib
import time

import pytest
from harness.base import now_ms, unique
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, GroupAuthorizationFailedError, KafkaError
from kafka_python_programs import NO_TICK, App, running

NOT_COORDINATOR, GROUP_AUTHORIZATION_FAILED = 16, 30
SHORT_SESSION = {"session_timeout_ms": 5000, "heartbeat_interval_ms": 200}
# Longer than a test waits for anything, so what waits for a fetch never happens.
LONG_POLL = {"fetch_max_wait_ms": 200_000, "request_timeout_ms": 300_000}


def is_held(fetch):
    return fetch.request.max_wait_ms == LONG_POLL["fetch_max_wait_ms"]


@pytest.mark.parametrize("committed", [True, False])
def test_a_new_partition_does_not_wait_for_a_fetch_that_the_broker_holds(group, proxy, committed):
    kept, added = (group.create_topic(1, replicas=[[1]]) for _ in range(2))
    group.send(2)
    with App(group, via=proxy, subscribes=False, **LONG_POLL) as app:
        app.consumer.subscribe([kept, added][: 1 + committed])
        app.read(2 + 2 * committed)
        app.consumer.subscribe([kept])
        app.poll_until(lambda: len(app.held) == 1)
        if committed:
            app.consumer.commit({TopicPartition(added, 0): OffsetAndMetadata(1)})
        app.poll_until(lambda: is_held(proxy.requests("Fetch")[-1]))
        app.offsets.clear()
        app.consumer.subscribe([kept, added])
        app.read(1)
        assert app.offsets == {(added, 0): [int(committed)]}


def test_a_call_that_queued_behind_a_fetch_that_is_cut_short_is_answered(group, proxy):
    topic = group.create_topic(2, replicas=[[1], [1]])
    with App(group, via=proxy, **LONG_POLL) as app:
        with running(App(group)) as peer:
            app.poll_until(lambda: len(app.held) == len(peer.held) == 1)
            app.poll_until(lambda: any(map(is_held, proxy.requests("Fetch")[-1:])))
        # The peer's partition comes while this waits, if the fetch is on the broker that it asks.
        assert topic in app.consumer.topics()


def test_a_revocation_does_not_wait_for_a_poll_that_waits(group):
    group.create_topic(2)
    with App(group, **LONG_POLL) as app:
        app.poll_until(lambda: app.held)
        app.hooks["revoked"] = lambda _: group.send(1)
        with running(App(group)):
            assert app.poll(3_600_000)
        app.hooks.clear()


def test_an_iterator_stops_when_its_session_may_have_lapsed_and_skips_nothing(group, proxy):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(50)
    with App(group, via=proxy, **SHORT_SESSION, **NO_TICK) as app:
        assert next(app.consumer).offset == 0
        proxy.blackhole()
        group.wait_for(lambda: not group.describe().seats, "the eviction")
        app.consumer.config["consumer_timeout_ms"] = 200
        assert (list(app.consumer), app.poll()) == ([], {})
        proxy.heal()
        app.read(50)
        # A busy machine may overrun the session again, and then some are read twice.
        app.poll_until(lambda: 49 in app.offsets[partition])
        assert list(dict.fromkeys(app.offsets[partition])) == list(range(50))
        assert [name for name, _ in app.calls[:3]] == ["assigned", "lost", "assigned"]


def test_an_application_that_stalls_loses_its_partitions_and_may_not_commit(group):
    group.create_topic(1)
    group.send(2)
    with App(group, max_poll_interval_ms=1000, **NO_TICK) as app:
        app.read(1)
        before = app.consumer.group_metadata()
        group.wait_for(lambda: not group.describe().seats, "the member to leave")
        with pytest.raises(CommitFailedError):
            app.consumer.commit()
        # With no identity at all, the broker would not fence a transaction.
        assert app.consumer.group_metadata()[:3] == before[:3]
        [offsets] = app.offsets.values()
        app.poll_until(lambda: 1 in offsets)
        # A busy machine may overrun the interval again.
        assert offsets[:2] == [0, 0]
        assert [name for name, _ in app.calls[:3]] == ["assigned", "lost", "assigned"]


@pytest.mark.long
def test_a_standby_takes_over_after_it_has_been_idle_behind_a_firewall(group, proxy):
    group.create_topic(1)
    proxy.drop_idle(4000)
    with App(group, via=proxy, max_poll_interval_ms=1000, **LONG_POLL) as standby:
        with running(App(group)) as owner:
            group.wait_for(lambda: owner.held, "the owner")
            standby.poll_until(lambda: len(group.describe().seats) == 2)
            time.sleep(5)
            assert len(group.describe().seats) == 2
        group.send(1)
        standby.read(1)


def test_a_member_keeps_its_place_through_cut_connections_and_a_moved_coordinator(group, proxy):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(1)
    with App(group, via=proxy) as app:
        app.read(1)
        proxy.cut()
        app.poll(300)
        proxy.heal()
        proxy.fail("FindCoordinator", 15)
        proxy.fail("OffsetCommit", NOT_COORDINATOR)
        app.consumer.commit()
        group.send(1)
        app.read(1)
        assert (proxy.unspent(), group.committed()) == (0, {partition: 1})
        assert (app.calls, app.offsets) == ([("assigned", {partition})], {partition: [0, 1]})


def test_a_refused_authorization_comes_out_of_poll_and_the_next_poll_tries_again(group, proxy):
    group.create_topic(1)
    group.send(1)
    proxy.fail("FindCoordinator", GROUP_AUTHORIZATION_FAILED)
    with App(group, via=proxy) as app:
        with pytest.raises(GroupAuthorizationFailedError):
            app.read(1)
        app.read(1)


def test_a_topic_that_is_made_again_between_two_polls_is_read_from_its_start(group):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    with App(group, **NO_TICK) as app:
        app.read(10)
        app.consumer.pause(*app.held)
        # The broker answers the last fetch, so no fetch sees the topic missing.
        app.poll(1500)
        group.delete_topic(topic)
        group.create_topic(1, replicas=1, name=topic)
        group.send(30)
        app.consumer.resume(*app.held)
        app.offsets.clear()
        app.read(30)
        assert app.offsets == {(topic, 0): list(range(30))}


@contextlib.contextmanager
def copier(group, source, target):
    """Copies in transactions, with no abort handler and no listener."""
    bootstrap = group.cluster.bootstrap
    producer = KafkaProducer(bootstrap_servers=bootstrap, transactional_id=unique("copier"))
    producer.init_transactions()
    app = App(group, subscribes=False, enable_auto_commit=False)
    app.consumer.subscribe([source])

    def copy(app):
        if batches := app.poll():
            producer.begin_transaction()
            for record in (record for records in batches.values() for record in records):
                producer.send(target, f"{record.partition} {record.offset}".encode())
            ends = {it: OffsetAndMetadata(batches[it][-1].offset + 1) for it in batches}
            producer.send_offsets_to_transaction(ends, app.consumer.group_metadata())
            producer.commit_transaction()

    with contextlib.closing(producer), running(app, copy):
        yield app


def test_transactions_with_no_abort_handler_copy_each_record_once_under_churn(group, cluster):
    source, target = group.create_topic(4), unique("copies")
    cluster.create_topic(target, 1, 1)
    group.produce(interval_ms=20)
    with copier(group, source, target) as first:
        for _ in range(3):
            since = first.count
            group.wait_for(lambda since=since: first.count > since, "the first to copy")
            with copier(group, source, target) as second:
                group.wait_for(lambda second=second: second.count > 10, "the second to copy")
        group.wait_for(lambda: len(group.committed()) == 4, "a commit on each partition")
    ends = group.committed()
    expected = sorted(f"{n} {offset}" for (_, n), end in ends.items() for offset in range(end))

    reading = {"stock": True, "subscribes": False, "isolation_level": "read_committed"}
    with App(group, group_id=None, **reading) as reader:
        partition, copies = TopicPartition(target, 0), []
        reader.consumer.assign([partition])
        while len(copies) < len(expected) or (
            reader.consumer.position(partition)
            < reader.consumer.end_offsets([partition])[partition]
        ):
            copies += [record.value.decode() for record in reader.poll().get(partition, ())]
    cluster.delete_topic(target)
    assert sorted(copies) == expected


def test_the_first_transaction_waits_for_a_join_that_began_under_its_records(group, proxy):
    group.create_topic(1)
    group.send(1)
    with App(group, via=proxy) as app:
        app.read(1)
        since = now_ms()
        proxy.delay(500, "JoinGroup")
        with running(App(group)):
            group.wait_for(lambda: proxy.requests("JoinGroup", since), "the join")
            metadata = app.consumer.group_metadata()
            joined = proxy.requests("JoinGroup")[-1].reply
            assert (metadata.generation_id, metadata.state) == (joined.generation_id, "<stable>")


def test_a_listener_that_polls_is_told_so(group):
    group.create_topic(1)
    with App(group) as app:
        app.hooks["assigned"] = lambda _: app.poll()
        with pytest.raises(KafkaError, match="must not poll"):
            app.poll_until(lambda: app.calls)
