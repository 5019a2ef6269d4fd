"""Consumers inside the test's own process, behind one blocking interface for both clients."""

import asyncio
import inspect
import threading
import time

import aiokafka
import kafka
from harness.base import DEADLINE_S

import stickyrack.aiokafka
import stickyrack.kafka_python


class Application:
    """A context manager around one consumer, which notes its callbacks and records."""

    def __init__(self, group, **settings):
        self.calls = []
        self.offsets = {}
        # For a callback's name, what else it does. It gets the partitions.
        self.hooks = {}
        self.consumer = self.call(
            self.consumer_class,
            **{
                "bootstrap_servers": group.cluster.bootstrap.split(","),
                "group_id": group.id,
                "auto_offset_reset": "earliest",
                "enable_auto_commit": False,
                "session_timeout_ms": 30000,
                "heartbeat_interval_ms": 200,
                "fetch_max_wait_ms": 100,
                "metadata_max_age_ms": 1000,
                **settings,
            },
        )

    def __enter__(self):
        return self

    def attach(self, **options):
        return self.call(self.adapter.attach, self.consumer, **options)

    def subscribe(self, *topics, pattern=None):
        def noting(name):
            def callback(_, partitions):
                self.calls.append((name, set(partitions)))
                return self.hooks.get(name, lambda _: None)(partitions)

            return callback

        names = ("assigned", "revoked", "lost")
        methods = {f"on_partitions_{name}": noting(name) for name in names}
        listener = type("Listener", (self.listener_class,), methods)()
        self.call(self.consumer.subscribe, topics, pattern=pattern, listener=listener)

    @property
    def held(self):
        return set(self.call(self.consumer.assignment))

    def poll(self):
        for partition, records in self.fetch().items():
            self.offsets.setdefault(partition, []).extend(record.offset for record in records)

    def poll_until(self, condition):
        deadline = time.monotonic() + DEADLINE_S
        while not condition():
            assert time.monotonic() < deadline, f"still waiting after {self.calls}"
            self.poll()

    def poll_until_flowing(self, count):
        """Until it holds so many partitions, and has a further record from each."""
        self.poll_until(lambda: len(self.held) == count)
        read = {partition: len(self.offsets.get(partition, ())) for partition in self.held}
        self.poll_until(lambda: all(len(self.offsets.get(p, ())) > n for p, n in read.items()))

    def committed(self, partition):
        return self.call(self.consumer.committed, partition)


class KafkaPython(Application):
    adapter = stickyrack.kafka_python
    client = kafka
    consumer_class = kafka.KafkaConsumer
    listener_class = kafka.ConsumerRebalanceListener

    def call(self, function, *arguments, **keywords):
        return function(*arguments, **keywords)

    def start(self):
        pass

    def fetch(self):
        return self.consumer.poll(timeout_ms=100)

    def close(self):
        self.consumer.close()

    def __exit__(self, *_):
        self.close()


class Aiokafka(Application):
    """Its event loop runs on another thread, so it goes on between the test's calls."""

    adapter = stickyrack.aiokafka
    client = aiokafka
    consumer_class = aiokafka.AIOKafkaConsumer
    listener_class = aiokafka.ConsumerRebalanceListener

    def __init__(self, group, **settings):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        super().__init__(group, **settings)

    def call(self, function, *arguments, **keywords):
        async def on_the_loop():
            result = function(*arguments, **keywords)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(on_the_loop(), self.loop).result(DEADLINE_S)

    def start(self):
        self.call(self.consumer.start)

    def fetch(self):
        return self.call(self.consumer.getmany, timeout_ms=100)

    def close(self):
        self.call(self.consumer.stop)

    def __exit__(self, *_):
        self.close()
        left = self.call(lambda: asyncio.all_tasks() - {asyncio.current_task()})
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()
        assert not [task for task in left if "stickyrack/_aiokafka" in repr(task)]


def consume(application, *topics, partitions, pattern=None, **options):
    """Attaches stickyrack, and reads until records come from so many partitions."""
    application.attach(**options)
    application.start()
    application.subscribe(*topics, pattern=pattern)
    application.poll_until_flowing(partitions)


def start_peer(group):
    """A second member, which is quick to start."""
    return group.start("confluent-kafka", stock=True, strategy="cooperative-sticky")
