"""Workers in the test's own process, behind one blocking interface for the three clients."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections import namedtuple

import aiokafka
import confluent_kafka
import kafka
from confluent_programs import config
from harness.base import DEADLINE_S

import stickyrack.aiokafka
import stickyrack.confluent_kafka
import stickyrack.kafka_python

Record = namedtuple("Record", "partition offset key value")


def produce(group, topic, entries, partition=0):
    """Each is a key and a value."""
    producer = confluent_kafka.Producer({"bootstrap.servers": group.cluster.bootstrap})
    for key, value in entries:
        producer.produce(topic, value, key, partition)
    assert producer.flush(DEADLINE_S) == 0


class Application:
    """A subscribed consumer. `start` runs its workers in the background, and leaving stops them."""

    def __init__(self, group, *, deserializer=None, options=None, **settings):
        self.calls, self.done = [], []
        self.on_assigned = self.on_revoked = lambda: None
        self._stop = threading.Event()
        self._result = concurrent.futures.Future()
        self._open(group, deserializer, options or {}, settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        with contextlib.suppress(concurrent.futures.CancelledError):
            if self._result.running():
                self._result.exception(DEADLINE_S)
        self.close()

    def start(self, handler=lambda _: None, on_failure=None, **options):
        """`done` gets the records for which the handler returns."""

        def handle(record):
            handler(self.view(record))
            self.done.append(self.view(record))

        def run():
            try:
                self._result.set_result(self.run(handle, **options))
            except BaseException as error:
                self._result.set_exception(error)

        if on_failure:
            options["on_failure"] = lambda record, error: on_failure(self.view(record), error)
        self._result.set_running_or_notify_cancel()
        threading.Thread(target=run, daemon=True).start()
        return self

    def offsets(self, partition=0):
        return [it.offset for it in list(self.done) if it.partition == partition]

    def join(self):
        self._result.result(DEADLINE_S)

    def stop(self):
        self._stop.set()

    def close(self):
        self.consumer.close()

    def call(self, function, *arguments):
        return function(*arguments)

    def run(self, handler, **options):
        self.module.run_workers(self.consumer, handler, stop=self._stop, **options)

    def view(self, record):
        return Record(record.partition, record.offset, record.key, record.value)

    def _note(self, name, partitions):
        self.calls.append((name, sorted(it.partition for it in partitions)))
        return {"assigned": self.on_assigned, "revoked": self.on_revoked}.get(name, lambda: None)()

    def seek(self, topic, number, offset):
        self.consumer.seek(self.partition(topic, number), offset)

    def _listener(self, base):
        def noting(name):
            return lambda _, partitions: self._note(name, partitions)

        methods = {f"on_partitions_{it}": noting(it) for it in ("assigned", "revoked", "lost")}
        return type("Listener", (base,), methods)()

    def _settings(self, group):
        return {
            "bootstrap_servers": group.cluster.bootstrap.split(","),
            "group_id": group.id,
            "auto_offset_reset": "earliest",
        }


class KafkaPython(Application):
    module = stickyrack.kafka_python
    partition = kafka.TopicPartition

    def _open(self, group, deserializer, options, settings):
        class Deserializer(kafka.serializer.Deserializer):
            def deserialize(self, topic, headers, data):
                return deserializer(data)

        if deserializer:
            settings |= {"key_deserializer": Deserializer(), "value_deserializer": Deserializer()}
        self.consumer = kafka.KafkaConsumer(**self._settings(group) | settings)
        self.member = self.module.attach(self.consumer, **options)
        self.subscribe(list(group.topics))

    def subscribe(self, topics):
        self.consumer.subscribe(topics, listener=self._listener(kafka.ConsumerRebalanceListener))

    def poll(self):
        self.consumer.poll()

    def commit(self):
        self.consumer.commit()

    def set_paused(self, topic, number, is_paused):
        (self.consumer.pause if is_paused else self.consumer.resume)(self.partition(topic, number))


class Confluent(Application):
    module = stickyrack.confluent_kafka
    partition = confluent_kafka.TopicPartition

    def _open(self, group, deserializer, options, settings):
        settings = config(group, enable_partition_eof=True, **settings)
        settings |= {f"stickyrack.{key}".replace("_", "."): value for key, value in options.items()}
        if deserializer:
            for part in ("key", "value"):
                settings[f"{part}.deserializer"] = lambda data, _: deserializer(data)
        kind = self.module.DeserializingConsumer if deserializer else self.module.Consumer
        self.member = self.consumer = kind(settings)
        self.subscribe(list(group.topics))

    def subscribe(self, topics):
        self.consumer.subscribe(
            topics,
            on_assign=lambda _, them: self._note("assigned", them),
            on_revoke=lambda _, them: self._note("revoked", them),
            on_lost=lambda _, them: self._note("lost", them),
        )

    def view(self, record):
        return Record(record.partition(), record.offset(), record.key(), record.value())

    def poll(self):
        self.consumer.poll(0)

    def seek(self, topic, number, offset):
        self.consumer.seek(self.partition(topic, number, offset))

    def commit(self):
        self.consumer.commit(asynchronous=False)

    def set_paused(self, topic, number, is_paused):
        change = self.consumer.pause if is_paused else self.consumer.resume
        change([self.partition(topic, number)])


class Aiokafka(Application):
    """Its event loop has a thread of its own, and its handlers wait on others."""

    module = stickyrack.aiokafka
    partition = aiokafka.TopicPartition

    def _open(self, group, deserializer, options, settings):
        async def start():
            self.consumer = aiokafka.AIOKafkaConsumer(
                key_deserializer=deserializer,
                value_deserializer=deserializer,
                **self._settings(group) | settings,
            )
            self.member = self.module.attach(self.consumer, **options)
            self.subscribe(list(group.topics))
            await self.consumer.start()

        self._task = None
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(concurrent.futures.ThreadPoolExecutor(16))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(start)

    def subscribe(self, topics):
        self.consumer.subscribe(topics, listener=self._listener(aiokafka.ConsumerRebalanceListener))

    def call(self, function, *arguments):
        async def on_the_loop():
            result = function(*arguments)
            return await result if asyncio.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(on_the_loop(), self._loop).result(DEADLINE_S)

    def run(self, handler, **options):
        async def handle(record):
            await asyncio.to_thread(handler, record)

        async def work():
            self._task = asyncio.current_task()
            with contextlib.suppress(asyncio.CancelledError):
                await self.module.run_workers(self.consumer, handle, **options)

        self.call(work)

    def stop(self):
        if self._task and not self._stop.is_set():
            self._stop.set()
            self._loop.call_soon_threadsafe(self._task.cancel)

    def close(self):
        self.call(self.consumer.stop)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def poll(self):
        self.call(self.consumer.getmany)

    def commit(self):
        return self.consumer.commit()

    def set_paused(self, topic, number, is_paused):
        change = self.consumer.pause if is_paused else self.consumer.resume
        self.call(change, self.partition(topic, number))
