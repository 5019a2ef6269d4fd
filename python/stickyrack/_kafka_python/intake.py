"""Reads a consumer for its workers."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from kafka.errors import IllegalStateError
from kafka.util import Timer

from .._attachment import check_shape
from .._errors import InvalidInputError
from .._member import Member
from .._options import WorkerOptions
from .._workers.desk import SOUGHT_UNDER_WORKERS, not_subscribed
from .._workers.threads import READ_S, Crew
from .coordinator import MemberCoordinator
from .spell import Spell

_DESERIALIZERS = ("key_deserializer", "value_deserializer")


class Intake:
    """See `threads.PolledIntake`."""

    def __init__(self, consumer: Any) -> None:
        coordinator = getattr(consumer, "_coordinator", None)
        if not isinstance(coordinator, MemberCoordinator):
            raise InvalidInputError("workers need a KafkaConsumer with stickyrack attached")
        self._consumer = consumer
        self._subscription = consumer._subscription
        self._fetcher = consumer._fetcher
        self._driver, self._reader = coordinator.driver, coordinator.reader
        self.books: Member = self._driver.member
        self.group_id = self.books.group_id
        self.lock: AbstractContextManager[Any] = self.books.lock
        self.decode: Callable[[Any], Any] | None = None

    def begin(self, options: WorkerOptions, on_turn: Callable[[], None]) -> int:
        fetcher = self._fetcher
        check_shape(
            "kafka-python",
            fetcher.PartitionRecords,
            "_deserialize(deserializer,topic,headers,data)",
        )
        if self._consumer._closed:
            raise InvalidInputError("this consumer is closed")
        if not self._subscription.partitions_auto_assigned():
            raise not_subscribed()
        concurrency = self._reader.begin_work(lambda: self.books.work(options, on_turn))
        self._guard_seeks()
        deserializers = [fetcher.config[name] for name in _DESERIALIZERS]
        if any(it is not None for it in deserializers):
            self.decode = _decoder(fetcher.PartitionRecords._deserialize, *deserializers)
            fetcher.config.update(dict.fromkeys(_DESERIALIZERS))
            # What has been fetched may be bound to the deserializers.
            self._driver.call(fetcher.discard, self._subscription.assigned_partitions())
        return concurrency

    def read(self, crew: Crew) -> None:
        if self._consumer._closed:
            # Another thread does the chores, and waits for the handlers.
            return time.sleep(READ_S)
        batches = self._reader.poll_once(Timer(READ_S * 1000), crew.batch_size)
        if not self._subscription.partitions_auto_assigned() and self._subscription.assignment:
            raise not_subscribed()
        for key, records in batches.items():
            rows = [
                (it.offset, hash(it.key), len(it.key or b"") + len(it.value or b""))
                for it in records
            ]
            if spell := self._subscription.assignment.get(key):
                crew.add(key, spell, records, rows)

    def set_full(self, spell: Spell, is_full: bool) -> None:
        with self._subscription._lock:
            spell.set_full(is_full)
        self._fetcher.keep_fetches_short()
        self._driver.wake()

    def retire(self) -> None:
        self._driver.post(self._driver.retire)

    def stop(self) -> None:
        self._driver.failure = None
        if not self._consumer._closed:
            self._driver.call(self.books.stop_for_good)

    def has_ended(self) -> bool:
        if not self.books.ended.done():
            return False
        return self._consumer._closed or not (self._driver.chores or self._driver.failure)

    def _guard_seeks(self) -> None:
        consumer, subscription = self._consumer, self._subscription
        stock_seek = consumer.seek

        def check(*partitions: Any) -> None:
            spells = map(subscription.assignment.get, partitions or list(subscription.assignment))
            if any(isinstance(it, Spell) and it.is_reading for it in spells):
                raise IllegalStateError(SOUGHT_UNDER_WORKERS)

        def seek(partition: Any, offset: Any) -> None:
            check(partition)
            stock_seek(partition, offset)

        def guarded(stock: Callable[..., None]) -> Callable[..., None]:
            def seek_to_side(*partitions: Any) -> None:
                check(*partitions)
                stock(*partitions)

            return seek_to_side

        consumer.seek = seek
        consumer.seek_to_beginning = guarded(consumer.seek_to_beginning)
        consumer.seek_to_end = guarded(consumer.seek_to_end)


def _decoder(
    deserialize: Any, key_deserializer: Any, value_deserializer: Any
) -> Callable[[Any], Any]:
    # They were written for one thread.
    lock = threading.Lock()

    def decode(record: Any) -> Any:
        with lock:
            key = deserialize(None, key_deserializer, record.topic, record.headers, record.key)
            value = deserialize(
                None, value_deserializer, record.topic, record.headers, record.value
            )
        return record._replace(key=key, value=value)

    return decode
