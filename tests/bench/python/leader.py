"""The runner for kafka-python's assignors; ../runner.py has the protocol."""

import json
import statistics
import struct
import sys
import time
from pathlib import Path

from kafka.cluster import ClusterMetadata
from kafka.protocol.consumer import JoinGroupResponse
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import MetadataResponse


class Stickyrack:
    """As in the adapter, the time includes reading the replicas out of the client's metadata."""

    def __init__(self):
        from stickyrack import Assignor

        self._assignor = Assignor()

    def assign(self, cluster, members):
        return self._assignor.assign(
            [(member.member_id, member.metadata, member.group_instance_id) for member in members],
            {
                topic: [partitions[number].replica_nodes for number in range(len(partitions))]
                for topic, partitions in cluster._partitions.items()
            },
            {broker.node_id: broker.rack for broker in cluster.brokers()},
        )


def load(name):
    if name == "kafka-python":
        from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor

        return CooperativeStickyAssignor()
    return Stickyrack()


def cluster_of(group):
    """One broker for each rack, in the metadata cache of a client that is connected to nothing."""
    brokers = {}
    topic_type = MetadataResponse.MetadataResponseTopic

    def partition(index, racks):
        replicas = [brokers.setdefault(rack, len(brokers)) for rack in racks]
        return topic_type.MetadataResponsePartition(
            partition_index=index, leader_id=replicas[0], replica_nodes=replicas, isr_nodes=replicas
        )

    topics = []
    for name, layout in group["topics"].items():
        replica_racks = [[None]] * layout if isinstance(layout, int) else layout
        partitions = [partition(index, racks) for index, racks in enumerate(replica_racks)]
        topics.append(topic_type(name=name, partitions=partitions))
    nodes = [
        MetadataResponse.MetadataResponseBroker(node, "", 0, rack) for rack, node in brokers.items()
    ]
    response = MetadataResponse(brokers=nodes, topics=topics, version=9)
    cluster = ClusterMetadata(bootstrap_servers=[])
    cluster.update_metadata(MetadataResponse.decode(response.encode(), version=9))
    return cluster


def encode(member, owned, generation):
    generation = generation if owned else -1
    return ConsumerProtocolSubscription(
        version=3,
        topics=member["topics"],
        user_data=struct.pack(">i", generation),
        owned_partitions=sorted(owned.items()),
        generation_id=generation,
        rack_id=member.get("rack"),
    ).encode()


def joined(name, subscriptions):
    """The client decodes for its own assignor. Ours is handed bytes, and pays for decoding."""
    read = ConsumerProtocolSubscription.decode if name == "kafka-python" else bytes
    return [
        JoinGroupResponse.JoinGroupResponseMember(member_id=member, metadata=read(subscription))
        for member, subscription in subscriptions.items()
    ]


def by_topic(assignment):
    sent = assignment if isinstance(assignment, bytes) else assignment.encode()
    return dict(map(tuple, ConsumerProtocolAssignment.decode(sent).assigned_partitions))


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return result, (time.perf_counter() - start) * 1000


def answer(value):
    print(json.dumps(value), flush=True)


def main(name, group_file):
    group = json.loads(Path(group_file).read_text())
    cluster = cluster_of(group)
    assignor, load_ms = timed(load, name)
    subscriptions = {}

    def median_ms(seconds):
        times, end = [], time.monotonic() + seconds
        while len(times) < 3 or time.monotonic() < end:
            times.append(timed(assignor.assign, cluster, joined(name, subscriptions))[1])
        return statistics.median(times)

    for request in map(json.loads, sys.stdin):
        if "seconds" in request:
            median_ms(request["seconds"])
            answer({"ms": median_ms(request["seconds"])})
            continue
        subscriptions = {
            member["id"]: encode(member, request["owned"][member["id"]], request["generation"])
            for member in group["members"]
            if member["id"] in request["owned"]
        }
        members = joined(name, subscriptions)
        answer({})
        result, ms = timed(assignor.assign, cluster, members)
        answer({"ms": ms, "load_ms": load_ms})
        answer({member: by_topic(assignment) for member, assignment in result.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
