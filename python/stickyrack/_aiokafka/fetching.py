"""Fills the partitions' buffers, and looks up their ends. It goes on through a rebalance."""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from aiokafka import errors
from aiokafka.consumer.fetcher import OffsetResetStrategy, PartitionRecords
from aiokafka.record.memory_records import MemoryRecords

from . import errors as codes
from .delivery import Delivery
from .directory import Directory
from .partition import Partition
from .source import Source
from .tasks import Tasks

log = logging.getLogger("stickyrack")

# A fetch waits so long for its broker's other partitions to be read. Without them it could be a
# long poll on quiet ones, which the busy ones would have to sit out. aiokafka has the same wait.
_GATHER_S = 0.1
_FIRST_BACKOFF_S, _LAST_BACKOFF_S = 0.025, 1.0
_FAILURES_A_LINE = 60
_LEAST_REPLICA_LEASE_S = 1.0


class Fetching:
    def __init__(
        self, consumer: Any, directory: Directory, delivery: Delivery, doubt: Callable[[], None]
    ) -> None:
        self._consumer = consumer
        self._loop: asyncio.AbstractEventLoop = consumer._loop
        self._directory = directory
        self._delivery = delivery
        self._doubt = doubt
        policy = OffsetResetStrategy.from_str(consumer._auto_offset_reset)
        self.default_reset: int | None = None if policy == OffsetResetStrategy.NONE else policy
        self._sources: dict[int, Source] = {}
        self._tasks = Tasks(delivery.fail)
        self._refresh: asyncio.Task[None] | None = None
        self._alarm: asyncio.Handle | None = None
        self._is_plan_due = False
        self._is_open = False

    def open(self) -> None:
        self._is_open = True
        self.plan_soon()

    async def close(self) -> None:
        self._is_open = False
        if self._alarm:
            self._alarm.cancel()
        await self._tasks.close()
        for source in self._sources.values():
            source.close()

    def plan_soon(self) -> None:
        """Whatever can make a partition ready for a request ends by calling this."""
        if self._is_open and not self._is_plan_due:
            self._is_plan_due = True
            self._loop.call_soon(self._plan)

    def _plan(self) -> None:
        self._is_plan_due = False
        if not self._is_open:
            return
        now, wake_times = time.monotonic(), []
        unplaced: dict[int, list[Partition]] = defaultdict(list)
        wanted: dict[int, list[Partition]] = defaultdict(list)
        gathered_at: dict[int, float] = defaultdict(float)
        for it in self._delivery.assigned.values():
            if now < it.not_before:
                wake_times.append(it.not_before)
            elif it.position is None:
                if it.reset is not None and not it.is_resetting:
                    unplaced[self._directory.leaders.get(it.key, -1)].append(it)
            elif it.is_reading and not it.paused and not it.is_fetching:
                node = self._route(it, now)
                if it.records is None and it.error is None:
                    wanted[node].append(it)
                else:
                    gathered_at[node] = max(gathered_at[node], it.fetched_at + _GATHER_S)
        if leaderless := unplaced.pop(-1, []) + wanted.pop(-1, []):
            self._retry(leaderless, "it has no leader")
        for node, partitions in unplaced.items():
            for it in partitions:
                it.is_resetting = True
            self._tasks.spawn(self._place(self._source(node), partitions))
        for node, partitions in wanted.items():
            source, is_urgent = self._source(node), any(it.is_urgent for it in partitions)
            if source.fetch is not None:
                if is_urgent:
                    source.hurry(self._tasks)
            elif is_urgent or now >= gathered_at[node]:
                self._begin_fetch(source, partitions)
            else:
                wake_times.append(gathered_at[node])
        if self._alarm:
            self._alarm.cancel()
        if wake_times:
            self._alarm = self._loop.call_later(min(wake_times) - now, self.plan_soon)

    def _route(self, partition: Partition, now: float) -> int:
        if partition.replica and now >= partition.replica[1]:
            partition.replica, partition.is_urgent = None, True
        if partition.replica:
            return partition.replica[0]
        return self._directory.leaders.get(partition.key, -1)

    def _source(self, node: int) -> Source:
        if node not in self._sources:
            self._sources[node] = Source(self._consumer, self._directory, node)
        return self._sources[node]

    def _begin_fetch(self, source: Source, partitions: list[Partition]) -> None:
        def ended(_: object) -> None:
            source.fetch = None
            for it in partitions:
                it.is_fetching = False
            self._plan()

        # The broker serves them in order, and gives only the first a batch of any size.
        random.shuffle(partitions)
        for it in partitions:
            it.is_fetching, it.is_urgent = True, False
        offsets = {it: it.position for it in partitions if it.position is not None}
        source.fetch = self._tasks.spawn(self._fetch(source, offsets))
        source.fetch.add_done_callback(ended)

    async def _fetch(self, source: Source, offsets: dict[Partition, int]) -> None:
        try:
            answers = await source.read(offsets)
        except Exception as error:
            return self._retry(offsets, f"broker {source.node}: {error!r}")
        for partition, offset in offsets.items():
            if partition.position != offset or not partition.is_reading:
                continue
            if (answer := answers.get(partition)) is None:
                self._retry([partition], f"broker {source.node} left it out")
            elif answer.code:
                self._refused(source, partition, offset, answer.code)
            else:
                self._accept(source, partition, answer)

    def _accept(self, source: Source, partition: Partition, answer: Any) -> None:
        consumer, now = self._consumer, time.monotonic()
        partition.failures = 0
        partition.highwater, partition.lso = answer.highwater, answer.last_stable
        partition.timestamp = int(time.time() * 1000)
        if answer.replica not in (None, -1, source.node):
            lease_s = max(consumer._client._metadata_max_age_ms / 1000, _LEAST_REPLICA_LEASE_S)
            partition.replica, partition.is_urgent = (answer.replica, now + lease_s), True
        # With no whole batch it is asked for again, where aiokafka would skip a record.
        if answer.records and (batches := MemoryRecords(answer.records)).has_next():
            partition.fetched_at = now
            partition.records = PartitionRecords(
                partition.key,
                batches,
                [(it.producer, it.offset) for it in answer.aborted],
                partition.position,
                consumer._key_deserializer,
                consumer._value_deserializer,
                consumer._check_crcs,
                source.isolation,
            )
            self._delivery.update(partition)

    def _refused(self, source: Source, partition: Partition, offset: int, code: int) -> None:
        if code in codes.TOPIC_MAY_BE_GONE:
            self._doubt()
        if code == codes.TOPIC_AUTHORIZATION_FAILED:
            partition.error = errors.TopicAuthorizationFailedError(partition.key.topic)
            self._delivery.update(partition)
        elif code == codes.OFFSET_OUT_OF_RANGE:
            partition.not_before = time.monotonic() + _LAST_BACKOFF_S
            self._tasks.spawn(self._check_range(source, partition, offset))
            return
        self._retry([partition], codes.label(code))

    async def _check_range(self, source: Source, partition: Partition, offset: int) -> None:
        """A follower or a deposed leader may have a shorter log. Only a leader lists offsets."""
        try:
            start, end = [
                (await source.list_ends({partition: side}, isolation=0))[partition]
                for side in (OffsetResetStrategy.EARLIEST, OffsetResetStrategy.LATEST)
            ]
        except Exception:
            return self._retry([partition], f"broker {source.node} does not lead it")
        if start <= offset <= end:
            return self._retry([partition], codes.label(codes.OFFSET_OUT_OF_RANGE))
        partition.not_before = 0
        if partition.position == offset:
            if self.default_reset is None:
                partition.error = errors.OffsetOutOfRangeError({partition.key: offset})
            else:
                log.warning("offset %d of %s is out of range, and is reset", offset, partition.key)
                partition.move(None, self.default_reset)
        self._delivery.update(partition)

    async def _place(self, source: Source, partitions: list[Partition]) -> None:
        sides = {it: it.reset for it in partitions if it.reset is not None}
        try:
            ends = await source.list_ends(sides, source.isolation)
            cause = f"broker {source.node} lists no offset for it"
        except Exception as error:
            ends, cause = {}, f"broker {source.node}: {error!r}"
        finally:
            for it in partitions:
                it.is_resetting = False
        for partition, side in sides.items():
            if partition not in ends:
                self._retry([partition], cause)
            elif partition.reset == side:
                partition.move(ends[partition])
        self.plan_soon()

    def _retry(self, partitions: Iterable[Partition], cause: str) -> None:
        """From the leader, with fresh metadata, after a rest. One failure is a leader's move."""
        noted = []
        for it in partitions:
            if it.failures % _FAILURES_A_LINE == 1:
                noted.append(f"{it.key.topic}-{it.key.partition}")
            rest_s = min(_FIRST_BACKOFF_S * 2 ** min(it.failures, 16), _LAST_BACKOFF_S)
            it.replica, it.is_urgent, it.not_before = None, True, time.monotonic() + rest_s
            it.failures += 1
        if noted:
            log.warning("could not fetch %s, and will try again: %s", ", ".join(noted), cause)
        if self._refresh is None or self._refresh.done():
            self._refresh = self._tasks.spawn(self._find_leaders())
        self.plan_soon()

    async def _find_leaders(self) -> None:
        try:
            await self._directory.describe({key.topic for key in self._delivery.assigned})
        except Exception as error:
            log.debug("could not look up the partitions' leaders: %r", error)
        self.plan_soon()
