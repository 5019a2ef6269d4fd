"""What a leader's assignment rests on, and when that has changed, for both adapters."""

from collections.abc import Iterable
from typing import Any

# For each topic, the broker ids of each partition's replicas; no partitions if it does not exist.
Replicas = dict[str, list[list[int]]]


def replicas_in(cluster: Any, topics: Iterable[str], field: str) -> Replicas:
    """Reads a client's `ClusterMetadata`, whose partitions have their replicas in `field`."""
    return {
        topic: [
            getattr(partition, field)
            for _, partition in sorted(cluster._partitions.get(topic, {}).items())
        ]
        for topic in topics
    }


def lags_behind(replicas: Replicas, cluster: Any) -> bool:
    """Whether the broker that told of `replicas` knows fewer partitions than the client does."""
    return any(len(cluster._partitions.get(topic, ())) > len(replicas[topic]) for topic in replicas)


def needs_rebalance(assigned: Replicas, current: Replicas, rack: str | None) -> bool:
    """Broker ids are compared because, unlike racks and leaders, they stay while one is down."""
    if rack:
        return current != assigned
    return any(len(current[topic]) != len(assigned[topic]) for topic in assigned)
