"""One broker that records come from."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from . import apis
from .directory import Directory
from .errors import RefusedError
from .line import Line
from .partition import Partition
from .tasks import Tasks

ISOLATION_LEVELS = {"read_uncommitted": 0, "read_committed": 1}


class Source:
    """A broker answers a connection's requests in order, so all else goes beside the long poll."""

    def __init__(self, consumer: Any, directory: Directory, node: int) -> None:
        self.node = node
        self.isolation = ISOLATION_LEVELS[consumer._isolation_level]
        self.fetch: asyncio.Task[None] | None = None
        self._consumer = consumer
        self._line, self._spare, self._side = (directory.line_to(node) for _ in range(3))
        self._hurrying: asyncio.Task[None] | None = None
        self._unwanted: asyncio.Task[None] | None = None

    def hurry(self, tasks: Tasks) -> None:
        """Drops the fetch in flight, unless it returns before another connection is ready."""
        self._unwanted = self.fetch
        if self._hurrying is None or self._hurrying.done():
            self._hurrying = tasks.spawn(self._supersede())

    async def _supersede(self) -> None:
        # Without a second connection the fetch just runs its course.
        with contextlib.suppress(Exception):
            await self._spare.open()
            if self._unwanted is not None and self._unwanted.cancel():
                self._line.close()
                self._line, self._spare = self._spare, self._line

    async def read(self, offsets: Mapping[Partition, int]) -> dict[Partition, Any]:
        """By topic id where possible, so that no record comes from a topic's namesake."""
        consumer = self._consumer
        limits = {"log_start": -1, "max_bytes": consumer._max_partition_fetch_bytes}
        topics: dict[tuple[str, int], list[Any]] = defaultdict(list)
        known: dict[tuple[str | int, int], Partition] = {}
        for it, offset in offsets.items():
            name, number = it.key
            entry = {"number": number, "offset": offset, "epoch": -1, "last_epoch": -1, **limits}
            topics[name, it.topic_id].append(entry)
            known[name, number] = known[it.topic_id, number] = it
        reply = await self._line.send(
            apis.FETCH_BY_ID if all(it.topic_id for it in offsets) else apis.FETCH_BY_NAME,
            replica=-1,
            wait_ms=consumer._fetch_max_wait_ms,
            min_bytes=consumer._fetch_min_bytes,
            max_bytes=consumer._fetch_max_bytes,
            isolation=self.isolation,
            session=0,
            session_epoch=-1,
            topics=[
                {"name": name, "id": id, "partitions": it} for (name, id), it in topics.items()
            ],
            forgotten=[],
            rack=consumer._client_rack or "",
        )
        if reply.code:
            raise RefusedError(reply.code)
        return {
            known[topic.name or topic.id, answer.number]: answer
            for topic in reply.topics
            for answer in topic.partitions
        }

    async def list_ends(
        self, sides: Mapping[Partition, int], isolation: int
    ) -> dict[Partition, int]:
        found = await list_offsets(self._side, {it.key: at for it, at in sides.items()}, isolation)
        return {it: found[it.key] for it in sides if it.key in found}

    def close(self) -> None:
        for line in (self._line, self._spare, self._side):
            line.close()


async def list_offsets(
    line: Line, sides: Mapping[tuple[str, int], int], isolation: int
) -> dict[tuple[str, int], int]:
    """It leaves out those that the broker refuses."""
    topics: dict[str, list[Any]] = defaultdict(list)
    for (name, number), side in sides.items():
        topics[name].append({"number": number, "epoch": -1, "timestamp": side})
    reply = await line.send(
        apis.LIST_OFFSETS,
        replica=-1,
        isolation=isolation,
        topics=[{"name": name, "partitions": wanted} for name, wanted in topics.items()],
    )
    return {
        (topic.name, answer.number): answer.offset
        for topic in reply.topics
        for answer in topic.partitions
        if not answer.code and answer.offset >= 0
    }
