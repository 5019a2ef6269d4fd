"""The consumer's own assignors, which a migrating member keeps on offer."""

import copy
from collections.abc import Iterable
from typing import Any

from kafka.cluster import ClusterMetadata
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor, RebalanceProtocol
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from .. import _requests


class StockProtocols:
    def __init__(self, assignors: Iterable[AbstractPartitionAssignor]) -> None:
        self._assignors = {assignor.name: assignor for assignor in assignors}
        self._members: list[Any] = []
        self._metadata: Any = None
        self._generation = -1

    @property
    def has_eager(self) -> bool:
        return not all(map(_is_cooperative, self._assignors.values()))

    def offer(self, join: _requests.Join) -> list[tuple[str, Any]]:
        for assignor in filter(_is_cooperative, self._assignors.values()):
            # It claims what it was last assigned, which must be what the member claims.
            claims = ConsumerProtocolSubscription.decode(join.subscription).owned_partitions
            owned = [(claim.topic, claim.partitions) for claim in claims]
            assignor.on_assignment(ConsumerProtocolAssignment(0, owned, b""), self._generation)
        return [(name, it.metadata(set(join.topics))) for name, it in self._assignors.items()]

    def assign(self, protocol: str) -> list[tuple[str, Any]]:
        cluster = ClusterMetadata()
        if self._metadata:
            cluster.update_metadata(self._metadata)
        members = list(map(copy.copy, self._members))
        for member in members:
            member.metadata = ConsumerProtocolSubscription.decode(member.metadata)
        return list(self._assignors[protocol].assign(cluster, members).items())

    def note_members(self, members: list[Any]) -> None:
        if self._assignors:
            self._members = members

    def note_metadata(self, response: Any) -> None:
        if self._assignors:
            self._metadata = response

    def note_assignment(self, sync: _requests.Sync, assignment: bytes) -> None:
        self._generation = sync.generation
        if assignment and (assignor := self._assignors.get(sync.protocol)):
            assignor.on_assignment(ConsumerProtocolAssignment.decode(assignment), sync.generation)


def _is_cooperative(assignor: AbstractPartitionAssignor) -> bool:
    return RebalanceProtocol.COOPERATIVE in assignor.supported_protocols()
