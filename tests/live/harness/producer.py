"""A steady stream of records."""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from harness.base import DEADLINE_S, Partition
from harness.cluster import CLIENT_LOG

VALUE = b"x" * 100
KEYS = 5


def send(bootstrap: str, partitions: Iterable[Partition], records: int) -> None:
    client = Producer({"bootstrap.servers": bootstrap, "logger": CLIENT_LOG})
    errors: list[KafkaError | None] = []
    for topic, partition in partitions:
        for _ in range(records):
            client.produce(
                topic, VALUE, partition=partition, on_delivery=lambda error, _: errors.append(error)
            )
    assert client.flush(DEADLINE_S) == 0 and not any(errors), set(map(str, errors))


class SteadyProducer:
    """Sends one record to each of `partitions()` every `interval_ms`, until it is stopped.

    Keys repeat unevenly, so that workers finish records out of their order.
    """

    def __init__(
        self, bootstrap: str, partitions: Callable[[], Iterable[Partition]], interval_ms: int
    ) -> None:
        # For each partition, the offset after the last record that the broker acknowledged.
        self.ends: dict[Partition, int] = {}
        # Records a second that some partitions get beside that.
        self.extra: dict[Partition, float] = {}
        self._random = random.Random(0)
        self._partitions = partitions
        self._interval_s = interval_ms / 1000
        self._client = Producer(
            {
                "bootstrap.servers": bootstrap,
                "acks": "all",
                "topic.metadata.refresh.interval.ms": 2000,
                "message.timeout.ms": 30000,
                "logger": CLIENT_LOG,
            }
        )
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        stopping, now = False, time.monotonic()
        while not stopping:
            # One more round follows the stop, so that whoever holds a partition reads its end.
            stopping = self._stopping.wait(self._interval_s)
            last, now = now, time.monotonic()
            for partition in self._partitions():
                rate = self.extra.get(partition, 0)
                for _ in range(1 + int(now * rate) - int(last * rate)):
                    self._send(*partition)
            self._client.poll(0)

    def _send(self, topic: str, partition: int) -> None:
        key = str(self._random.randrange(KEYS))
        # A partition that has just been added is unknown until the next metadata.
        with contextlib.suppress(KafkaException):
            self._client.produce(
                topic, VALUE, key=key, partition=partition, on_delivery=self._delivered
            )

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        topic, number, offset = message.topic(), message.partition(), message.offset()
        if error is None and topic is not None and number is not None and offset is not None:
            self.ends[topic, number] = max(self.ends.get((topic, number), 0), offset + 1)

    def stop(self, *, flush: bool = True) -> None:
        self._stopping.set()
        self._thread.join()
        if not flush:
            self._client.purge()
        self._client.flush(DEADLINE_S if flush else 0)
