"""The client's coordinator, with a subscribed consumer's commits going through the member.

For partitions that were assigned by hand it stays as it is.
"""

import threading
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

from kafka import errors
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.future import Future
from kafka.structs import ConsumerGroupMetadata, MemberState, OffsetAndMetadata, TopicPartition

from .driver import Driver
from .fetcher import PromptFetcher
from .reader import Reader
from .spell import Spell

Offsets = Mapping[TopicPartition, OffsetAndMetadata]
Callback = Callable[[Offsets, object], object]


class MemberCoordinator(ConsumerCoordinator):
    def set_up(self, driver: Driver, reader: Reader, fetcher: PromptFetcher) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self.driver = driver
        self.reader = reader
        self._fetcher = fetcher

    def commit_offsets_async(self, offsets: Offsets, callback: Callback | None = None) -> Future:
        if not self._subscription.partitions_auto_assigned():
            return super().commit_offsets_async(offsets, callback)
        offsets = self._prepare_commit(offsets)
        future = self._manager.call_soon(self.driver.commit, offsets)
        self.call_back_later(future, offsets, callback)
        return future

    def commit_offsets_sync(self, offsets: Offsets, timeout_ms: float | None = None) -> None:
        if not self._subscription.partitions_auto_assigned():
            super().commit_offsets_sync(offsets, timeout_ms)
            return
        offsets = self._prepare_commit(offsets)
        limit_ms = self.config["request_timeout_ms"] if timeout_ms is None else timeout_ms
        self._net.run(lambda: self._manager.wait_for(self.driver.commit(offsets), limit_ms))

    def call_back_later(self, future: Future, offsets: Offsets, callback: Callback | None) -> None:
        """The application's next `poll`, commit or `close` makes the call."""
        callback = callback or self.config["default_offset_commit_callback"]

        def note(result: object) -> None:
            self.completed_offset_commits.append((callback, offsets, result))
            self.driver.wake()

        future.add_both(note)

    def refresh_committed_offsets_if_needed(self, timeout_ms: float | None = None) -> bool:
        """The member has found them before a partition shows."""
        if self._subscription.partitions_auto_assigned():
            return True
        return bool(super().refresh_committed_offsets_if_needed(timeout_ms))

    async def fetch_committed_offsets_async(self, *arguments: Any, **keywords: Any) -> Any:
        """No heartbeats keep this connection alive."""
        self._fetcher.close_idle_connections()
        return await super().fetch_committed_offsets_async(*arguments, **keywords)

    def group_metadata(self) -> ConsumerGroupMetadata:
        if not self._subscription.partitions_auto_assigned():
            return super().group_metadata()
        if self._manager.closed or threading.current_thread() is self._net._io_thread:
            self.driver.member.transactional()
            return self._describe_member()
        # One that only looks at `state` has no transaction for which to wait out a join.
        reader = self.reader
        waits = reader.has_delivered or reader.is_in_listener
        reader.has_delivered = reader.has_records_in_hand
        return self._net.run(self._describe_held_member, waits)

    def close(self, autocommit: bool = True, timeout_ms: float | None = None) -> None:
        limit_ms = self.config["request_timeout_ms"] if timeout_ms is None else timeout_ms
        try:
            self.reader.stop(autocommit, limit_ms)
            if self._subscription.partitions_auto_assigned():
                self._invoke_completed_offset_commit_callbacks()
            else:
                super().close(autocommit, timeout_ms)
        except BaseException:
            # The consumer counts as closed already, and would skip this.
            self._client.close()
            raise

    def _prepare_commit(self, offsets: Offsets) -> Offsets:
        if not all(
            isinstance(partition, TopicPartition) and isinstance(at, OffsetAndMetadata)
            for partition, at in offsets.items()
        ):
            raise TypeError("offsets must be dict[TopicPartition, OffsetAndMetadata]")
        for partition, at in offsets.items():
            if not isinstance(at.offset, SupportsIndex):
                raise TypeError(f"the offset for {partition} must be an int, not {at.offset!r}")
        if self._manager.closed:
            raise errors.IllegalStateError("KafkaConsumer is closed")
        self._invoke_completed_offset_commit_callbacks()
        for partition, at in () if self.driver.member.has_workers else offsets.items():
            if isinstance(spell := self._subscription.assignment.get(partition), Spell):
                spell.finish_up_to(at)
        return dict(offsets)

    async def _describe_held_member(self, waits: bool) -> ConsumerGroupMetadata:
        await self.driver.hold_generation(waits)
        return self._describe_member()

    def _describe_member(self) -> ConsumerGroupMetadata:
        member = self.driver.member
        member_id, generation = self.driver.identity()
        state = MemberState.STABLE if member.identity()[1] >= 0 else MemberState.UNJOINED
        return ConsumerGroupMetadata(
            self.group_id,
            generation,
            member_id,
            self.group_instance_id,
            MemberState.REBALANCING if member.is_joining() else state,
        )
