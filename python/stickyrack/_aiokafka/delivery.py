"""Hands records to the application, in place of aiokafka's fetcher."""

import asyncio
import itertools
import math
from collections.abc import Awaitable, Callable, Collection
from time import monotonic
from typing import Any

from aiokafka import errors
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.structs import TopicPartition

from .._workers.desk import SOUGHT_UNDER_WORKERS
from .hands import Hands, Reader
from .partition import Partition
from .source import ISOLATION_LEVELS

# An application that never awaits anything else would keep heartbeats from the event loop.
_TURN_S = 0.005


class Delivery(Fetcher):
    """It inherits only the look-ups of `end_offsets` and its kin."""

    # The driver sets these.
    plan_fetches: Callable[[], None]
    close: Callable[[], Awaitable[None]]

    def __init__(self, consumer: Any) -> None:
        self._client = consumer._client
        self._loop: asyncio.AbstractEventLoop = consumer._loop
        self._retry_backoff = consumer._retry_backoff_ms / 1000
        self._isolation_level = ISOLATION_LEVELS.get(consumer._isolation_level)
        self.hands = Hands(self._loop, self.move)
        # The partitions that the application knows of.
        self.assigned: dict[TopicPartition, Partition] = {}
        # For whom the next call reads.
        self.reader: Reader
        # As in aiokafka, `getmany` waits past its timeout for the first assignment.
        self.awaits_assignment = False
        self.is_over = False
        self.has_workers = False
        # The next read raises it. Then `after_error` is called.
        self.error: BaseException | None = None
        self.after_error: Callable[[], None] | None = None
        self._ready: dict[Partition, None] = {}
        self._waiters: set[asyncio.Future[None]] = set()
        self._deliver_until = 0.0
        self._yield_at = 0.0
        # Before this time a record can be handed over with no other check.
        self._attend_at = 0.0
        self._read_at = monotonic()

    def is_awaited(self) -> bool:
        return bool(self._waiters)

    def silent_s(self) -> float:
        return 0.0 if self._waiters or self.has_workers else monotonic() - self._read_at

    def deliver_until(self, time: float) -> None:
        has_lapsed = self._deliver_until <= monotonic()
        self._deliver_until, self._attend_at = time, 0.0
        if has_lapsed:
            self.wake()

    def fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self.wake()

    def check_errors(self) -> None:
        if self.error is not None:
            error, self.error = self.error, None
            after_error, self.after_error = self.after_error, None
            if after_error:
                after_error()
            raise error

    def wake(self) -> None:
        self._attend_at = 0.0
        for waiter in self._waiters:
            _resolve(waiter)

    def update(self, partition: Partition) -> None:
        """Follows any change in a partition."""
        has_any = partition.records is not None or partition.error is not None
        if has_any and partition.is_reading and not (partition.paused or partition.is_full):
            self._ready[partition] = None
            self.wake()
        else:
            self._ready.pop(partition, None)
        if not partition.is_fetching:
            self.plan_fetches()

    def begin(self, partition: Partition) -> None:
        partition.is_reading = True
        if partition.position is None and partition.reset is None:
            partition.error = errors.NoOffsetForPartitionError(partition.key)
        self.update(partition)

    def halt(self, partition: Partition) -> None:
        partition.is_reading, partition.records = False, None
        self.update(partition)

    def remove(self, partition: Partition) -> None:
        self.halt(partition)
        partition.end_waits()
        if self.assigned.get(partition.key) is partition:
            del self.assigned[partition.key]

    def find(self, key: TopicPartition) -> Partition:
        if key not in self.assigned:
            raise errors.IllegalStateError(f"No current assignment for partition {key}")
        return self.assigned[key]

    def move(self, partition: Partition, position: int | None, reset: int | None = None) -> None:
        partition.move(position, reset)
        self.update(partition)
        self.plan_fetches()

    def seek_to(self, key: TopicPartition, offset: int) -> None:
        self._find_to_seek(key).was_sought = True
        self.move(self.find(key), offset)

    def request_offset_reset(self, keys: Collection[TopicPartition], side: int) -> Awaitable[Any]:
        partitions = [self._find_to_seek(key) for key in keys]
        for partition in partitions:
            partition.was_sought = True
            self.move(partition, None, side)
        return asyncio.gather(*(partition.wait_for_position() for partition in partitions))

    async def next_record(self, keys: Collection[TopicPartition]) -> Any:
        reader = self.reader
        while True:
            now = self._read_at = monotonic()
            if now >= self._attend_at and not await self._may_deliver():
                if self.is_over:
                    raise errors.ConsumerStoppedError
                await self._wait(math.inf)
                continue
            for partition in self._ready:
                if not keys or partition.key in keys:
                    break
            else:
                await self._wait(math.inf)
                continue
            if (records := partition.records) is None:
                raise self._take_error(partition)
            try:
                record = next(records, None)
            except Exception:
                self.move(partition, records.next_fetch_offset)
                raise
            partition.position = records.next_fetch_offset
            if record is not None:
                self.hands.held.setdefault(reader, {}).setdefault(partition, record.offset)
                return record
            partition.records = None
            self.update(partition)

    async def fetched_records(
        self, keys: Collection[TopicPartition], timeout: float = 0, max_records: int | None = None
    ) -> dict[TopicPartition, list[Any]]:
        reader, deadline = self.reader, monotonic() + timeout
        self.hands.batch_readers.add(reader)
        if self.is_over:
            raise errors.ConsumerStoppedError
        while True:
            self._read_at = monotonic()
            if await self._may_deliver() and (batches := self._take(reader, keys, max_records)):
                return batches
            if self.awaits_assignment and not self.is_over:
                await self._wait(math.inf)
                deadline = monotonic() + timeout
            elif self.is_over or monotonic() >= deadline:
                # The caller may come straight back.
                self._yield_at = self._attend_at = 0.0
                return {}
            else:
                await self._wait(deadline - monotonic())

    def _find_to_seek(self, key: TopicPartition) -> Partition:
        partition = self.find(key)
        if self.has_workers and partition.is_reading:
            raise errors.IllegalStateError(SOUGHT_UNDER_WORKERS)
        return partition

    def _take(
        self, reader: Reader, keys: Collection[TopicPartition], room: int | None
    ) -> dict[TopicPartition, list[Any]]:
        """An error waits for the next call if there are records to return."""
        batches: dict[TopicPartition, list[Any]] = {}
        for partition in [it for it in self._ready if not keys or it.key in keys]:
            if (records := partition.records) is not None:
                batch: list[Any] = []
                try:
                    batch.extend(itertools.islice(records, room))
                except Exception as error:
                    partition.error = error
                partition.position = records.next_fetch_offset
                if batch:
                    batches[partition.key] = batch
                    self.hands.held.setdefault(reader, {}).setdefault(partition, batch[0].offset)
                if room is not None and (room := room - len(batch)) == 0:
                    break
                partition.records = None
                self.update(partition)
            if partition.error is not None and not batches:
                raise self._take_error(partition)
        return batches

    def _take_error(self, partition: Partition) -> Exception:
        error, partition.error = partition.error, None
        assert error is not None
        del self._ready[partition]
        self.begin(partition)
        return error

    async def _may_deliver(self) -> bool:
        if monotonic() >= self._yield_at:
            await asyncio.sleep(0)
            self._yield_at = monotonic() + _TURN_S
        self.check_errors()
        if self.is_over:
            return False
        self._attend_at = min(self._yield_at, self._deliver_until)
        return monotonic() < self._deliver_until

    async def _wait(self, seconds: float) -> None:
        waiter = self._loop.create_future()
        timer = self._loop.call_later(seconds, _resolve, waiter) if seconds < math.inf else None
        self._waiters.add(waiter)
        try:
            await waiter
        finally:
            self._waiters.discard(waiter)
            self._read_at = monotonic()
            self._yield_at = self._read_at + _TURN_S
            if timer:
                timer.cancel()


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
