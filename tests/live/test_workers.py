"""Ordered workers in every client. The core's simulation has their rules."""

import itertools

import kafka
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from harness.base import DEADLINE_S, unique, wait_for
from harness.checker import check
from harness.member import CLIENTS

# Each is followed by one of another language.
RELAY = (
    "aiokafka",
    "kafkajs",
    "kafka-python",
    "java",
    "confluent-kafka",
    "platformatic",
    "aiokafka",
)
STUCK = "0"


def busy(group, partitions):
    """Handlers are always running, and keys waiting for them."""
    group.create_topic(partitions)
    group.produce(interval_ms=100)
    group.defaults = {"workers": 64, "process_ms": 300}


def test_joins_stops_and_retirements_repeat_nothing(group):
    busy(group, 6)
    members = [group.start(client) for client in CLIENTS]
    group.settle()
    group.wait_flowing(records=5)
    group.join("aiokafka")
    for member, end in zip(members, itertools.cycle(("stop", "retire"))):
        getattr(member, end)()
        group.settle()
        group.wait_flowing()
    assert group.verify().repeated_records == 0


@pytest.mark.long
@pytest.mark.parametrize("client", CLIENTS)
def test_each_way_out_of_one_client(group, client):
    busy(group, 4)
    group.defaults["session_ms"] = 10_000
    stays = group.join(client)
    for end in ("stop", "retire", "kill"):
        goes = group.join(client)
        group.wait_flowing(records=10)
        assert check(group.journal.folder).repeated_records == 0
        getattr(goes, end)()
        group.settle()
    assert not stays.events("lost")
    group.verify()


def read_all(bootstrap, topic):
    """Each committed record's offset and key, and the log's end, by the stock client."""
    settings = {
        "group.id": unique("look"),
        "enable.partition.eof": True,
        "enable.auto.commit": False,
    }
    consumer, keys = Consumer({"bootstrap.servers": bootstrap, **settings}), {}
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    while not (message := consumer.poll(DEADLINE_S)).error():
        keys[message.offset()] = message.key().decode()
    consumer.close()
    return keys, message.offset()


def in_transactions(bootstrap, topic, _):
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": topic})
    producer.init_transactions(DEADLINE_S)
    before, _ = read_all(bootstrap, topic)
    for end in ("commit", "abort", "commit"):
        producer.begin_transaction()
        for number in range(10):
            producer.produce(topic, b"x", key=str(number % 4))
        producer.flush(DEADLINE_S)
        getattr(producer, f"{end}_transaction")(DEADLINE_S)
    wait_for(lambda: len(read_all(bootstrap, topic)[0]) == len(before) + 20, "the markers")


def compacted(bootstrap, topic, step):
    """Only the first step has the stuck key, which would otherwise be compacted away."""
    producer = Producer({"bootstrap.servers": bootstrap})
    names = (f"{step}-{number if number % 2 else 'again'}" for number in range(20))
    for key in [STUCK] * (step == 0) + [*names]:
        producer.produce(topic, b"x", key=key)

    def is_compacted():
        # The newest segment is never cleaned.
        producer.produce(topic, b"x", key=unique("roll"))
        producer.flush(DEADLINE_S)
        return [*read_all(bootstrap, topic)[0].values()].count(f"{step}-again") == 1

    wait_for(is_compacted, "the cleaner")


COMPACT = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}


@pytest.mark.parametrize(
    ("feed", "config"),
    [(in_transactions, {}), pytest.param(compacted, COMPACT, marks=pytest.mark.long)],
    ids=["transactional", "compacted"],
)
def test_behind_a_stuck_key_the_rest_go_on_and_each_successor_skips_them(
    group, feed, config, request
):
    topic, cluster = unique("topic"), group.cluster
    cluster.create_topic(topic, 1, 2, config)
    group.topics[topic] = 1
    # As one static member, no successor waits for a session.
    group.defaults = {"workers": 4, "instance_id": "pod", "isolation": "read_committed"}
    # confluent-kafka reads past the end of a commit's metadata.
    witness = kafka.KafkaConsumer(bootstrap_servers=cluster.bootstrap, group_id=group.id)
    request.addfinalizer(lambda: witness.close(autocommit=False))
    finished = set()
    for step, client in enumerate(RELAY):
        is_last = step == len(RELAY) - 1
        feed(cluster.bootstrap, topic, step)
        keys, end = read_all(cluster.bootstrap, topic)
        stuck = set() if is_last else {offset for offset, key in keys.items() if key == STUCK}
        due = keys.keys() - stuck - finished
        member = group.start(client, stuck_key=None if is_last else STUCK, commit_ms=200)
        group.wait_for(
            lambda it=member, due=due: len(it.events("record")) >= len(due), "its records"
        )
        finished |= due

        def is_committed(stuck=stuck, end=end, done=frozenset(finished)):
            offset, text, _ = witness.committed(kafka.TopicPartition(topic, 0), True) or (0, "", -1)
            return offset == min(stuck, default=end) and done <= {*range(offset), *beyond(text)}

        group.wait_for(is_committed, "the commit")
        member.kill()
        assert sorted(event["offset"] for event in member.events("record")) == sorted(due)
    group.journal.write("gaps", partition=[topic, 0], offsets=[*set(range(end)) - keys.keys()])
    assert check(group.journal.folder).violations == []


def beyond(metadata):
    """The offsets that a commit's metadata calls finished, read as docs/formats.md says."""
    digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
    numbers, number, scale = [], 0, 1
    for digit in map(digits.index, metadata.removeprefix("srk1:")):
        number, scale = number + digit % 32 * scale, scale * 32
        if digit < 32:
            numbers.append(number)
            number, scale = 0, 1
    rest = iter(numbers)
    at = next(rest, 0)
    for first in rest:
        start = at + (next(rest) if first % 2 else 1)
        at = start + first // 2
        yield from range(start, at)
