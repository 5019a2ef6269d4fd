"""Several aiokafka consumers on one event loop, written as applications write them."""

import asyncio
import collections
import functools
import time

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener
from harness.base import DEADLINE_S

from stickyrack.aiokafka import attach


def scenario(test):
    """Runs an async test, whose `group` becomes a `Scene`. No task or loop error may be left."""

    @functools.wraps(test)
    def run(group, **fixtures):
        async def main():
            reports = []
            asyncio.get_running_loop().set_exception_handler(lambda _, it: reports.append(it))
            scene = Scene(group)
            try:
                await asyncio.wait_for(test(scene, **fixtures), DEADLINE_S)
            finally:
                await scene.close()
            await until(lambda: len(asyncio.all_tasks()) == 1, timeout_s=10)
            assert not reports

        asyncio.run(main())

    return run


async def until(condition, timeout_s=DEADLINE_S / 2):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.02)
    return result


class Listener(ConsumerRebalanceListener):
    """Notes its calls. `hooks` say what else a callback does."""

    def __init__(self, **hooks):
        self.calls = []
        self.hooks = hooks

    def _call(self, name, partitions):
        self.calls.append((name, sorted(it.partition for it in partitions)))
        return self.hooks.get(name, lambda _: None)(partitions)

    def on_partitions_assigned(self, assigned):
        return self._call("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        return self._call("revoked", revoked)


async def take(consumer, count):
    """So many records, of which at least the last are still in hand."""
    records = []
    while len(records) < count:
        batches = await consumer.getmany(timeout_ms=1000, max_records=count - len(records))
        records += [record for batch in batches.values() for record in batch]
    return records


class Scene:
    def __init__(self, group):
        self.group = group
        self.id = group.id
        self._consumers = []
        self._tasks = []
        self.attachments = {}

    async def topic(self, partitions, records=0, **layout):
        name = await asyncio.to_thread(self.group.create_topic, partitions, **layout)
        if records:
            await self.send(records)
        return name

    async def send(self, records):
        await asyncio.to_thread(self.group.send, records)

    async def committed(self):
        """By partition number."""
        offsets = await asyncio.to_thread(self.group.cluster.committed, self.id)
        return {number: offset for (_, number), offset in offsets.items()}

    async def until_committed(self, offsets):
        deadline = time.monotonic() + DEADLINE_S / 2
        while (found := await self.committed()) != offsets:
            assert time.monotonic() < deadline, f"{found} is committed"
            await asyncio.sleep(0.05)

    async def seats(self):
        return (await asyncio.to_thread(self.group.describe)).seats

    def consumer(self, *, via=None, listener=None, stock=False, topics=None, **settings):
        """On all the scene's topics, through the proxy `via` if there is one."""
        consumer = settings.pop("kind", AIOKafkaConsumer)(
            bootstrap_servers=(via or self.group.cluster).bootstrap.split(","),
            **{"group_id": self.id, "auto_offset_reset": "earliest", **settings},
        )
        self._consumers.append(consumer)
        if not stock:
            self.attachments[consumer] = attach(consumer)
        if topics := list(self.group.topics) if topics is None else topics:
            consumer.subscribe(topics, listener=listener)
        return consumer

    async def started(self, **settings):
        consumer = self.consumer(**settings)
        await consumer.start()
        return consumer

    def spawn(self, work):
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    def read(self, consumer, *, start=False):
        """Reads in the background. The result has each partition's offsets so far."""
        offsets = collections.defaultdict(list)

        async def read():
            if start:
                await consumer.start()
            async for record in consumer:
                offsets[record.partition].append(record.offset)

        self.spawn(read())
        return offsets

    def join(self, **settings):
        consumer = self.consumer(**settings)
        return consumer, self.read(consumer, start=True)

    async def close(self):
        for task in self._tasks:
            task.cancel()
        results = await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(consumer.stop() for consumer in self._consumers))
        assert not [result for result in results if isinstance(result, Exception)]
