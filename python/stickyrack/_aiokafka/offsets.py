"""OffsetCommit and OffsetFetch, which the member and the clerk both send."""

from collections.abc import Iterable
from typing import Any

from .. import _requests
from .._member import Position
from . import apis
from .errors import RefusedError
from .line import Line

# Each partition, with its error code.
Results = list[tuple[Position, int]]


async def commit(
    line: Line, group: str, instance_id: str | None, request: _requests.Commit
) -> Results:
    def entry(number: int, offset: int, epoch: int, metadata: str | None) -> dict[str, Any]:
        return {"number": number, "offset": offset, "epoch": epoch, "metadata": metadata or ""}

    reply = await line.send(
        apis.OFFSET_COMMIT,
        group=group,
        generation=request.generation,
        member_id=request.member_id,
        instance_id=instance_id,
        retention_ms=-1,
        topics=[
            {"name": name, "partitions": [entry(*it) for it in partitions]}
            for name, partitions in request.topics
        ],
    )
    return [
        ((topic.name, it.number, -1, -1, None), it.code)
        for topic in reply.topics
        for it in topic.partitions
    ]


async def fetch(
    line: Line, group: str, topics: Iterable[tuple[str, list[int]]], *, is_stable: bool
) -> Results:
    wanted = [{"name": name, "partitions": numbers} for name, numbers in topics]
    reply = await line.send(apis.OFFSET_FETCH, group=group, topics=wanted, is_stable=is_stable)
    if reply.code:
        raise RefusedError(reply.code)
    return [(_position(topic, it), it.code) for topic in reply.topics for it in topic.partitions]


def _position(topic: Any, it: Any) -> Position:
    return topic.name, it.number, it.offset, -1 if it.epoch is None else it.epoch, it.metadata
