"""What a kafka-python program relies on while it reads: positions, listeners and commits."""

import itertools

import pytest
from harness.base import unique
from kafka import AsyncConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import (
    CommitFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetMetadataTooLargeError,
)
from kafka_python_programs import NO_TICK, App, running

from stickyrack import InvalidInputError
from stickyrack.kafka_python import attach


def test_the_iterator_hands_over_in_the_middle_of_its_buffer(group):
    group.create_topic(2)
    group.send(200)
    with App(group, **NO_TICK) as app:
        first = next(app.consumer)
        read = [(first.partition, first.offset)]
        with running(App(group)) as peer:
            while not peer.held:
                group.describe()
                record = next(app.consumer)
                read.append((record.partition, record.offset))
                assert len(read) < 400, "the handover waited for the buffer's end"
                if len(read) == 2:
                    group.wait_for(lambda: len(group.describe().seats) == 2, "the peer")
                    group.wait_for(lambda: group.describe().stable, "round one")
                elif app.calls[1:]:
                    group.wait_for(lambda: peer.held, "round two")
            app.consumer.config["consumer_timeout_ms"] = 100
            while len(read) + peer.count < 400:
                read += [(record.partition, record.offset) for record in app.consumer]
    read += [(it.partition, offset) for it, offsets in peer.offsets.items() for offset in offsets]
    assert sorted(read) == list(itertools.product(range(2), range(200)))


def test_a_seek_or_a_pause_inside_the_iterator_skips_nothing(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(6)
    with App(group) as app:
        consumer = app.consumer
        assert [next(consumer).offset for _ in range(3)] == [0, 1, 2]
        assert consumer.position(partition) == 3
        consumer.seek(partition, 1)
        assert next(consumer).offset == 1
        consumer.pause(partition)
        consumer.config["consumer_timeout_ms"] = 200
        assert list(consumer) == []
        consumer.resume(partition)
        consumer.config["consumer_timeout_ms"] = float("inf")
        assert [next(consumer).offset for _ in range(4)] == [2, 3, 4, 5]
        assert consumer.highwater(partition) == 6


def test_a_batch_in_hand_is_neither_committed_nor_given_away(group):
    group.create_topic(2)
    group.send(4)
    with App(group, auto_commit_interval_ms=20) as app:
        app.read(1)
        with running(App(group)) as peer:
            group.wait_for(lambda: len(group.describe().seats) == 2, "the peer")
            # The application has not polled, so the join went on without it.
            group.wait_for(lambda: group.describe().stable and group.committed(), "round one")
            assert (set(group.committed().values()), peer.held) == ({0}, set())
            app.poll_until(lambda: app.count + peer.count >= 8 and peer.held)
        assert app.count + peer.count == 8


def test_the_assigned_listener_may_ask_seek_and_commit(group):
    topic = group.create_topic(3)
    group.send(5)
    sought, committed, left = (TopicPartition(topic, number) for number in range(3))
    seen = []
    with App(group) as app:

        def prepare(_):
            seen.extend([app.consumer.committed(sought), app.consumer.end_offsets([left])[left]])
            app.consumer.seek(sought, 4)
            app.consumer.commit({committed: OffsetAndMetadata(3, "note", -1)})
            seen.append(app.consumer.committed(committed, metadata=True).metadata)

        app.hooks["assigned"] = prepare
        app.read(8)
        assert seen == [None, 5, "note"]
        assert app.offsets == {sought: [4], committed: [3, 4], left: [0, 1, 2, 3, 4]}


def test_with_no_reset_policy_a_poll_raises_until_the_application_seeks(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(2)
    with App(group, auto_offset_reset="none") as app:
        with pytest.raises(NoOffsetForPartitionError):
            app.read(1)
        app.consumer.seek_to_beginning()
        assert app.consumer.position(partition) == 0
        app.read(2)


def test_a_partition_that_began_at_its_end_is_handed_over_at_that_offset(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(3)
    with App(group, auto_offset_reset="latest", **NO_TICK) as app:
        app.poll_until(lambda: app.held)
        assert app.consumer.position(partition) == 3
    assert group.committed() == {partition: 3}


def test_a_seek_does_not_outlive_the_spell_in_which_it_was_made(group):
    group.create_topic(2)
    group.send(5)
    with App(group, enable_auto_commit=False) as app:
        app.read(10)
        app.consumer.commit()

        def meddle(revoked):
            app.consumer.seek(*revoked, 1)
            app.consumer.pause(*revoked)

        app.hooks["revoked"] = meddle
        with running(App(group)) as peer:
            app.poll_until(lambda: peer.held)
        app.hooks.clear()
        group.send(1)
        app.read(2)
        assert list(app.offsets.values()) == [list(range(6))] * 2


def test_nothing_is_read_past_a_failed_assigned_listener(group):
    group.create_topic(1)
    group.send(1)
    with App(group) as app:
        app.hooks["assigned"] = lambda _: 1 / 0
        for _ in range(2):
            with pytest.raises(KafkaError, match="listener failed") as raised:
                app.read(1)
            assert isinstance(raised.value.__cause__, ZeroDivisionError)
        app.hooks.clear()
        app.read(1)
        assert [name for name, _ in app.calls] == ["assigned"] * 3


def test_a_revoke_listeners_error_comes_out_of_poll_and_the_handover_goes_on(group):
    group.create_topic(2)
    with App(group) as app:
        app.poll_until(lambda: app.held)
        app.hooks["revoked"] = lambda _: 1 / 0
        with running(App(group)) as peer:
            with pytest.raises(KafkaError, match="listener failed"):
                app.poll_until(lambda: peer.held)
            app.hooks.clear()
            group.wait_for(lambda: peer.held, "round two, with no further poll")
            assert app.held.isdisjoint(peer.held)


def test_an_async_listener_can_commit_the_revoked_partitions(group):
    topic = group.create_topic(2)
    group.send(3)
    with App(group, subscribes=False, enable_auto_commit=False) as app:

        class Listener(AsyncConsumerRebalanceListener):
            async def on_partitions_assigned(self, assigned):
                pass

            async def on_partitions_revoked(self, revoked):
                await app.consumer.commit_async()

        app.consumer.subscribe([topic], listener=Listener())
        app.read(6)
        with running(App(group)) as peer:
            app.poll_until(lambda: peer.held)
            group.send(1)
            app.poll_until(lambda: peer.count)
        assert list(peer.offsets.values()) == [[3]]


def test_a_burst_of_commits_is_merged_and_called_back_in_order(group, proxy):
    partition = TopicPartition(group.create_topic(1), 0)
    proxy.delay(50, "OffsetCommit")
    with App(group, via=proxy, enable_auto_commit=False) as app:
        app.poll_until(lambda: app.held)
        results = []

        def note(offsets, result):
            results.append((offsets[partition].offset, result))

        for offset in range(300):
            app.consumer.commit_async({partition: OffsetAndMetadata(offset, "", -1)}, note)
        app.poll_until(lambda: len(results) == 300)
        assert results == [(offset, None) for offset in range(300)]
        assert app.consumer.committed(partition) == 299
        assert len(proxy.requests("OffsetCommit")) < 150


def test_a_refused_commit_raises_the_clients_own_error(group):
    partition = TopicPartition(group.create_topic(1), 0)
    with App(group) as app:
        with pytest.raises(CommitFailedError):
            app.consumer.commit({partition: OffsetAndMetadata(1, "", -1)})
        app.poll_until(lambda: app.held)
        with pytest.raises(OffsetMetadataTooLargeError):
            app.consumer.commit({partition: OffsetAndMetadata(1, "x" * 5000, -1)})
        with pytest.raises(TypeError, match="OffsetAndMetadata"):
            app.consumer.commit({partition: 1})
        with pytest.raises(TypeError, match="must be an int, not 'one'"):
            app.consumer.commit({partition: OffsetAndMetadata("one", "", -1)})
        with pytest.raises(InvalidInputError):
            app.consumer.commit({partition: OffsetAndMetadata(2**70, "", -1)})
        app.consumer.commit({partition: OffsetAndMetadata(0)})


def test_auto_commits_reach_the_default_callback_and_the_metrics_move(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(2)
    results = []
    callback = {"default_offset_commit_callback": lambda *result: results.append(result)}
    with App(group, auto_commit_interval_ms=50, **callback) as app:
        app.poll_until(lambda: results and results[-1][0][partition].offset == 2)
        assert (results[-1][1], group.committed()) == (None, {partition: 2})
        metrics = app.consumer.metrics()["consumer-coordinator-metrics"]
    for name in ("commit-latency-max", "heartbeat-response-time-max", "join-time-max"):
        assert metrics[name] > 0
    assert metrics["sync-time-max"] > 0
    assert metrics["assigned-partitions"] == 1


def test_a_record_that_cannot_be_deserialized_is_not_passed_over(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(3)
    turns = itertools.count()
    with pytest.warns(DeprecationWarning):
        app = App(group, value_deserializer=lambda _: 1 / (next(turns) - 1))
    with app:
        with pytest.raises(ZeroDivisionError):
            app.poll_until(lambda: app.count == 3)
        app.poll_until(lambda: app.count == 3)
        assert app.offsets == {partition: [0, 1, 2]}


def test_a_pattern_that_matches_nothing_yet_reads_the_topic_when_it_comes(group):
    prefix = unique("pattern")
    with App(group, subscribes=False, metadata_max_age_ms=300) as app:
        app.consumer.subscribe(pattern=f"{prefix}-.*", listener=app)
        app.poll(300)
        topic = group.create_topic(1, name=f"{prefix}-a")
        group.send(1)
        app.read(1)
        app.consumer.subscribe(pattern=f"{prefix}-.", listener=app)
        group.send(1)
        app.read(1)
        app.poll_until(app.consumer.subscription)
        assert (app.calls, app.consumer.subscription()) == ([("assigned", {(topic, 0)})], {topic})


def test_partitions_that_are_assigned_by_hand_are_the_clients_alone(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(3)
    with App(group, subscribes=False, **NO_TICK) as app:
        app.consumer.assign([partition])
        assert [next(app.consumer).offset for _ in range(2)] == [0, 1]
        assert not group.describe().seats
    assert group.committed() == {partition: 2}


def test_a_migrating_member_stays_cooperative_under_the_clients_cooperative_assignor(group):
    group.create_topic(4)
    stock = {"partition_assignment_strategy": [CooperativeStickyAssignor]}
    with App(group, options={"strategy": "cooperative-range", "migrating": True}, **stock) as app:
        app.poll_until(lambda: app.held)
        everything = app.held
        peer = group.start("confluent-kafka", stock=True, strategy="cooperative-sticky")
        app.poll_until(lambda: len(peer.held) == 2)
        assert group.describe().protocol == "cooperative-sticky"
        assert app.calls == [("assigned", everything), ("revoked", peer.held)]


def test_it_reads_with_the_requests_of_an_older_broker(group):
    partition = TopicPartition(group.create_topic(1), 0)
    group.send(2)
    with App(group, api_version=(2, 1), metrics_enabled=False) as app:
        app.read(2)
    assert (group.committed(), group.describe().seats) == ({partition: 2}, [])


def test_a_release_with_a_broken_event_loop_and_a_closed_consumer_are_refused(group, monkeypatch):
    with KafkaConsumer(bootstrap_servers=group.cluster.bootstrap, group_id=group.id) as consumer:
        monkeypatch.setattr("kafka.__version__", "3.0.2")
        with pytest.raises(InvalidInputError, match=r"from 3\.0\.4 on, and this is 3\.0\.2"):
            attach(consumer)
        monkeypatch.undo()
    with pytest.raises(InvalidInputError, match="closed"):
        attach(consumer)
