"""The consumer's own assignors, which stay on offer while a group migrates."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.protocol import ConsumerProtocol


class StockAssignors:
    def __init__(self, assignors: Iterable[Any]) -> None:
        self._assignors = {assignor.name: assignor for assignor in assignors}

    def __bool__(self) -> bool:
        return bool(self._assignors)

    def offers(self, topics: Sequence[str]) -> list[tuple[str, bytes]]:
        return [(name, _encoded(it.metadata(set(topics)))) for name, it in self._assignors.items()]

    def assign(self, protocol: str, members: Any, metadata: Any) -> list[tuple[str, bytes]]:
        """From the replies to JoinGroup and Metadata."""
        decode = ConsumerProtocol.METADATA.decode
        subscriptions = {member.member_id: decode(member.subscription) for member in members}
        assignments = self._assignors[protocol].assign(_cluster(metadata), subscriptions)
        return [(member_id, _encoded(given)) for member_id, given in assignments.items()]

    def note_assignment(self, protocol: str, assignment: bytes) -> None:
        if assignment and protocol in self._assignors:
            self._assignors[protocol].on_assignment(ConsumerProtocol.ASSIGNMENT.decode(assignment))


def _cluster(metadata: Any) -> Any:
    def row(partition: Any) -> tuple[Any, ...]:
        return tuple(vars(partition)[key] for key in _PARTITION)

    cluster = ClusterMetadata()
    if metadata is not None:
        version_1 = SimpleNamespace(
            API_VERSION=1,
            controller_id=metadata.controller,
            brokers=[(it.node, it.host, it.port, it.rack) for it in metadata.brokers],
            topics=[
                (it.code, it.name, it.is_internal, [*map(row, it.partitions)])
                for it in metadata.topics
            ],
        )
        cluster.update_metadata(version_1)
    return cluster


_PARTITION = ("code", "number", "leader", "replicas", "in_sync")


def _encoded(message: Any) -> bytes:
    return message if isinstance(message, bytes) else bytes(message.encode())
