"""Each way in which a kafka-python consumer ends, and what it commits then."""

import contextlib
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.base import DEADLINE_S, ROOT
from kafka import AsyncConsumerRebalanceListener, TopicPartition
from kafka.errors import KafkaError
from kafka_python_programs import NO_TICK, App, running

FOR_EVER_MS = 3_600_000


@pytest.fixture
def partition(group):
    """It has five records."""
    topic = group.create_topic(1)
    group.send(5)
    return TopicPartition(topic, 0)


def take_three(app, read):
    """Two are finished, and the third is in hand."""
    if read == "iterator":
        assert [next(app.consumer).offset for _ in range(3)] == [0, 1, 2]
    else:
        app.read(3)


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@pytest.mark.parametrize("read", ["iterator", "poll"])
@pytest.mark.parametrize("end", ["close", "unsubscribe"])
def test_the_readers_own_stop_commits_the_record_in_hand(group, partition, read, end):
    with App(group, **NO_TICK) as app:
        take_three(app, read)
        getattr(app.consumer, end)()
        assert (group.committed(), group.describe().seats) == ({partition: 3}, [])
        assert app.calls[1:] == ([("revoked", {partition})] if end == "close" else [])


@pytest.mark.parametrize("read", ["iterator", "poll"])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("guard", [lambda it: it, contextlib.closing], ids=["with", "finally"])
def test_an_exception_commits_only_what_was_finished(group, partition, read, error, guard):
    app = App(group, **NO_TICK)
    with pytest.raises(error), guard(app.consumer):
        take_three(app, read)
        raise error
    assert (group.committed(), group.describe().seats) == ({partition: 2}, [])


def test_a_listeners_bare_commit_leaves_out_the_record_that_failed(group, partition):
    app = App(group, enable_auto_commit=False)
    app.hooks["revoked"] = lambda _: app.consumer.commit()
    with pytest.raises(ValueError), app.consumer:
        app.read(3)
        raise ValueError
    assert group.committed() == {partition: 2}


def test_a_close_without_autocommit_commits_nothing(group, partition):
    with App(group, **NO_TICK) as app:
        app.read(3)
        app.consumer.close(autocommit=False)
    assert (group.committed(), group.describe().seats) == ({}, [])


def test_a_stop_does_not_take_back_the_applications_own_commit(group, partition):
    app = App(group, **NO_TICK)
    with pytest.raises(ValueError), app.consumer:
        app.read(3)
        app.consumer.commit()
        raise ValueError
    assert group.committed() == {partition: 3}


def test_a_close_from_a_signal_handler_leaves_out_the_record_in_hand(group, partition):
    app, read = App(group, **NO_TICK), []
    with handling(signal.SIGUSR1, lambda *_: app.consumer.close()):
        for record in app.consumer:
            if record.offset == 2:
                signal.raise_signal(signal.SIGUSR1)
            read.append(record.offset)
    assert (read, group.committed()) == ([0, 1, 2], {partition: 2})


def test_a_close_from_another_thread_leaves_out_the_record_in_hand(group, partition):
    app = App(group, **NO_TICK)
    app.read(3)
    with ThreadPoolExecutor() as pool:
        pool.submit(app.consumer.close).result(DEADLINE_S)
    assert group.committed() == {partition: 2}


def test_a_close_at_exit_leaves_out_the_record_in_hand(group, partition):
    program = f"""
import atexit, kafka, stickyrack.kafka_python
consumer = kafka.KafkaConsumer({partition.topic!r}, bootstrap_servers={group.cluster.bootstrap!r},
                               group_id={group.id!r}, auto_offset_reset="earliest")
atexit.register(consumer.close)
stickyrack.kafka_python.attach(consumer)
for record in consumer:
    assert record.offset < 2
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=DEADLINE_S).returncode == 1
    assert (group.committed(), group.describe().seats) == ({partition: 2}, [])


@pytest.mark.parametrize("how", ["thread", "signal", "interrupt"])
def test_a_waiting_iterator_ends_when_it_is_closed_or_interrupted(group, partition, how):
    app, main = App(group, auto_commit_interval_ms=20), threading.get_ident()

    def end():
        group.wait_for(lambda: group.committed() == {partition: 5}, "the last record")
        if how == "thread":
            app.consumer.close()
        else:
            signal.pthread_kill(main, signal.SIGUSR1)

    handler = signal.default_int_handler if how == "interrupt" else lambda *_: app.consumer.close()
    raising = pytest.raises(KeyboardInterrupt) if how == "interrupt" else contextlib.nullcontext()
    with handling(signal.SIGUSR1, handler), ThreadPoolExecutor() as pool:
        ending = pool.submit(end)
        with raising, app.consumer:
            assert len(list(app.consumer)) == 5
        ending.result()
    assert not group.describe().seats


@pytest.mark.parametrize("end", ["close", "unsubscribe"])
@pytest.mark.parametrize("callback", ["assigned", "revoked"])
def test_a_listener_may_end_the_consumer(group, callback, end):
    group.create_topic(2)
    group.send(1)
    with App(group) as app:
        app.hooks[callback] = lambda _: getattr(app.consumer, end)()
        if callback == "revoked":
            app.read(2)
        else:
            app.poll_until(lambda: app.calls)
        with running(App(group)) as peer:
            app.poll_until(lambda: not app.held)
            group.send(1)
            group.wait_for(lambda: app.count + peer.count >= 4, "the peer to read the rest")
        assert (app.count + peer.count, app.held) == (4, set())


@pytest.mark.parametrize("end", ["close", "unsubscribe"])
def test_an_async_listener_may_end_the_consumer(group, partition, end):
    app = App(group, subscribes=False)

    class Listener(AsyncConsumerRebalanceListener):
        async def on_partitions_assigned(self, assigned):
            getattr(app.consumer, end)()

        async def on_partitions_revoked(self, revoked):
            pass

    app.consumer.subscribe([partition.topic], listener=Listener())
    with app:
        app.poll_until(lambda: app.member.stats()["rebalance-total"] and not group.describe().seats)
        assert (app.count, app.held) == (0, set())


def test_a_listener_that_fails_in_close_does_not_keep_the_member_in_the_group(group, partition):
    app = App(group, client_id=group.id, **NO_TICK)
    app.hooks["revoked"] = lambda _: 1 / 0
    app.read(5)
    with pytest.raises(KafkaError, match="listener failed"):
        app.consumer.close()
    assert (group.committed(), group.describe().seats) == ({partition: 5}, [])
    assert not [thread for thread in threading.enumerate() if group.id in thread.name]


def test_records_flow_and_a_close_commits_and_leaves_while_a_join_is_held_open(group, partition):
    own, slow = group.proxy(), group.proxy()
    with App(group, via=own, **NO_TICK) as app:
        app.read(5)
        with running(App(group, via=slow)) as peer:
            group.wait_for(lambda: peer.member.stats()["rebalance-total"], "the peer")
            slow.hold("JoinGroup")
            with running(App(group)):
                group.wait_for(lambda: len(group.describe().seats) == 3, "a third member")
                group.wait_for(lambda: not own.requests("JoinGroup")[-1].answered, "the join")
                group.send(1)
                app.read(1)
                app.consumer.close()
                assert (group.committed(), group.describe().stable) == ({partition: 6}, False)
                assert len(group.describe().seats) == 2
                slow.heal()


def test_a_close_keeps_to_its_timeout_when_the_broker_is_silent(group, partition, proxy):
    app = App(group, via=proxy)
    app.read(2)
    proxy.blackhole()
    app.consumer.close(timeout_ms=200)
    # With no limit it would have given up on the commit, and then tried to leave.
    assert not proxy.requests("LeaveGroup")
    assert app.member.retire().done()


def test_retiring_from_another_thread_ends_the_poll_that_waits(group, partition):
    with App(group, group_instance_id="pod-0", **NO_TICK) as app, ThreadPoolExecutor() as pool:
        app.read(5)
        retiring = pool.submit(lambda: app.member.retire().result(DEADLINE_S))
        assert app.poll(FOR_EVER_MS) == {}
        retiring.result()
        assert (group.committed(), group.describe().seats) == ({partition: 5}, [])
        assert (app.poll(), list(app.consumer), group.describe().seats) == ({}, [], [])


def test_a_consumer_that_retires_before_its_first_poll_never_joins(group, partition):
    with App(group) as app:
        app.member.retire().result(DEADLINE_S)
        assert (list(app.consumer), app.calls) == ([], [])


def test_the_manuals_example_retires_on_sigterm(group, partition):
    page = (ROOT / "docs/kafka-python.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    places = {"localhost:9092": group.cluster.bootstrap, "billing": group.id}
    for placeholder, value in {**places, "orders": partition.topic}.items():
        example = example.replace(f'"{placeholder}"', repr(value))
    group.produce(interval_ms=50)
    with subprocess.Popen([sys.executable, "-uc", example], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline()]
        process.terminate()
        lines += process.stdout
    assert (process.returncode, group.describe().seats) == (0, [])
    assert group.committed() == {partition: int(lines[-1].split()[-1]) + 1}
