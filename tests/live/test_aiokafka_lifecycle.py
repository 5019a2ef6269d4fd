"""How an aiokafka consumer starts, stops and retires, and what its listener may do."""

import asyncio
import os
import signal

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import ConsumerStoppedError, KafkaError
from aiokafka_scene import Listener, scenario, take, until


@scenario
async def test_start_returns_with_the_members_share(group):
    await group.topic(2, records=2)
    _, offsets = group.join()
    await until(lambda: sum(map(len, offsets.values())) == 4)
    second = await group.started()
    await second.seek_to_beginning()
    assert [record.offset for record in await take(second, 2)] == [0, 1]


@scenario
async def test_start_returns_when_its_caller_has_the_share_in_hand(group):
    await group.topic(2, records=1)
    first = await group.started()
    await until(lambda: all(first.highwater(it) for it in first.assignment()))
    await first.getmany()
    second = await group.started(rebalance_timeout_ms=1000)
    await first.getmany()
    await until(second.assignment)


@scenario
async def test_the_first_getmany_waits_for_the_assignment(group):
    topic = await group.topic(1)
    consumer = await group.started(topics=[])
    consumer.subscribe([topic])
    assert await consumer.getmany() == {}
    assert consumer.assignment() == {(topic, 0)}


@scenario
async def test_a_pattern_starts_with_its_share_or_with_no_topic(group):
    topic = await group.topic(2)
    for pattern, share in [(topic, 2), (f"{topic}-none", 0)]:
        consumer = group.consumer(topics=[])
        consumer.subscribe(pattern=pattern)
        async with consumer:
            assert len(consumer.assignment()) == share


@scenario
async def test_a_standby_that_does_not_read_takes_over(group, proxy):
    await group.topic(1, records=1)
    owner = await group.started()
    standby = await group.started(via=proxy, max_poll_interval_ms=500, session_timeout_ms=3000)
    await until(lambda: len(proxy.requests("Heartbeat")) > 14)
    await owner.stop()
    await until(standby.assignment)
    assert (await standby.getone()).offset == 0


@scenario
async def test_reads_and_commits_go_on_and_a_stop_ends_while_a_join_is_held_open(group, proxy):
    await group.topic(2)
    member, offsets = group.join(auto_commit_interval_ms=100)
    await until(member.assignment)
    absent, _ = group.join(via=proxy, session_timeout_ms=60_000)
    await until(lambda: len(absent.assignment()) == len(member.assignment()) == 1)
    [(_, number)] = member.assignment()
    proxy.hold("JoinGroup")
    group.join()
    await asyncio.to_thread(group.group.wait_rebalancing)
    await group.send(3)
    while (await group.committed()).get(number) != 3:
        await asyncio.sleep(0.05)
    await member.stop()
    assert not group.group.describe().stable
    assert offsets == {number: [0, 1, 2]}
    proxy.heal()


@scenario
async def test_a_stop_ends_with_no_network(group, proxy):
    await group.topic(1, records=1)
    consumer = await group.started(via=proxy, enable_auto_commit=False)
    await consumer.getone()
    proxy.blackhole()
    await asyncio.wait_for(consumer.stop(), 20)


@scenario
async def test_a_cancelled_start_leaves_no_member(group, proxy):
    await group.topic(1)
    proxy.hold("OffsetFetch")
    consumer = group.consumer(via=proxy)
    entering = asyncio.create_task(consumer.__aenter__())
    await until(lambda: proxy.requests("OffsetFetch"))
    entering.cancel()
    proxy.heal()
    await asyncio.wait([entering])
    assert not await group.seats()


@scenario
async def test_a_handler_stops_its_own_consumer(group):
    await group.topic(1, records=5)
    consumer = await group.started()
    async for record in consumer:
        if record.offset == 1:
            await consumer.stop()
    assert (record.offset, await group.committed(), await group.seats()) == (1, {0: 2}, [])


@pytest.mark.parametrize("callback", ["assigned", "revoked"])
@scenario
async def test_a_listener_stops_its_own_consumer(group, callback):
    await group.topic(2)
    stopped = []

    async def stop(_):
        await consumer.stop()
        stopped.append(True)

    # With this timeout, a stop that waited for its own caller would outlast the test.
    consumer = group.consumer(listener=Listener(**{callback: stop}), rebalance_timeout_ms=600_000)
    await consumer.start()
    other, _ = group.join()
    await until(lambda: stopped and len(other.assignment()) == 2)


@scenario
async def test_a_stop_from_another_task_does_not_commit_a_record_that_takes_long(group):
    await group.topic(1, records=5)
    consumer = await group.started()
    await take(consumer, 2)
    await consumer.getone()

    async def stop():
        await consumer.stop()

    await asyncio.create_task(stop())
    assert await group.committed() == {0: 2}
    with pytest.raises(ConsumerStoppedError):
        await consumer.getone()


@scenario
async def test_a_stop_does_not_wait_for_ever_for_a_lock_that_its_caller_holds(group):
    await group.topic(1)
    lock = asyncio.Lock()

    async def revoked(_):
        async with lock:
            pass

    consumer = await group.started(listener=Listener(revoked=revoked), rebalance_timeout_ms=500)
    await until(consumer.assignment)
    async with lock:
        await consumer.stop()
    assert not await group.seats()


@scenario
async def test_nothing_is_read_past_a_failed_assigned_callback(group):
    await group.topic(1, records=5)

    def restore(partitions):
        if len(listener.calls) == 1:
            raise LookupError("the store is down")
        consumer.seek(*partitions, 3)

    listener = Listener(assigned=restore)
    consumer = group.consumer(listener=listener)
    await consumer.start()
    with pytest.raises(LookupError, match="store"):
        await consumer.getone()
    assert (await consumer.getone()).offset == 3


@scenario
async def test_a_revoke_callbacks_error_reaches_the_reader_and_the_stop(group):
    await group.topic(2)
    consumer = await group.started(listener=Listener(revoked=lambda _: 1 / 0))
    other, _ = group.join()
    with pytest.raises(ZeroDivisionError):
        await consumer.getone()
    await until(other.assignment)
    with pytest.raises(ZeroDivisionError):
        await consumer.stop()
    await until(lambda: len(other.assignment()) == 2)


@scenario
async def test_a_signal_handler_retires_the_consumer_and_its_loop_ends(group):
    await group.topic(2)
    group.group.produce(interval_ms=20)
    consumer = await group.started(group_instance_id="pod-0")
    attachment = group.attachments[consumer]
    _, theirs = group.join()
    ours, was_sent = {0: [], 1: []}, False
    previous = signal.signal(signal.SIGUSR1, lambda *_: attachment.retire())
    try:
        async for record in consumer:
            ours[record.partition].append(record.offset)
            if theirs and not was_sent:
                was_sent = True
                os.kill(os.getpid(), signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    await attachment.retire()
    await until(lambda: len(theirs) == 2)
    for number in range(2):
        offsets = ours[number] + theirs[number]
        assert offsets == list(range(len(offsets)))
    assert [seat.instance_id for seat in await group.seats()] == [None]


@scenario
async def test_a_handler_can_await_its_own_retirement(group):
    await group.topic(1, records=3)
    consumer = await group.started()
    await consumer.getone()
    await group.attachments[consumer].retire()
    assert (await group.committed(), await group.seats()) == ({0: 1}, [])


@scenario
async def test_a_consumer_that_is_retired_or_stopped_early_never_joins(group, proxy):
    await group.topic(1)
    retired, stopped = group.consumer(via=proxy), group.consumer(via=proxy)
    await group.attachments[retired].retire()
    async with retired:
        assert [record async for record in retired] == []
    await asyncio.gather(stopped.start(), stopped.stop())
    await group.attachments[stopped].retire()
    assert not proxy.requests("JoinGroup")


@scenario
async def test_a_fenced_member_raises_at_every_read(group):
    await group.topic(1)
    old = await group.started(group_instance_id="pod-0")
    new = await group.started(group_instance_id="pod-0")
    for _ in range(2):
        with pytest.raises(KafkaError, match="instance id"):
            await old.getone()
    await group.send(1)
    assert (await new.getone()).offset == 0


@scenario
async def test_a_refused_authorization_is_raised_and_reading_on_tries_again(group, proxy):
    await group.topic(1, records=1)
    proxy.fail("JoinGroup", 30)
    consumer = group.consumer(via=proxy)
    with pytest.raises(KafkaError, match="GroupAuthorizationFailed"):
        await consumer.start()
    assert (await consumer.getone()).offset == 0


@scenario
async def test_a_subclass_keeps_its_methods_and_frameworks_see_coroutines(group):
    class Counting(AIOKafkaConsumer):
        count = 0

        async def getone(self, *partitions):
            self.count += 1
            return await super().getone(*partitions)

    await group.topic(1, records=2)
    async with group.consumer(kind=Counting) as consumer:
        assert isinstance(consumer, Counting) and asyncio.iscoroutinefunction(consumer.stop)
        await anext(consumer)
        assert consumer.count == 1
    assert await group.committed() == {0: 1}
