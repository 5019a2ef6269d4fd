"""An administrator's view of a running cluster."""

import functools
import logging
import socket
from contextlib import closing
from dataclasses import dataclass
from typing import cast

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    KafkaException,
    TopicCollection,
)
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewPartitions, NewTopic
from kafka import KafkaAdminClient, TopicPartition  # type: ignore[import-untyped]
from kafka.protocol.metadata import MetadataRequest, MetadataResponse  # type: ignore[import-untyped]

from harness.base import DEADLINE_S, Partition, wait_for
from harness.brokers import RACKS

# librdkafka would print every reconnection to standard error.
CLIENT_LOG = logging.getLogger("librdkafka")
CLIENT_LOG.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Seat:
    """One member, as the coordinator has it."""

    member_id: str
    client_id: str
    instance_id: str | None
    partitions: frozenset[Partition]


@dataclass(frozen=True)
class Description:
    """One group, as the coordinator has it."""

    stable: bool
    kind: str  # "classic" or "consumer"
    protocol: str
    coordinator: int
    seats: list[Seat]


def _knows(address: str, topic: str, partitions: int) -> bool:
    """Asks one node, which an admin client cannot."""
    asked = MetadataRequest.MetadataRequestTopic(name=topic)
    request = MetadataRequest(version=4, topics=[asked], allow_auto_topic_creation=False)
    request.with_header()
    host, port = address.split(":")
    try:
        with socket.create_connection((host, int(port)), DEADLINE_S) as connection:
            connection.sendall(request.encode(header=True, framed=True))
            with connection.makefile("rb") as stream:
                frame = stream.read(int.from_bytes(stream.read(4), "big"))
    except ConnectionRefusedError:
        # A stopped node catches up before it serves again.
        return True
    [found] = MetadataResponse.decode(frame, version=4, header=True).topics
    return len(found.partitions) == partitions


class Cluster:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.admin = self._connect()
        self.nodes = range(1, len(bootstrap.split(",")) + 1)

    def _connect(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.bootstrap}, logger=CLIENT_LOG)

    def _replicas(self, partition: int, count: int) -> list[int]:
        """Preferred leaders rotate over the nodes, and followers come next in the ring."""
        size = len(self.nodes)
        return [self.nodes[(partition + step) % size] for step in range(min(count, size))]

    def create_topic(
        self,
        name: str,
        partitions: int,
        replicas: int | list[list[int]],
        config: dict[str, str] | None = None,
    ) -> None:
        """`replicas` is a count, or for each partition its nodes."""
        if isinstance(replicas, int):
            layout = [self._replicas(partition, replicas) for partition in range(partitions)]
        else:
            layout = replicas
        topic = NewTopic(name, partitions, replica_assignment=layout, config=config or {})
        self.admin.create_topics([topic], operation_timeout=DEADLINE_S)[name].result()
        self._await_partitions(name, partitions)

    def grow_topic(self, name: str, partitions: int) -> None:
        old = self.racks(name)
        layout = [self._replicas(number, len(old[0])) for number in range(len(old), partitions)]
        growth = NewPartitions(name, partitions, replica_assignment=layout)
        self.admin.create_partitions([growth], operation_timeout=DEADLINE_S)[name].result()
        self._await_partitions(name, partitions)

    def move_replicas(self, name: str, layout: list[list[int]]) -> None:
        """Gives each partition these nodes, and waits until it is there."""
        moves = {TopicPartition(name, number): nodes for number, nodes in enumerate(layout)}
        # librdkafka has no such request.
        with closing(KafkaAdminClient(bootstrap_servers=self.bootstrap)) as admin:
            assert admin.alter_partition_reassignments(moves) == dict.fromkeys(moves)
        racks = [[RACKS[node - 1] for node in nodes] for nodes in layout]
        wait_for(lambda: self.racks(name) == racks, f"the replicas of {name} to move")

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name], operation_timeout=DEADLINE_S)[name].result()

    def _await_partitions(self, name: str, partitions: int) -> None:
        """Each node learns of a change in its own time, and a client may ask any of them."""
        for address in self.bootstrap.split(","):
            knows = functools.partial(_knows, address, name, partitions)
            wait_for(knows, f"{address} to know the partitions of {name}")

    def racks(self, topic: str) -> list[list[str]]:
        """For each partition the racks of its replicas, preferred leader first."""
        found = self.admin.describe_topics(TopicCollection([topic]))[topic].result()
        partitions = sorted(found.partitions, key=lambda partition: partition.id)
        return [[RACKS[node.id - 1] for node in partition.replicas] for partition in partitions]

    def committed(self, group: str) -> dict[Partition, int]:
        def ask() -> ConsumerGroupTopicPartitions | None:
            request = [ConsumerGroupTopicPartitions(group)]
            try:
                answer = self.admin.list_consumer_group_offsets(request)[group].result()
            except KafkaException:
                self.admin = self._connect()
                return None
            return cast(ConsumerGroupTopicPartitions, answer)

        found = wait_for(ask, f"the offsets of {group}").topic_partitions or []
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def in_sync(self) -> bool:
        """Whether every replica has caught up, so that another node may stop."""
        topics = self.admin.list_topics(timeout=DEADLINE_S).topics.values()
        return all(
            len(partition.isrs) == len(partition.replicas)
            for topic in topics
            for partition in topic.partitions.values()
        )

    def describe(self, group: str) -> Description | None:
        """None while the coordinator cannot answer."""
        try:
            found = self.admin.describe_consumer_groups([group], request_timeout=10)[group].result()
        except KafkaException:
            # librdkafka would go on asking a node that is no longer the coordinator.
            self.admin = self._connect()
            return None
        seats = [
            Seat(
                member.member_id,
                member.client_id,
                member.group_instance_id or None,
                frozenset(
                    (held.topic, held.partition) for held in member.assignment.topic_partitions
                ),
            )
            for member in found.members
        ]
        return Description(
            found.state == ConsumerGroupState.STABLE,
            found.type.name.lower(),
            found.partition_assignor,
            found.coordinator.id,
            seats,
        )
