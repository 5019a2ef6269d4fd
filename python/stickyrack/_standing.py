"""What a member can conclude about its place in the group, for both adapters.

A broker answers one connection's requests in order, and holds a JoinGroup until everyone has
joined. So the adapters join on a connection of their own, while heartbeats and commits go on.
Those may then cross the join, and get an error that only says that the generation has moved on.
"""

import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

log = logging.getLogger("stickyrack")

NONE = 0
UNKNOWN_TOPIC_OR_PARTITION = 3
ILLEGAL_GENERATION = 22
UNKNOWN_MEMBER_ID = 25
REBALANCE_IN_PROGRESS = 27
MEMBER_ID_REQUIRED = 79
FENCED_INSTANCE_ID = 82


class CrossedJoinError(Exception):
    """A commit met this member's own join. It is sent again when the join has ended."""


class Standing:
    """Times are from `time.monotonic`."""

    def __init__(self, session_timeout_ms: float) -> None:
        self._session_s = session_timeout_ms / 1000
        self._confirmed_at = -math.inf
        self._join_ends_at = -math.inf

    def begin_join(self) -> None:
        self._join_ends_at = math.inf

    def end_join(self) -> None:
        self._join_ends_at = time.monotonic()

    def confirm(self, sent_at: float) -> None:
        """The coordinator knew this member when it got a request sent at that time."""
        self._confirmed_at = max(self._confirmed_at, sent_at)

    @property
    def lapsed(self) -> bool:
        """Whether the session may have expired unnoticed, and others may have the partitions."""
        return time.monotonic() - self._confirmed_at > self._session_s

    def judge_heartbeat(self, code: int, sent_at: float) -> int:
        """The error code that the client should act on."""
        if sent_at > self._join_ends_at:
            if code in (NONE, REBALANCE_IN_PROGRESS):
                self.confirm(sent_at)
            return code
        if code in (NONE, REBALANCE_IN_PROGRESS, ILLEGAL_GENERATION):
            self.confirm(sent_at)
            return NONE
        # If the member is really out, the join or the next heartbeat will say so.
        return NONE if code in (UNKNOWN_MEMBER_ID, FENCED_INSTANCE_ID) else code

    def judge_commit(
        self,
        topics: Iterable[tuple[str, Iterable[tuple[int, int]]]],
        sent_at: float,
        is_kept: Callable[[str, int], bool],
    ) -> list[Any]:
        """A commit response's topics with the error codes that the client should act on."""

        def judge(topic: str, partition: int, code: int) -> tuple[int, int]:
            if (
                code in (REBALANCE_IN_PROGRESS, ILLEGAL_GENERATION)
                and sent_at <= self._join_ends_at
            ):
                raise CrossedJoinError
            # The clients retry this error, which would hold up the revocation of a deleted topic.
            if code == UNKNOWN_TOPIC_OR_PARTITION and not is_kept(topic, partition):
                log.warning("could not commit %r partition %d: it is gone", topic, partition)
                return partition, NONE
            return partition, code

        return [(topic, [judge(topic, *result) for result in results]) for topic, results in topics]


def fenced_message(group_id: str, instance_id: str | None) -> str:
    return (
        f"another consumer joined group {group_id!r} with the group_instance_id {instance_id!r},"
        " so this one is fenced and must be closed; give each running consumer its own id"
    )


def log_joined(group_id: str, generation: int, member_id: str, protocol: str) -> None:
    log.debug(
        "group %(group)r: joined generation %(generation)d as %(member_id)r under %(protocol)r",
        {"group": group_id, "generation": generation, "member_id": member_id, "protocol": protocol},
    )
