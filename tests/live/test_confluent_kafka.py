"""Programs that behave the same on confluent-kafka's consumer and on ours."""

import asyncio
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import confluent_kafka.aio
import pytest
from confluent_kafka import OFFSET_INVALID, KafkaError, KafkaException, Producer, TopicPartition
from confluent_programs import (
    OURS,
    Heard,
    both,
    code,
    config,
    first,
    numbers,
    offsets,
    poll_until,
    read,
)
from harness.base import unique, wait_for

pytestmark = both


def test_poll_consume_position_and_close(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(30)
    heard = Heard()
    with client.Consumer(config(group, enable_partition_eof=True)) as consumer:
        assert isinstance(consumer, confluent_kafka.Consumer)
        assert (consumer.memberid(), consumer.assignment()) == (None, [])
        consumer.subscribe([topic], **heard.callbacks())
        assert offsets(consumer.consume(10)) == list(range(10))
        assert consumer.poll().offset() == 10
        assert consumer.position([first(topic)])[0].offset == 11
        assert consumer.assignment() == [first(topic)]
        assert [seat.member_id for seat in group.describe().seats] == [consumer.memberid()]
        assert consumer.get_watermark_offsets(first(topic)) == (0, 30)
        *records, end = consumer.consume(100, 1)
        assert (offsets(records), end.error().code()) == (
            [*range(11, 30)],
            KafkaError._PARTITION_EOF,
        )
        assert (consumer.poll(0), consumer.consume(5, 0.05)) == (None, [])
    assert heard == [("assign", [0]), ("revoke", [0])]
    assert (group.committed(), list(group.describe().seats)) == ({(topic, 0): 30}, [])
    consumer.close()
    for call in (consumer.poll, consumer.consume, consumer.commit, consumer.assignment):
        with pytest.raises(RuntimeError, match="closed"):
            call()


def test_each_kind_of_commit(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    results = []

    def on_commit(error, partitions):
        stored = [it.offset for it in partitions if it.offset >= 0]
        results.append((error and error.code(), stored, threading.get_ident()))

    with client.Consumer(config(group, enable_auto_commit=False, on_commit=on_commit)) as consumer:
        consumer.subscribe([topic])
        messages = read(consumer, 10)
        assert [it.offset for it in consumer.commit(messages[2], asynchronous=False)] == [3]
        consumer.commit(offsets=[first(topic, 5, "mark")], asynchronous=False)
        [committed] = consumer.committed([first(topic)])
        assert (committed.offset, committed.metadata) == (5, "mark")
        assert consumer.commit() is None
        poll_until(lambda _: results, consumer)
        with pytest.raises(KafkaException) as raised:
            consumer.commit(asynchronous=False)
        assert code(raised) == KafkaError._NO_OFFSET
        consumer.commit(asynchronous=True)
        poll_until(lambda _: len(results) == 2, consumer)
        with pytest.raises(ValueError, match="mutually exclusive"):
            consumer.commit(messages[0], [first(topic, 1)])
        with pytest.raises(KafkaException) as raised:
            consumer.store_offsets(messages[0])
        assert code(raised) == KafkaError._INVALID_ARG
        group.send(1)
        read(consumer, 1)
    here = threading.get_ident()
    assert results == [(None, [10], here), (KafkaError._NO_OFFSET, [], here)]
    assert group.committed() == {(topic, 0): 10}


def test_stored_offsets_are_committed_without_a_poll_and_after_on_revoke(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    settings = config(group, enable_auto_offset_store=False, auto_commit_interval_ms=100)
    with client.Consumer(settings) as consumer:
        consumer.subscribe([topic], on_revoke=lambda it, _: it.store_offsets(messages[6]))
        messages = read(consumer, 10)
        consumer.store_offsets(messages[3])
        wait_for(lambda: group.committed() == {(topic, 0): 4}, "the stored offset")
        with pytest.raises(KafkaException):
            consumer.store_offsets(offsets=[TopicPartition(topic, 7, 1)])
    assert group.committed() == {(topic, 0): 7}


def test_on_assign_chooses_offsets_and_pause_and_seek_hold(group, client):
    topic = group.create_topic(2, replicas=1)
    group.send(10)
    second = TopicPartition(topic, 1)

    def on_assign(consumer, partitions):
        assert {it.offset for it in partitions} <= {OFFSET_INVALID}
        for it in partitions:
            it.offset = 6
        consumer.incremental_assign(partitions)
        consumer.pause([second])

    with client.Consumer(config(group)) as consumer:
        consumer.subscribe([topic], on_assign=on_assign)
        assert [(it.partition(), it.offset()) for it in read(consumer, 2)] == [(0, 6), (0, 7)]
        consumer.seek(first(topic, 1))
        assert offsets(read(consumer, 2)) == [1, 2]
        consumer.pause([first(topic)])
        consumer.resume([second])
        assert [(it.partition(), it.offset()) for it in read(consumer, 4)] == [
            (1, offset) for offset in range(6, 10)
        ]
        consumer.resume([first(topic)])
        assert offsets(read(consumer, 7)) == list(range(3, 10))


def test_a_pattern_finds_a_new_topic_and_unsubscribe_leaves(group, client):
    prefix = unique("pattern")
    group.create_topic(1, replicas=1, name=f"{prefix}-1")
    group.create_topic(1, replicas=1, name=f"{prefix}-x")
    with client.Consumer(config(group, topic_metadata_refresh_interval_ms=500)) as consumer:
        consumer.subscribe([f"^{prefix}-[0-9]$"])
        poll_until(lambda _: consumer.assignment(), consumer)
        group.create_topic(1, replicas=1, name=f"{prefix}-2")
        group.send(1)
        assert sorted(it.topic() for it in read(consumer, 2)) == [f"{prefix}-1", f"{prefix}-2"]
        consumer.unsubscribe()
        poll_until(lambda _: not consumer.assignment() and not group.describe().seats, consumer)
        consumer.subscribe([f"{prefix}-x"])
        assert read(consumer, 1)[0].topic() == f"{prefix}-x"
    assert list(group.committed().values()) == [1, 1, 1]


def test_partitions_assigned_by_hand_resume_at_their_commits(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    for expected in ([0, 1, 2], [3, 4, 5]):
        with client.Consumer(config(group)) as consumer:
            consumer.assign([first(topic)])
            assert offsets(read(consumer, 3)) == expected
    with client.Consumer(config(group, auto_commit_interval_ms=100)) as consumer:
        consumer.assign([first(topic, 8)])
        assert offsets(read(consumer, 2)) == [8, 9]
        poll_until(lambda _: group.committed() == {(topic, 0): 10}, consumer)


def test_an_overrun_poll_interval_loses_the_partitions(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(1)
    heard = Heard()
    times = {"max_poll_interval_ms": 3000, "heartbeat_interval_ms": 300}
    if client is not OURS:
        # librdkafka refuses a longer one.
        times["session_timeout_ms"] = 3000
    with client.Consumer(config(group, enable_auto_commit=False, **times)) as consumer:
        consumer.subscribe([topic], **heard.callbacks())
        read(consumer, 1)
        wait_for(lambda: not group.describe().seats, "the member to leave")
        error, record = read(consumer, 2)
        assert (error.error().code(), record.offset()) == (KafkaError._MAX_POLL_EXCEEDED, 0)
        assert heard[:3] == [("assign", [0]), ("lost", [0]), ("assign", [0])]


def test_a_static_member_keeps_its_place_and_is_fenced_by_its_twin(group, client):
    topic = group.create_topic(1, replicas=1)
    settings = config(group, group_instance_id="pod")
    with client.Consumer(settings) as old, client.Consumer(settings) as new:
        old.subscribe([topic])
        poll_until(lambda _: old.assignment(), old)
        new.subscribe([topic])
        poll_until(lambda _: new.assignment(), new)
        assert "fenced" in read(old, 1)[0].error().str()
    assert [seat.instance_id for seat in group.describe().seats] == ["pod"]


def test_the_statistics_have_the_lag(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    lags = []

    def stats_cb(text):
        entry = json.loads(text)["topics"].get(topic, {}).get("partitions", {}).get("0", {})
        lags.append((entry.get("committed_offset"), entry.get("consumer_lag")))

    settings = config(
        group, enable_auto_commit=False, stats_cb=stats_cb, statistics_interval_ms=100
    )
    with client.Consumer(settings) as consumer:
        consumer.subscribe([topic])
        consumer.commit(read(consumer, 10)[3], asynchronous=False)
        poll_until(lambda _: (4, 6) in lags, consumer)


def test_a_callbacks_exception_reaches_the_poll(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(3)
    failures = [ZeroDivisionError()]

    def on_assign(*_):
        if failures:
            raise failures.pop()

    with client.Consumer(config(group)) as consumer:
        consumer.subscribe([topic], on_assign=on_assign)
        with pytest.raises(ZeroDivisionError):
            read(consumer, 1)
        assert offsets(read(consumer, 3)) == [0, 1, 2]


def test_transactions_under_churn_copy_each_record_once(group, client):
    source = group.create_topic(6, replicas=1)
    group.produce(interval_ms=20)
    sink = unique("sink")
    group.cluster.create_topic(sink, 1, 1)
    settings = config(group, enable_auto_commit=False, heartbeat_interval_ms=200)

    def copy(stop, copied):
        producer = Producer(
            {"bootstrap.servers": group.cluster.bootstrap, "transactional.id": unique("t")}
        )
        producer.init_transactions()
        with client.Consumer(settings) as consumer:
            consumer.subscribe([source])
            while not stop.is_set():
                if not (batch := consumer.consume(50, 0.05)):
                    continue
                producer.begin_transaction()
                for it in batch:
                    producer.produce(sink, f"{it.partition()} {it.offset()}")
                ends = {it.partition(): it.offset() + 1 for it in batch}
                try:
                    named = [TopicPartition(source, *it) for it in ends.items()]
                    producer.send_offsets_to_transaction(named, consumer.consumer_group_metadata())
                    producer.commit_transaction()
                    copied.set()
                except KafkaException:
                    producer.abort_transaction()
                    for it in reversed(batch):
                        if it.partition() in numbers(consumer.assignment()):
                            consumer.seek(TopicPartition(source, it.partition(), it.offset()))

    stops = [threading.Event() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        try:
            runs = []
            for number, stop in enumerate(stops):
                copied = threading.Event()
                runs.append(pool.submit(copy, stop, copied))
                wait_for(lambda c=copied: c.is_set() or runs[-1].done(), "a transaction")
                if number >= 2:
                    stops[number - 2].set()
            wait_for(lambda: len(group.committed()) == 6, "a commit of each partition")
        finally:
            for stop in stops:
                stop.set()
    assert [run.result() for run in runs] == [None] * 4

    # The last transaction's markers may still be on their way. This reader waits for them.
    with confluent_kafka.Consumer(config(group)) as successor:
        ends = successor.committed([TopicPartition(source, number) for number in range(6)], 60)
    expected = [f"{end.partition} {at}".encode() for end in ends for at in range(end.offset)]

    def is_whole(seen):
        return sum(not it.error() for it in seen) >= len(expected)

    with confluent_kafka.Consumer(
        config(group, group_id=unique("audit"), enable_partition_eof=True)
    ) as audit:
        audit.assign([first(sink, 0)])
        seen = poll_until(lambda seen: seen and seen[-1].error() and is_whole(seen), audit)
    copies = [it for it in seen if not it.error()]
    group.cluster.delete_topic(sink)
    assert Counter(it.value() for it in copies) == Counter(expected)


def test_the_deserializing_consumer(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(3)
    settings = {**config(group), "value.deserializer": lambda _, context: context.topic}
    with client.DeserializingConsumer(settings) as consumer:
        consumer.subscribe([topic])
        assert [it.value() for it in read(consumer, 3)] == [topic] * 3
        assert hasattr(consumer, "retire") == (client is OURS)
    assert group.committed() == {(topic, 0): 3}


def test_the_asyncio_consumer_and_its_callbacks(group, client):
    topic = group.create_topic(1, replicas=1)
    group.send(10)
    kind = OURS.AIOConsumer if client is OURS else confluent_kafka.aio.AIOConsumer

    async def on_assign(consumer, partitions):
        await consumer.incremental_assign([first(topic, 4) for _ in partitions])

    async def on_revoke(consumer, _):
        await consumer.commit(asynchronous=False)

    async def main():
        consumer = kind(config(group, enable_auto_commit=False))
        await consumer.subscribe([topic], on_assign=on_assign, on_revoke=on_revoke)
        seen = [await consumer.poll(30), *await consumer.consume(2, 30)]
        await consumer.close()
        return offsets(seen)

    assert asyncio.run(main()) == [4, 5, 6]
    assert group.committed() == {(topic, 0): 7}
