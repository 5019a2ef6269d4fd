"""The core behind kafka-python's assignor interface."""

from collections.abc import Iterable, Sequence
from typing import Any

from kafka.cluster import ClusterMetadata
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor, RebalanceProtocol

from .._assignor import Assignor


class PartitionAssignor(AbstractPartitionAssignor):
    """Subscriptions and assignments stay bytes here: the core reads and writes them far faster than
    the client does, and one member's unreadable bytes do not fail the group.
    """

    def __init__(self, core: Assignor, rack: str | None = None) -> None:
        self.core = core
        self.rack = rack

    @property
    def name(self) -> str:
        return self.core.name

    def supported_protocols(self) -> list[RebalanceProtocol]:
        cooperative = [RebalanceProtocol.COOPERATIVE] if self.core.cooperative else []
        return [*cooperative, RebalanceProtocol.EAGER]

    def metadata(self, topics: Iterable[str], owned: Iterable[tuple[str, int]] = ()) -> bytes:
        return self.core.subscription(topics, rack=self.rack, owned=owned)

    def on_assignment(self, assignment: bytes, generation: int) -> list[tuple[str, int]]:
        return self.core.on_assignment(generation, assignment)

    def assign(self, cluster: ClusterMetadata, members: Sequence[Any]) -> dict[str, bytes]:
        return self.core.assign(
            [(member.member_id, member.metadata, member.group_instance_id) for member in members],
            {
                topic: [partitions[number].replica_nodes for number in range(len(partitions))]
                for topic, partitions in cluster._partitions.items()
            },
            {broker.node_id: broker.rack for broker in cluster.brokers()},
        )
