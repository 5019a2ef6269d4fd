"""What the core's member asks a driver to send. Fields mean what they mean in Kafka's protocol.

The driver adds the group id, and the instance id where the version has one.
"""

from typing import NamedTuple


class Join(NamedTuple):
    """Offer `protocol` first, then any stock protocols, for `topics`."""

    member_id: str
    session_ms: int
    rebalance_ms: int
    reason: str
    protocol: str
    subscription: bytes
    topics: list[str]


class Sync(NamedTuple):
    """With `assignments` of None this member leads under a stock protocol: run that assignor."""

    member_id: str
    generation: int
    protocol: str
    assignments: list[tuple[str, bytes]] | None


class Heartbeat(NamedTuple):
    member_id: str
    generation: int


class Leave(NamedTuple):
    member_id: str
    reason: str


class Commit(NamedTuple):
    """Each topic has its partitions' number, offset, leader epoch and metadata."""

    member_id: str
    generation: int
    topics: list[tuple[str, list[tuple[int, int, int, str | None]]]]


class Offsets(NamedTuple):
    """OffsetFetch, for stable offsets."""

    topics: list[tuple[str, list[int]]]


class Metadata(NamedTuple):
    """It creates no topic, and asks for topic ids."""

    topics: list[str]


class Describe(NamedTuple):
    """DescribeGroups, with instance ids."""


Request = Join | Sync | Heartbeat | Leave | Commit | Offsets | Metadata | Describe
