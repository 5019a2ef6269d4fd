"""What is particular to the Python clients' workers and measuring. test_workers.py has the rest."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import aiokafka
import confluent_kafka
import kafka
import pytest
from aiokafka_scene import scenario, until
from confluent_programs import config
from harness.base import DEADLINE_S, ROOT, wait_for
from python_workers import Aiokafka, Confluent, KafkaPython, produce

import stickyrack.aiokafka
import stickyrack.confluent_kafka
import stickyrack.kafka_python
from stickyrack import InvalidInputError, InvalidOptionError, _roster

every_client = pytest.mark.parametrize("kind", [Aiokafka, KafkaPython, Confluent])
on_threads = pytest.mark.parametrize("kind", [KafkaPython, Confluent])


def metric(group, name):
    samples = _roster.samples()
    wanted = (f"stickyrack_{name}", group.id)
    return sum(value for it, labels, value in samples if (it, labels["group"]) == wanted)


def keyed(group, count, partitions=1, value=b"1"):
    topic = group.create_topic(partitions, replicas=1)
    for number in range(partitions):
        produce(group, topic, [(b"%d" % it, value) for it in range(count)], number)
    return topic


@every_client
def test_a_record_that_fails_or_cannot_be_read_is_retried_and_then_given_up(group, kind):
    topic = group.create_topic(1, replicas=1)
    produce(group, topic, [(b"1", b"10"), (b"1", b"bad"), (b"1", b"12"), (b"1", b"13")])
    tries, failed = Counter(), []

    def handle(record):
        tries[record.value[0]] += 1
        if record.value == [12] or (record.value == [10] and tries[10] == 1):
            raise LookupError(record.value)

    # Lists have no hash, so the order of a key cannot rest on what it is turned into.
    with kind(group, deserializer=lambda data: [int(data)]) as app:
        app.start(handle, lambda record, error: failed.append((record, error)), retries=2)
        wait_for(lambda: len(app.done) == 2, "the good records")
        assert (app.offsets(), tries) == ([0, 3], {10: 2, 12: 3, 13: 1})
        assert [(it.key, it.value) for it, _ in failed] == [(b"1", b"bad"), ([1], [12])]
        assert isinstance(failed[1][1], LookupError)
        assert metric(group, "workers_failures_total") == 7
        app.member.retire()
        app.join()
    assert group.committed() == {(topic, 0): 4}


@every_client
@pytest.mark.parametrize("on_failure", [None, lambda _, error: 1 / 0], ids=["none", "failing"])
def test_a_failure_that_nobody_takes_stops_the_workers_before_its_record(group, kind, on_failure):
    topic = keyed(group, 5)
    with kind(group) as app:
        app.start(lambda it: 1 / (it.offset - 2), on_failure, retries=0, order="partition")
        with pytest.raises(ZeroDivisionError):
            app.join()
        assert (group.committed(), app.offsets()) == ({(topic, 0): 2}, [0, 1])
        assert app.calls == [("assigned", [0]), ("revoked", [0])]


@every_client
def test_a_handover_waits_for_a_handler_that_outlasts_the_poll_interval(group, kind):
    topic = keyed(group, 6, partitions=2)
    release = threading.Event()
    settings = {"max_poll_interval_ms": 5000, "enable_auto_commit": False}
    with kind(group, **settings) as first:
        first.on_revoked = first.commit
        first.start(lambda it: it.offset == 1 and release.wait(DEADLINE_S))
        wait_for(lambda: len(first.done) == 10, "the other keys")
        wait_for(lambda: group.committed() == {(topic, 0): 1, (topic, 1): 1}, "a commit")
        with Confluent(group).start() as second:
            wait_for(lambda: len(group.describe().seats) == 2 and group.describe().stable, "a join")
            age_s = metric(group, "workers_oldest_seconds")
            wait_for(lambda: metric(group, "workers_oldest_seconds") > age_s + 6, "the interval")
            assert (second.calls, metric(group, "workers_running")) == ([], 2)
            first.stop()
            release.set()
            first.join()
            group.send(1)
            wait_for(lambda: len(second.done) >= 2, "the successor")
        assert "lost" not in dict(first.calls)
    assert (len(first.done), [it.offset for it in second.done]) == (12, [6, 6])


@every_client
def test_a_stuck_partition_is_bounded_and_holds_up_no_other(group, kind):
    # More than confluent-kafka's workers keep waiting.
    topic = keyed(group, 400, partitions=2, value=bytes(50_000 if kind is Confluent else 10))
    release = threading.Event()
    with kind(group) as app:
        app.start(
            lambda it: it.partition or release.wait(DEADLINE_S), order="partition", max_records=20
        )
        wait_for(lambda: len(app.offsets(1)) == 400, "the other partition")
        wait_for(lambda: metric(group, "workers_queued") >= 19, "a full partition")
        queued = metric(group, "workers_queued")
        app.set_paused(topic, 1, True)
        produce(group, topic, [(None, b"")], 1)
        release.set()
        assert queued < 25
        wait_for(lambda: len(app.offsets(0)) >= 400, "the stuck partition")
        assert app.offsets(0) == app.offsets(1) == list(range(400))
        app.set_paused(topic, 1, False)
        wait_for(lambda: app.offsets(1)[400:] == [400], "the record behind the application's pause")


@every_client
def test_bad_options_are_refused_and_nothing_else_may_read(group, kind):
    keyed(group, 1)
    with kind(group) as app:
        for options in ({"concurrency": 0}, {"order": "topic"}, {"workers": 3}):
            with pytest.raises(InvalidOptionError, match=next(iter(options))):
                app.run(print, **options)
        with pytest.raises(InvalidInputError, match="on_failure must be a function"):
            app.run(print, on_failure="log")
        app.start()
        wait_for(lambda: app.done, "the record")
        with pytest.raises(Exception, match="nothing else may read"):
            app.poll()
        app.member.retire()
        app.join()


@every_client
def test_a_partition_is_sought_only_in_the_listener_that_gets_it(group, kind):
    first = keyed(group, 1)
    with kind(group) as app:
        app.start()
        wait_for(lambda: app.done, "the record")
        with pytest.raises(Exception, match="only in the listener"):
            app.call(app.seek, first, 0, 0)
        added = keyed(group, 3)
        app.on_assigned = lambda: app.seek(added, 0, 2)
        app.call(app.subscribe, [first, added])
        wait_for(lambda: len(app.done) > 1, "the new topic")
    assert (app.offsets(), group.committed()) == ([0, 2], {(first, 0): 1, (added, 0): 3})


@on_threads
def test_threads_refuse_an_async_handler_and_partitions_by_hand(group, kind):
    async def handle(_):
        pass

    topic = keyed(group, 1)
    with kind(group) as app:
        with pytest.raises(InvalidInputError, match="cannot be async"):
            app.run(handle)
        with pytest.raises(InvalidInputError, match="cannot be async"):
            app.run(lambda record: handle(record))
    assert not any(group.committed().values())
    with kind(group) as app:
        app.consumer.unsubscribe()
        app.consumer.assign([app.partition(topic, 0)])
        with pytest.raises(InvalidInputError, match="by hand"):
            app.run(print)


def test_threads_refuse_a_stock_consumer(group):
    stock = confluent_kafka.Consumer(config(group))
    with stock, pytest.raises(InvalidInputError, match="DeserializingConsumer"):
        stickyrack.confluent_kafka.run_workers(stock, print)
    stock = kafka.KafkaConsumer(bootstrap_servers=group.cluster.bootstrap)
    with stock, pytest.raises(InvalidInputError, match="attached"):
        stickyrack.kafka_python.run_workers(stock, print)


@scenario
async def test_aiokafka_refuses_what_cannot_be_safe(group):
    async def refused(consumer, cause, handler=asyncio.sleep):
        with pytest.raises(InvalidInputError, match=cause):
            await stickyrack.aiokafka.run_workers(consumer, handler)

    topic = await group.topic(1, records=1)
    await refused(group.consumer(stock=True), "attached")
    await refused(group.consumer(), "has started")
    by_hand = await group.started(topics=[])
    by_hand.assign([aiokafka.TopicPartition(topic, 0)])
    await refused(by_hand, "by hand")
    consumer = await group.started()
    await refused(consumer, "async function", print)
    await until(group.read(consumer).values)
    await refused(consumer, "no other task")


@scenario
async def test_a_second_cancellation_gives_up_and_a_successor_reads_only_the_unfinished(group):
    await group.topic(1, records=4)
    consumer, seen = await group.started(), []

    async def stubborn(record):
        seen.append(record.offset)
        try:
            await asyncio.sleep(DEADLINE_S if record.offset == 1 else 0)
        except asyncio.CancelledError:
            seen.append("cancelled")

    work = group.spawn(stickyrack.aiokafka.run_workers(consumer, stubborn, order="none"))
    await until(lambda: len(seen) == 4 and metric(group, "workers_running") == 1)
    work.cancel()
    assert not (await asyncio.wait([work], timeout=0.5))[0]
    work.cancel()
    await asyncio.wait([work])
    await consumer.stop()
    assert (work.cancelled(), seen[4:], await group.committed()) == (True, ["cancelled"], {0: 1})

    async def note(record):
        again.append(record.offset)

    again = []
    work = group.spawn(stickyrack.aiokafka.run_workers(await group.started(), note))
    await until(lambda: again)
    work.cancel()
    await asyncio.wait([work])
    assert (work.cancelled(), again, await group.committed()) == (True, [1], {0: 4})


@scenario
async def test_handlers_that_never_await_leave_room_for_other_tasks(group):
    async def handle(record):
        seen.append(record.offset)
        if record.offset == 0:
            asyncio.get_running_loop().call_soon(seen.append, "other")

    await group.topic(1, records=100)
    consumer, seen = await group.started(), []
    group.spawn(stickyrack.aiokafka.run_workers(consumer, handle, order="partition"))
    await until(lambda: len(seen) == 101)
    assert seen == [0, "other", *range(1, 100)]


@on_threads
@pytest.mark.parametrize("interrupts", [1, 2])
def test_ctrl_c_lets_the_handlers_finish_and_a_second_one_does_not(group, kind, interrupts):
    topic = keyed(group, 3)
    release = threading.Event()

    def interrupt(*_):
        raise KeyboardInterrupt

    def handle(record):
        if record.offset == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            wait_for(lambda: not group.describe().seats[0].partitions, "the retirement")
            if interrupts == 2:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
                release.wait(DEADLINE_S)

    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with kind(group) as app, pytest.raises(KeyboardInterrupt):
            app.run(lambda record: handle(app.view(record)), order="partition")
    finally:
        signal.signal(signal.SIGUSR1, before)
        release.set()
    assert (group.committed(), group.describe().seats) == ({(topic, 0): 3 - interrupts}, [])


@on_threads
def test_closing_from_another_thread_waits_for_the_handlers(group, kind):
    topic = keyed(group, 3)
    with kind(group) as app:
        app.start(lambda it: it.offset == 2 and time.sleep(0.5), order="partition")
        wait_for(lambda: len(app.done) >= 2, "two records")
        app.close()
        app.join()
    assert group.committed() == {(topic, 0): len(app.done)}


@every_client
def test_a_partition_with_no_place_to_start_stops_the_workers(group, kind):
    keyed(group, 1)
    with kind(group, auto_offset_reset="error" if kind is Confluent else "none") as app:
        app.start()
        with pytest.raises(Exception, match=r"NoOffsetForPartition|_AUTO_OFFSET_RESET"):
            app.join()


@every_client
def test_loads_are_measured(group, kind):
    topic = group.create_topic(2, replicas=1)
    group.create_topic(1, replicas=1)
    options = {"balance": "load", "costs": {topic: 2.5}, "load_window_ms": 200}
    with kind(group, options=options).start():
        group.produce(interval_ms=50)
        wait_for(lambda: metric(group, "load") > 0, "a load")


@pytest.mark.long
def test_the_oldest_clients_pass_these_tests(bootstrap):
    oldest = ROOT / "build/oldest-clients"
    assert (oldest / "oldest.txt").exists(), "run ci/steps/live build"
    variables = {**os.environ, "PYTHONPATH": str(oldest), "STICKYRACK_BOOTSTRAP": bootstrap}
    assert subprocess.run([sys.executable, "-m", "pytest", __file__], env=variables).returncode == 0
