"""The member's and the leader's steps on raw bytes, which any client can plug in."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from . import _native
from ._group_file import group_file_path, write_group_file
from ._options import MemberOptions, for_member

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger("stickyrack")


class Assignor:
    """One consumer's assignor. It remembers what that consumer held, so each needs its own.

    Threads may share it: calls take turns, and release the GIL.
    """

    def __init__(self, **options: Unpack[MemberOptions]) -> None:
        self._group_file = group_file_path(options.pop("group_file", None))
        self._native = _native.Assignor(for_member(options))

    @property
    def name(self) -> str:
        """The protocol name to offer in JoinGroup."""
        return self._native.name

    @property
    def cooperative(self) -> bool:
        """Whether a member may keep its partitions while it rejoins."""
        return self._native.cooperative

    def subscription(
        self,
        topics: Iterable[str],
        *,
        rack: str | None = None,
        owned: Iterable[tuple[str, int]] = (),
    ) -> bytes:
        """The bytes for JoinGroup. `owned` is what this member is consuming at this moment."""
        return self._native.subscription(topics, rack, owned)

    def on_assignment(self, generation: int, assignment: bytes) -> list[tuple[str, int]]:
        """Takes the bytes from every SyncGroup, and returns this member's partitions."""
        return self._native.on_assignment(generation, assignment)

    def must_rejoin(self) -> bool:
        """Whether the last assignment asks for a second round, even with nothing to revoke."""
        return self._native.must_rejoin()

    @staticmethod
    def subscribed_topics(subscriptions: Iterable[bytes]) -> list[str]:
        """The topics that the leader needs metadata for."""
        return _native.subscribed_topics(subscriptions)

    def assign(
        self,
        members: Iterable[tuple[str, bytes, str | None]],
        topics: Mapping[str, int | Sequence[Sequence[int]]],
        racks: Mapping[int, str | None] | None = None,
    ) -> dict[str, bytes]:
        """The leader's step: each member's bytes for SyncGroup. It logs one line.

        `members` has each member's id, subscription and instance id. A topic is a partition count,
        or for each partition its replicas' broker ids, preferred leader first. `racks` has the rack
        of each live broker.
        """
        assignments, report, group_file = self._native.assign(
            members, topics, {} if racks is None else racks, self._group_file is not None
        )
        if report:
            line, has_warnings = report
            log.log(logging.WARNING if has_warnings else logging.INFO, "%s", line)
        if self._group_file and group_file:
            write_group_file(self._group_file, group_file)
        return assignments

    def stats(self) -> dict[str, float]:
        """The counters, by the names that they have in every language."""
        return dict(self._native.stats())
