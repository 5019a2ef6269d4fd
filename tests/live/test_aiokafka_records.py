"""Which of an aiokafka application's records count as finished, and are committed."""

import asyncio
import contextlib

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import CommitFailedError
from aiokafka_scene import Listener, scenario, take, until


async def beats(proxy, count):
    """Time passes as the member counts it."""
    before = len(proxy.requests("Heartbeat"))
    await until(lambda: len(proxy.requests("Heartbeat")) >= before + count)


@scenario
async def test_a_batch_in_hand_is_neither_committed_nor_moved(group, proxy):
    await group.topic(2, records=4)
    listener = Listener()
    settings = {"rebalance_timeout_ms": 1000, "auto_commit_interval_ms": 100}
    first = await group.started(via=proxy, listener=listener, **settings)
    await until(lambda: all(first.highwater(it) for it in first.assignment()))
    assert sum(map(len, (await first.getmany()).values())) == 8
    second, offsets = group.join()
    await until(lambda: len(proxy.requests("SyncGroup")) >= 2)
    # The first are a burst. The rest take longer than the rebalance timeout.
    await beats(proxy, 13)
    assert not any((await group.committed()).values())
    assert (len(listener.calls), second.assignment()) == (1, set())

    group.read(first)
    await first.getmany()
    await group.send(1)
    await until(lambda: offsets)
    assert list(offsets.values()) == [[4]]


@pytest.mark.parametrize("ending", ["async with", "finally", "wait_for", "exit stack"])
@scenario
async def test_a_stop_after_an_exception_leaves_the_record_in_hand_uncommitted(group, ending):
    await group.topic(1, records=5)
    consumer = group.consumer()

    async def work():
        async for record in consumer:
            1 / (3 - record.offset)

    with pytest.raises(ZeroDivisionError):
        if ending == "async with":
            async with consumer:
                await work()
        elif ending == "exit stack":
            async with contextlib.AsyncExitStack() as stack:
                await stack.enter_async_context(consumer)
                await take(consumer, 3)
                await consumer.getone()
                stack.callback(lambda: 1 / 0)
        else:
            await consumer.start()
            try:
                await work()
            finally:
                stop = consumer.stop()
                await (stop if ending == "finally" else asyncio.wait_for(stop, 60))
    assert await group.committed() == {0: 3}


@scenario
async def test_a_listener_is_not_invited_to_commit_a_batch_that_failed(group):
    await group.topic(1, records=5)
    positions = []

    async def revoked(partitions):
        positions.append(await consumer.position(*partitions))
        await consumer.commit()

    consumer = group.consumer(enable_auto_commit=False, listener=Listener(revoked=revoked))
    with pytest.raises(ZeroDivisionError):
        async with consumer:
            await take(consumer, 2)
            await consumer.getmany(timeout_ms=30_000)
            raise ZeroDivisionError
    assert (positions, await group.committed()) == ([2], {0: 2})


@pytest.mark.parametrize(("ending", "offset"), [("cancelled", 2), ("raised", 2), ("returned", 3)])
@scenario
async def test_a_reader_task_finishes_its_record_only_by_returning(group, ending, offset):
    await group.topic(1, records=5)
    consumer = await group.started()

    async def work():
        async for record in consumer:
            if record.offset == 2 and ending == "cancelled":
                asyncio.current_task().cancel()
                await asyncio.sleep(60)
            elif record.offset == 2:
                return 1 / (ending == "returned")

    await asyncio.gather(work(), return_exceptions=True)
    await consumer.stop()
    assert await group.committed() == {0: offset}


@scenario
async def test_the_record_of_a_cancelled_reader_goes_to_the_next(group):
    await group.topic(1, records=3)
    consumer = await group.started()
    seen = []

    async def work():
        seen.append((await consumer.getone()).offset)
        await asyncio.sleep(60)

    task = group.spawn(work())
    await until(lambda: seen)
    task.cancel()
    await asyncio.wait([task])
    assert [record.offset for record in await take(consumer, 3)] == [0, 1, 2]


@scenario
async def test_one_reader_does_not_finish_the_record_of_another(group):
    await group.topic(1, records=10)
    consumer = await group.started(auto_commit_interval_ms=50)
    release, done = asyncio.Event(), []

    async def work():
        while True:
            record = await asyncio.wait_for(consumer.getone(), 600)
            if record.offset == 3:
                await release.wait()
            done.append(record.offset)
            await consumer.commit()

    for _ in range(3):
        group.spawn(work())
    await until(lambda: len(done) == 9)
    await consumer.getmany()
    await consumer.commit()
    assert await group.committed() == {0: 3}
    release.set()
    await group.until_committed({0: 10})


@scenario
async def test_what_the_reader_commits_is_not_taken_back(group):
    await group.topic(1, records=5)
    with pytest.raises(ZeroDivisionError):
        async with group.consumer() as consumer:
            await take(consumer, 1)
            await take(consumer, 4)
            await consumer.commit()
            raise ZeroDivisionError
    assert await group.committed() == {0: 5}


@scenario
async def test_unsubscribing_commits_what_is_finished_and_leaves(group):
    topic = await group.topic(1, records=5)
    consumer = await group.started()
    await take(consumer, 3)
    consumer.unsubscribe()
    assert consumer.assignment() == set()
    await group.until_committed({0: 3})
    while await group.seats():
        await asyncio.sleep(0.05)
    consumer.subscribe([topic])
    await take(consumer, 1)
    consumer.unsubscribe()
    consumer.subscribe([topic])
    assert (await consumer.getone()).offset == 4


@scenario
async def test_partitions_assigned_by_hand_start_at_the_commit_and_auto_commit(group, proxy):
    partition = TopicPartition(await group.topic(1, records=9), 0)
    consumer = await group.started(via=proxy, auto_commit_interval_ms=100)
    await take(consumer, 2)
    consumer.unsubscribe()
    proxy.fail("OffsetFetch", 14)
    consumer.assign([partition])
    assert [(await consumer.getone()).offset for _ in range(3)] == [2, 3, 4]
    await group.until_committed({0: 4})
    await consumer.commit({partition: (5, "note")})
    proxy.fail("OffsetFetch", 16)
    assert await consumer.committed(partition) == 5
    await take(consumer, 2)
    await consumer.stop()
    assert (await group.committed(), proxy.unspent()) == ({0: 7}, 0)


@scenario
async def test_a_record_that_cannot_be_deserialized_costs_no_other(group):
    topic = await group.topic(2)
    async with AIOKafkaProducer(bootstrap_servers=group.group.cluster.bootstrap) as producer:
        for number, value in [(0, b"1"), (0, b"2"), (1, b"3"), (1, b"bad"), (1, b"4")]:
            await producer.send_and_wait(topic, value, partition=number)
    consumer = await group.started(value_deserializer=int)
    values = []
    while len(values) < 3:
        # The partitions may come in either order, so the bad record may be met before the others.
        with contextlib.suppress(ValueError):
            batches = await consumer.getmany(timeout_ms=1000)
            values += [record.value for batch in batches.values() for record in batch]
        await asyncio.sleep(0.01)
    assert sorted(values) == [1, 2, 3]
    for read in (consumer.getone, lambda: consumer.getmany(timeout_ms=30_000), consumer.getone):
        with pytest.raises(ValueError, match="bad"):
            await read()
    partition = TopicPartition(topic, 1)
    consumer.seek(partition, await consumer.position(partition) + 1)
    assert (await consumer.getone()).value == 4


@scenario
async def test_a_stalled_reader_loses_its_partition_and_cannot_commit(group):
    await group.topic(1, records=3)
    listener = Listener(revoked=lambda _: slow.commit())
    slow = await group.started(max_poll_interval_ms=1000, listener=listener)
    await slow.getone()
    _, offsets = group.join()
    await until(lambda: offsets[0] == [0, 1, 2])
    with pytest.raises(CommitFailedError):
        await slow.commit()
    group.read(slow)
    await slow.getmany()
    await until(lambda: len(listener.calls) > 1)
    assert listener.calls[1] == ("revoked", [0])


@pytest.mark.parametrize("is_late", [False, True], ids=["in a handover", "after the loss"])
@scenario
async def test_a_reader_that_never_comes_back_does_not_keep_the_others_out(group, is_late):
    await group.topic(2, records=2)
    first = await group.started(max_poll_interval_ms=1000)
    await take(first, 4)
    while is_late and await group.seats():
        await asyncio.sleep(0.05)
    ours = group.read(first)
    second, theirs = group.join()
    # Either may be alone in the group for a while, and read both partitions.
    await until(lambda: all({*ours[it], *theirs[it]} == {0, 1} for it in range(2)))
    await until(lambda: len(first.assignment()) == len(second.assignment()) == 1)
    await group.send(1)
    await until(lambda: any(2 in offsets for offsets in ours.values()))


@pytest.mark.parametrize("stock", [False, pytest.param(True, marks=pytest.mark.long)])
@scenario
async def test_transactions_write_each_record_once_under_churn(group, stock):
    source = await group.topic(4)
    sink = group.group.create_topic(1)
    del group.group.topics[sink]
    group.group.produce(interval_ms=20)
    bootstrap, copied = group.group.cluster.bootstrap, []

    async def copy(name, is_over):
        # aiokafka alone needs this lock, to end a transaction before it rejoins.
        busy = asyncio.Lock()

        async def revoked(_):
            async with busy:
                pass

        listener = Listener(revoked=revoked) if stock else None
        consumer = group.consumer(enable_auto_commit=False, stock=stock, listener=listener)
        producer = AIOKafkaProducer(bootstrap_servers=bootstrap, transactional_id=group.id + name)
        async with producer, consumer:
            while not is_over():
                if not (batches := await consumer.getmany(timeout_ms=100)):
                    continue
                async with busy, producer.transaction():
                    for record in (it for batch in batches.values() for it in batch):
                        await producer.send(sink, b"%d %d" % (record.partition, record.offset))
                    ends = {key: batch[-1].offset + 1 for key, batch in batches.items()}
                    await producer.send_offsets_to_transaction(ends, group.id)
                copied.append(name)

    is_over = False
    steady = group.spawn(copy("steady", lambda: is_over))
    for name in "abc":
        await copy(name, lambda name=name: copied.count(name) >= 3)
    before = len(copied)
    await until(lambda: len(copied) > before + 3)
    is_over = True
    await steady

    settings = {"group_id": f"{group.id}-check", "isolation_level": "read_committed"}
    checker = await group.started(topics=[sink], **settings)
    while not (ends := await group.committed()):
        await asyncio.sleep(0.05)
    wanted = {b"%d %d" % (number, offset) for number in range(4) for offset in range(ends[number])}
    values = [record.value for record in await take(checker, len(wanted))]
    assert set(values) == wanted, source
    group.group.topics[sink] = 1
