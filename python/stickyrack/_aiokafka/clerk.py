"""Offsets outside the membership: `committed()`, and partitions that are assigned by hand."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from typing import Any

from aiokafka.errors import KafkaError
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from .. import _requests
from . import offsets
from .delivery import Delivery
from .directory import Directory
from .errors import UNKNOWN_TOPIC_OR_PARTITION, client_error, commit_error, may_pass, refusal_in
from .partition import Partition
from .tasks import Tasks

log = logging.getLogger("stickyrack")

_LAST_COMMIT_S = 5


class Clerk:
    def __init__(
        self, consumer: Any, directory: Directory, delivery: Delivery, default_reset: int | None
    ) -> None:
        self._consumer = consumer
        self._directory = directory
        self._delivery = delivery
        self._default_reset = default_reset
        self._line = directory.line_to_coordinator(is_timed=True)
        self._tasks = Tasks(delivery.fail)
        self._serving: asyncio.Task[None] | None = None
        self._last_commits: set[asyncio.Task[None]] = set()
        self._one_commit = asyncio.Lock()
        self._is_closed = False
        self.partitions: list[Partition] = []

    def assign(self, keys: Iterable[TopicPartition]) -> None:
        """Gives up the earlier ones. `serve` starts the new ones."""
        if self._serving is not None:
            self._serving.cancel()
            self._serving = None
            last_commit = self._tasks.spawn(self._commit_last(self.partitions))
            self._last_commits.add(last_commit)
            last_commit.add_done_callback(self._last_commits.discard)
        for partition in self.partitions:
            self._delivery.remove(partition)
        self.partitions = [Partition(key) for key in keys]
        self._delivery.assigned.update((it.key, it) for it in self.partitions)

    def serve(self, has_left: asyncio.Event) -> None:
        """It waits for the member to leave, which commits what was finished before."""
        if self.partitions and self._serving is None:
            self._serving = self._tasks.spawn(self._serve(self.partitions, has_left))

    async def close(self) -> None:
        self.assign(())
        await self._await_last_commits()
        self._is_closed = True
        await self._tasks.close()
        self._line.close()

    async def committed(
        self, keys: Collection[TopicPartition], *, is_stable: bool = False
    ) -> dict[TopicPartition, Any]:
        topics = defaultdict(list)
        for topic, number in keys:
            topics[topic].append(number)

        async def ask() -> offsets.Results:
            group = self._consumer._group_id
            results = await offsets.fetch(self._line, group, topics.items(), is_stable=is_stable)
            if len(results) < len(keys):
                raise ConnectionError("the reply leaves out partitions")
            return [(at, 0 if code == UNKNOWN_TOPIC_OR_PARTITION else code) for at, code in results]

        results = await self._persist(ask, lambda code: client_error(code, "OffsetFetch failed"))
        return {TopicPartition(*at[:2]): OffsetAndMetadata(at[2], "") for at, _ in results}

    async def commit(self, wanted: Mapping[TopicPartition, Any]) -> None:
        topics: dict[str, list[tuple[int, int, int, str | None]]] = defaultdict(list)
        for (topic, number), (offset, metadata) in wanted.items():
            topics[topic].append((number, offset, -1, metadata))
        group, request = self._consumer._group_id, _requests.Commit("", -1, [*topics.items()])
        if topics:
            async with self._one_commit:
                await self._persist(
                    lambda: offsets.commit(self._line, group, None, request), commit_error
                )

    async def _serve(self, partitions: list[Partition], has_left: asyncio.Event) -> None:
        await has_left.wait()
        await self._await_last_commits()
        while not (committed := await self._try_committed(partitions)):
            await asyncio.sleep(self._consumer._retry_backoff_ms / 1000)
        for it in partitions:
            it.reported = committed[it.key].offset
            if not it.was_sought:
                it.move(*((it.reported,) if it.reported >= 0 else (None, self._default_reset)))
            self._delivery.begin(it)
        while self._consumer._enable_auto_commit:
            await asyncio.sleep(self._consumer._auto_commit_interval_ms / 1000)
            await self._commit_finished(partitions)

    async def _try_committed(self, partitions: list[Partition]) -> dict[TopicPartition, Any]:
        try:
            return await self.committed([it.key for it in partitions], is_stable=True)
        except KafkaError as error:
            self._delivery.fail(error)
            return {}

    async def _commit_finished(self, partitions: list[Partition]) -> None:
        finished = {it: self._delivery.hands.finished(it) for it in partitions}
        due = {it: at for it, at in finished.items() if at is not None and at != it.reported}
        try:
            await self.commit({it.key: (offset, "") for it, offset in due.items()})
        except KafkaError as error:
            log.warning("group %r: an auto-commit failed: %r", self._consumer._group_id, error)
        else:
            for partition, offset in due.items():
                partition.reported = offset

    async def _commit_last(self, partitions: list[Partition]) -> None:
        if self._consumer._enable_auto_commit:
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._commit_finished(partitions), _LAST_COMMIT_S)

    async def _await_last_commits(self) -> None:
        if self._last_commits:
            await asyncio.wait(self._last_commits)

    async def _persist(
        self, send: Callable[[], Awaitable[offsets.Results]], error_of: Callable[[int], Exception]
    ) -> offsets.Results:
        """As in aiokafka, it tries until the error is one that cannot pass."""
        while not self._is_closed:
            try:
                results = await send()
                if not (code := next((code for _, code in results if code), None)):
                    return results
            except Exception as error:
                log.warning("group %r: will ask again after %r", self._consumer._group_id, error)
                code = refusal_in(error)
            if code and not may_pass(code):
                raise error_of(code)
            self._line.close()
            self._directory.forget_coordinator()
            await asyncio.sleep(self._consumer._retry_backoff_ms / 1000)
        raise KafkaError("the consumer has been stopped")
