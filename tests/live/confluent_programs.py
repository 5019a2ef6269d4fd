"""What the tests of confluent-kafka share. Each program runs on the stock class and on ours."""

import time

import confluent_kafka
import pytest
from confluent_kafka import TopicPartition
from harness.base import DEADLINE_S

import stickyrack.confluent_kafka

STOCK, OURS = confluent_kafka, stickyrack.confluent_kafka
both = pytest.mark.parametrize("client", [STOCK, OURS], ids=["stock", "ours"])


def config(group, **more):
    """Underscores stand for dots, but in the names of callbacks. A group may have a `login`."""
    callbacks = {key: more.pop(key) for key in list(more) if key.endswith(("_cb", "on_commit"))}
    return {
        "bootstrap.servers": group.cluster.bootstrap,
        "group.id": group.id,
        "auto.offset.reset": "earliest",
        "partition.assignment.strategy": "cooperative-sticky",
        **getattr(group, "login", {}),
        **{key.replace("_", "."): value for key, value in more.items()},
        **callbacks,
    }


def poll_until(condition, *consumers):
    """Returns the messages that came meanwhile."""
    messages, deadline = [], time.monotonic() + DEADLINE_S
    while not condition(messages):
        assert time.monotonic() < deadline, f"it never came about, after {len(messages)} messages"
        messages += [it for each in consumers if (it := each.poll(0.02)) is not None]
    return messages


def read(consumer, count):
    return poll_until(lambda messages: len(messages) == count, consumer)


def offsets(messages):
    return [it.offset() for it in messages]


def numbers(partitions):
    return sorted(it.partition for it in partitions)


def first(topic, offset=confluent_kafka.OFFSET_INVALID, *more):
    return TopicPartition(topic, 0, offset, *more)


def code(raised):
    return raised.value.args[0].code()


class Heard(list):
    """The rebalance callbacks' calls that name a partition."""

    def callbacks(self):
        def note(name):
            return lambda _, them: them and self.append((name, numbers(them)))

        return {f"on_{name}": note(name) for name in ("assign", "revoke", "lost")}
