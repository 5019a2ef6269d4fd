"""One partition, for one spell of ownership."""

import asyncio
from typing import Any

from aiokafka.structs import TopicPartition


class Partition:
    """It also stands in for aiokafka's `TopicPartitionState`, whose names it shares."""

    def __init__(self, key: TopicPartition, topic_id: int = 0) -> None:
        self.key = key
        self.topic_id = topic_id
        # The next offset to deliver. Without one, `reset` may say which end to look up.
        self.position: int | None = None
        self.reset: int | None = None
        self.was_sought = False
        # The last offset that whoever commits has heard of.
        self.reported = -1
        self.is_reading = False
        self.paused = False
        # The workers want no more for now. One fetch is still kept ready for them.
        self.is_full = False

        # What waits for the application: aiokafka's `PartitionRecords`, or an error.
        self.records: Any = None
        self.error: Exception | None = None
        self.fetched_at = 0.0
        self.highwater: int | None = None
        self.lso: int | None = None
        self.timestamp: int | None = None

        self.is_fetching = False
        self.is_resetting = False
        # It does not wait for a fetch that is in flight.
        self.is_urgent = True
        self.failures = 0
        self.not_before = 0.0
        # The follower that the leader named, and until when.
        self.replica: tuple[int, float] | None = None
        self._waiters: list[asyncio.Future[None]] = []

    @property
    def has_valid_position(self) -> bool:
        return self.position is not None

    def wait_for_position(self) -> "asyncio.Future[None]":
        self._waiters = [waiter for waiter in self._waiters if not waiter.done()]
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    def move(self, position: int | None, reset: int | None = None) -> None:
        self.position, self.reset = position, reset
        self.records = self.error = None
        if position is not None:
            self.end_waits()

    def end_waits(self) -> None:
        while self._waiters:
            if not (waiter := self._waiters.pop()).done():
                waiter.set_result(None)
