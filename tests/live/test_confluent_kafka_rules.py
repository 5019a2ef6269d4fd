"""The member's rules, where confluent-kafka on its own does otherwise."""

import asyncio
import ctypes
import gc
import signal
import threading

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_programs import (
    OURS,
    STOCK,
    Heard,
    both,
    code,
    config,
    first,
    offsets,
    poll_until,
    read,
)
from harness.base import wait_for

import stickyrack
from stickyrack import _roster
from stickyrack.confluent_kafka import AIOConsumer, Consumer


@both
@pytest.mark.parametrize("batch", [1, 5])
def test_a_record_that_fails_is_not_committed(group, client, batch):
    topic = group.create_topic(1, replicas=1)
    group.send(20)
    with pytest.raises(ZeroDivisionError), client.Consumer(config(group)) as consumer:
        consumer.subscribe([topic])
        while True:
            for message in consumer.consume(batch) if batch > 1 else [consumer.poll()]:
                1 / (12 - message.offset())
    assert group.committed() == {
        (topic, 0): {OURS: {1: 12, 5: 10}, STOCK: {1: 13, 5: 15}}[client][batch]
    }


def test_the_timer_commits_no_record_in_hand(group):
    topic = group.create_topic(1, replicas=1)
    group.send(5)
    results = []
    settings = config(group, auto_commit_interval_ms=50, on_commit=lambda _, it: results.extend(it))
    with Consumer(settings) as consumer:
        consumer.subscribe([topic])
        read(consumer, 5)
        poll_until(lambda _: results and results[-1].offset == 5, consumer)
        group.send(1)
        read(consumer, 1)
        threading.Event().wait(0.5)
        assert group.committed() == {(topic, 0): 5}
        consumer.seek(first(topic, 2))
    assert group.committed() == {(topic, 0): 2}


def test_a_task_that_fails_commits_no_record_in_hand(group):
    topic = group.create_topic(1, replicas=1)
    group.send(5)

    async def main():
        async with AIOConsumer(config(group)) as consumer:
            await consumer.subscribe([topic])
            while True:
                1 / (3 - (await consumer.poll()).offset())

    with pytest.raises(ZeroDivisionError):
        asyncio.run(main())
    assert group.committed() == {(topic, 0): 3}


def test_a_cancelled_poll_loses_no_record(group):
    topic = group.create_topic(1, replicas=1)
    group.send(200)

    async def cancel_a_poll(consumer, after_s):
        task = asyncio.create_task(consumer.poll())
        await asyncio.sleep(0)
        # The loop stands still, so the task cannot have had its record.
        threading.Event().wait(after_s)
        assert task.cancel()
        await asyncio.wait([task])

    async def main():
        async with AIOConsumer(config(group)) as consumer:
            await consumer.subscribe([topic])
            for offset in range(100):
                assert (await consumer.poll()).offset() == offset
                await cancel_a_poll(consumer, offset % 2 / 200)

    asyncio.run(main())
    assert group.committed() == {(topic, 0): 100}


def test_a_close_with_no_broker_ends_and_error_cb_may_raise(group):
    topic = group.create_topic(1, replicas=1)
    proxy, failures = group.proxy(), [ZeroDivisionError()]

    def error_cb(_):
        if failures:
            raise failures.pop()

    group.send(2)
    with Consumer(config(group, bootstrap_servers=proxy.bootstrap, error_cb=error_cb)) as consumer:
        consumer.subscribe([topic])
        read(consumer, 2)
        proxy.cut()
        with pytest.raises(ZeroDivisionError):
            read(consumer, 1)
    assert group.committed() == {}


@pytest.fixture
def alarm():
    def set_alarm(handler, *times):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *times)

    yield set_alarm
    set_alarm(signal.SIG_IGN, 0)


@pytest.mark.parametrize("batch", [1, 50])
def test_a_signal_that_interrupts_a_poll_loses_no_record(group, alarm, batch):
    topic = group.create_topic(2, replicas=1)
    group.send(20_000)
    seen, interruptions, armed = set(), [], []

    def interrupt(_, frame):
        # One in the program's own lines would be the program's loss.
        is_ours = frame.f_globals["__name__"].startswith("stickyrack")
        if armed and is_ours and len(interruptions) < 10:
            interruptions.append(armed.pop())
            raise KeyboardInterrupt

    with Consumer(config(group, fetch_wait_max_ms=20)) as consumer:
        consumer.subscribe([topic])
        alarm(interrupt, 0.003, 0.003)
        while not {(0, 19_999), (1, 19_999)} <= seen:
            try:
                messages = consumer.consume(batch, 0.1) if batch > 1 else [consumer.poll(0.1)]
            except KeyboardInterrupt:
                continue
            seen.update((it.partition(), it.offset()) for it in messages if it is not None)
            armed[:] = [len(seen)] if any(it is not None for it in messages) else []
        armed.clear()
    assert interruptions and len(seen) == 40_000


@pytest.mark.parametrize("closer", ["signal", "thread", "callback"])
def test_a_close_from_anywhere_ends_a_poll_that_waits(group, alarm, closer):
    topic = group.create_topic(1, replicas=1)
    group.send(3)
    on_commit = (lambda *_: consumer.close()) if closer == "callback" else lambda *_: None
    consumer = Consumer(config(group, on_commit=on_commit))
    consumer.subscribe([topic])
    read(consumer, 3)
    if closer == "signal":
        alarm(lambda *_: consumer.close(), 1)
    elif closer == "thread":
        threading.Timer(1, consumer.close).start()
    else:
        consumer.commit()
    assert consumer.poll() is None
    wait_for(lambda: not group.describe().seats, "the member to leave")
    assert group.committed() == {(topic, 0): 3}


def test_a_new_partition_does_not_wait_for_the_fetch_in_flight(group):
    quiet = group.create_topic(1, replicas=[[1]])
    group.send(1)
    proxy = group.proxy()
    settings = config(group, bootstrap_servers=proxy.bootstrap, fetch_wait_max_ms=20_000)
    with Consumer(settings) as consumer:
        consumer.subscribe([quiet])
        read(consumer, 1)
        wait_for(lambda: not proxy.requests("Fetch")[-1].answered, "a long poll")
        in_flight = len(proxy.requests("Fetch")) - 1
        busy = group.create_topic(1, replicas=[[1]])
        del group.topics[quiet]
        group.send(10)
        group.topics[quiet] = 1
        consumer.subscribe([quiet, busy])
        assert offsets(read(consumer, 6)) == list(range(6))
        assert not proxy.requests("Fetch")[in_flight].answered
        assert consumer.position([first(busy)])[0].offset == 6

        # This ends the long poll, so both clients have the same records now.
        group.send(5)
        rest = read(consumer, 14)
        assert offsets(it for it in rest if it.topic() == busy) == list(range(6, 15))
        assert consumer.poll(0.5) is None
    assert group.committed() == {(quiet, 0): 6, (busy, 0): 15}


def test_a_batch_that_is_being_gathered_drops_a_revoked_partition(group):
    topic = group.create_topic(2, replicas=1)
    group.send(5)
    with Consumer(config(group)) as giver, Consumer(config(group)) as taker:
        giver.subscribe([topic])
        batch = []
        gathering = threading.Thread(target=lambda: batch.extend(giver.consume(11, 60)))
        gathering.start()
        wait_for(lambda: [it.offset for it in giver.position(giver.assignment())] == [0, 0], "ten")
        taker.subscribe([topic])
        taken = read(taker, 5)
        group.send(6)
        gathering.join()
    assert (offsets(taken), offsets(batch)) == (list(range(5)), list(range(11)))
    assert {it.partition() for it in batch} == {1 - taken[0].partition()}


def test_the_end_that_a_reset_found_is_handed_over(group):
    topic = group.create_topic(1, replicas=1)
    group.send(4)
    with Consumer(config(group, auto_offset_reset="latest")) as consumer:
        consumer.subscribe([topic])
        poll_until(lambda _: consumer.assignment(), consumer)
    assert group.committed() == {(topic, 0): 4}


def test_heartbeats_need_no_gil(group):
    def keeps_its_place():
        """A busy machine may overrun the session too, but not every time."""
        before = len(heard)
        ctypes.PyDLL(None).sleep(5)
        group.send(1)
        read(consumer, 1)
        return len(heard) == before

    topic = group.create_topic(1, replicas=1)
    heard = Heard()
    with Consumer(config(group, session_timeout_ms=3000)) as consumer:
        consumer.subscribe([topic], **heard.callbacks())
        poll_until(lambda _: heard, consumer)
        wait_for(keeps_its_place, "a session that outlives the GIL's being held")


def test_a_transaction_with_a_lost_partition_names_the_old_generation(group):
    topic = group.create_topic(1, replicas=1)
    group.send(1)
    with Consumer(config(group, max_poll_interval_ms=3000)) as consumer:
        consumer.subscribe([topic])
        read(consumer, 1)
        before = consumer.consumer_group_metadata()
        assert consumer.memberid().encode() in before
        wait_for(lambda: not group.describe().seats, "the member to leave")
        assert consumer.consumer_group_metadata() == before
        with pytest.raises(KafkaException) as raised:
            consumer.commit(asynchronous=False)
        assert code(raised) == KafkaError.ILLEGAL_GENERATION
    assert group.committed().get((topic, 0), 0) == 0


def test_retiring_ends_a_poll_and_the_metrics(group):
    topic = group.create_topic(2, replicas=1)

    def series():
        return {
            name: value for name, labels, value in _roster.samples() if labels["group"] == group.id
        }

    with Consumer(config(group)) as consumer:
        consumer.subscribe([topic])
        poll_until(lambda _: consumer.assignment(), consumer)
        assert 2 in series().values() and consumer.stats()
        with pytest.raises(KafkaException, match="only in a rebalance callback"):
            consumer.assign([first(topic)])
        ending = consumer.retire()
        assert consumer.poll() is None
        ending.result(10)
        assert (consumer.assignment(), list(group.describe().seats), series()) == ([], [], {})


def test_a_consumer_that_is_dropped_leaves_no_thread(group):
    topic = group.create_topic(1, replicas=1)
    before = set(threading.enumerate())
    gc.disable()
    try:
        consumer = Consumer(config(group))
        consumer.subscribe([topic])
        while not consumer.assignment():
            consumer.poll(0.05)
        del consumer
        wait_for(lambda: set(threading.enumerate()) <= before, "its threads to end")
    finally:
        gc.enable()


def test_a_topic_is_made_if_the_setting_asks_for_it(group):
    proxy = group.proxy()
    settings = config(group, bootstrap_servers=proxy.bootstrap, allow_auto_create_topics=True)

    def creating():
        asked = (it.request for it in proxy.requests("Metadata"))
        return [it for it in asked if it.allow_auto_topic_creation and "absent" in str(it.topics)]

    with Consumer(settings) as consumer:
        consumer.subscribe(["absent"])
        poll_until(lambda _: creating(), consumer)


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"security.protocol": "SASL_SSL", "sasl.mechanism": "GSSAPI"}, "GSSAPI"),
        ({"security.protocol": "SSL", "ssl.crl.location": "list.crl"}, "ssl.crl.location"),
        ({"group.protocol": "consumer"}, "group.protocol"),
        ({"stickyrack.colour": "red"}, "colour"),
        ({"stickyrack.migrating": "maybe"}, "stickyrack.migrating"),
        ({"session.timeout.ms": "soon"}, "session.timeout.ms"),
        ({"heartbeat.interval.ms": 50_000}, "heartbeat interval"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(group, more, named):
    with pytest.raises(stickyrack.InvalidOptionError, match=named):
        Consumer({**config(group), **more})
