"""Kafka's classic group protocol for one group, as a state machine with no I/O and no clock."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from . import _native

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Coordinator",
    "Description",
    "ErrorCode",
    "JoinReply",
    "JoinedMember",
    "MemberDescription",
    "RebalanceRecord",
    "SyncReply",
]


class ErrorCode(enum.IntEnum):
    """Kafka's error codes, with their numbers on the wire. They are answers, not exceptions."""

    UNKNOWN_SERVER_ERROR = -1
    NONE = 0
    COORDINATOR_NOT_AVAILABLE = 15
    ILLEGAL_GENERATION = 22
    INCONSISTENT_GROUP_PROTOCOL = 23
    UNKNOWN_MEMBER_ID = 25
    INVALID_SESSION_TIMEOUT = 26
    REBALANCE_IN_PROGRESS = 27
    NON_EMPTY_GROUP = 68
    GROUP_ID_NOT_FOUND = 69
    MEMBER_ID_REQUIRED = 79
    GROUP_MAX_SIZE_REACHED = 81
    FENCED_INSTANCE_ID = 82


class JoinedMember(NamedTuple):
    """A member as its leader sees it, in the shape that `Assignor.assign` takes."""

    member_id: str
    metadata: bytes
    instance_id: str | None


@dataclass(frozen=True)
class JoinReply:
    """The answer to the JoinGroup that carried `token`. Only the leader gets `members`."""

    token: int
    error: ErrorCode
    protocol_type: str | None
    protocol_name: str | None
    generation: int
    leader: str
    skip_assignment: bool
    member_id: str
    members: list[JoinedMember]


@dataclass(frozen=True)
class SyncReply:
    """The answer to the SyncGroup that carried `token`."""

    token: int
    error: ErrorCode
    protocol_type: str | None
    protocol_name: str | None
    assignment: bytes


@dataclass(frozen=True)
class MemberDescription:
    """A member at one moment. `awaited`: the join phase is waiting for it."""

    member_id: str
    instance_id: str | None
    client_id: str
    client_host: str
    metadata: bytes
    assignment: bytes
    awaited: bool


@dataclass(frozen=True)
class Description:
    """A group at one moment, oldest member first."""

    state: Literal["Empty", "PreparingRebalance", "CompletingRebalance", "Stable", "Dead"]
    generation: int
    protocol_type: str | None
    protocol_name: str | None
    leader: str | None
    members: list[MemberDescription]


@dataclass(frozen=True)
class RebalanceRecord:
    """Who caused the rebalance that leads to `generation`, why, and whom it waited for in vain."""

    generation: int
    cause: str
    member_id: str
    instance_id: str | None
    client_id: str
    reason: str | None
    started_ms: int
    ended_ms: int | None
    absent: list[str]


class Coordinator:
    """One group's coordinator. Threads may share it: calls take turns, and release the GIL.

    `settings` has Kafka's own keys, such as `group.max.size`. `now_ms` is on any one clock.
    """

    # The native methods read their arguments by name from `locals()`, and name any that is wrong.

    def __init__(self, settings: Mapping[str, int | str] | None = None) -> None:
        self._native = _native.Coordinator({} if settings is None else settings)

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Goes on exactly where `snapshot` was taken. A damaged one raises `InvalidInputError`."""
        coordinator = cls.__new__(cls)
        coordinator._native = _native.Coordinator.restore(snapshot)
        return coordinator

    def handle_join(
        self,
        now_ms: int,
        token: int,
        *,
        protocols: Mapping[str, bytes],
        member_id: str = "",
        instance_id: str | None = None,
        client_id: str = "",
        client_host: str = "",
        session_timeout_ms: int | None = None,
        rebalance_timeout_ms: int | None = None,
        protocol_type: str | None = None,
        version: int | None = None,
        reason: str | None = None,
    ) -> None:
        """JoinGroup, answered through `poll_replies` under `token`.

        `protocols` is in order of preference. The timeouts, the protocol type and the version
        default to a Java consumer's.
        """
        self._native.join(locals())

    def handle_sync(
        self,
        now_ms: int,
        token: int,
        *,
        member_id: str,
        generation: int,
        instance_id: str | None = None,
        assignments: Mapping[str, bytes] | None = None,
        protocol_type: str | None = None,
        protocol_name: str | None = None,
    ) -> None:
        """SyncGroup, answered through `poll_replies`. The leader's has the assignments."""
        assignments = {} if assignments is None else assignments
        self._native.sync(locals())

    def handle_heartbeat(
        self, now_ms: int, *, member_id: str, generation: int, instance_id: str | None = None
    ) -> ErrorCode:
        """Heartbeat."""
        return ErrorCode(self._native.heartbeat(locals()))

    def handle_commit(
        self,
        now_ms: int,
        *,
        member_id: str,
        generation: int,
        instance_id: str | None = None,
        transactional: bool = False,
    ) -> ErrorCode:
        """Whether an OffsetCommit, or with `transactional` a TxnOffsetCommit, may be stored."""
        return ErrorCode(self._native.commit(locals()))

    def handle_leave(
        self, now_ms: int, members: Iterable[tuple[str, str | None]], *, reason: str | None = None
    ) -> list[ErrorCode]:
        """LeaveGroup for each (member id, instance id). An empty member id goes by instance id."""
        return list(map(ErrorCode, self._native.leave(locals())))

    def handle_delete(self, now_ms: int) -> ErrorCode:
        """DeleteGroups: an empty group becomes dead."""
        return ErrorCode(self._native.delete(locals()))

    def handle_timeout(self, now_ms: int) -> None:
        """Acts on every deadline up to `now_ms`. Every request does this first."""
        self._native.timeout(locals())

    def handle_failover(self, now_ms: int) -> None:
        """Takes over after `restore`: deadlines start again, and waiting tokens are forgotten."""
        self._native.failover(locals())

    def poll_replies(self) -> list[JoinReply | SyncReply]:
        """Takes the answers that are ready. Call it after every `handle_*`."""
        replies: list[JoinReply | SyncReply] = []
        for (is_join, token, code, kind, name), rest in self._native.poll_replies():
            head = (token, ErrorCode(code), kind, name)
            if is_join:
                generation, leader, skip, member_id, members = rest
                joined = [JoinedMember(*member) for member in members]
                replies.append(JoinReply(*head, generation, leader, skip, member_id, joined))
            else:
                replies.append(SyncReply(*head, rest))
        return replies

    def poll_timeout(self) -> int | None:
        """When to call `handle_timeout`, if there is any deadline."""
        return self._native.poll_timeout()

    def describe(self) -> Description:
        """The group and its members."""
        state, generation, kind, name, leader, members = self._native.describe()
        described = [MemberDescription(*member) for member in members]
        return Description(state, generation, kind, name, leader, described)

    def rebalances(self) -> list[RebalanceRecord]:
        """The latest 64 rebalances, oldest first."""
        return [RebalanceRecord(*record) for record in self._native.rebalances()]

    def snapshot(self) -> bytes:
        """The whole state, which `restore` reads in any language and any later release."""
        return self._native.snapshot()

    def close(self) -> None:
        """Frees the group now. Later calls raise `ClosedError`; closing twice is harmless."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
