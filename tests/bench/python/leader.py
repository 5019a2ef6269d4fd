"""The runner for a kafka-python consumer, stock or attached; ../runner.py has the protocol."""

import itertools
import json
import queue
import socket
import statistics
import struct
import sys
import time
from pathlib import Path

from kafka import KafkaConsumer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import GroupIdNotFoundError
from kafka.future import Future
from kafka.protocol.consumer import HeartbeatResponse, JoinGroupResponse, SyncGroupResponse
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import MetadataResponse

PROTOCOL = "cooperative-sticky"


class Stock:
    """The client's own step, from a JoinGroup reply to bytes, on its cached metadata."""

    load_ms = 0

    def __init__(self, consumer, metadata, topics):
        consumer.subscribe(topics)
        consumer._cluster.update_metadata(metadata)
        self._coordinator = consumer._coordinator

    def lead(self, joined):
        start = time.perf_counter()
        shares = self._coordinator._perform_assignment(joined.leader, PROTOCOL, joined.members)
        assignments = {member: share.encode() for member, share in shares.items()}
        return assignments, ms_since(start)


class Attached:
    """An attached consumer, whose link to the coordinator is this object."""

    def __init__(self, consumer, metadata, topics):
        start = time.perf_counter()
        from stickyrack.kafka_python import attach

        self._member = attach(consumer)._member
        self.load_ms = ms_since(start)
        self._metadata = metadata
        self._joins, self._syncs = queue.SimpleQueue(), queue.SimpleQueue()
        self._driver = self._member.driver
        self._driver._courier.link = self
        self._driver.call(self._driver.begin)
        self._ask_to_join = lambda: self._member.subscribe(topics)

    def lead(self, joined):
        self._driver.post(self._ask_to_join)
        self._ask_to_join = self._member.rejoin
        self._joined = joined
        reply = self._joins.get()
        self._driver.post(lambda: reply.success(None))
        assignments, ms = self._syncs.get()
        # The application's part of the round: it has been told of its assignment.
        self._driver.call(lambda: None)
        while self._driver.chores:
            self._driver.call(self._driver.answer, self._driver.chores.popleft(), True)
        return assignments, ms

    def line(self, lane):
        return self

    is_hung_up = False

    async def ask(self, line, request):
        match type(request).__name__:
            case "JoinGroupRequest":
                self._joins.put(reply := Future())
                await reply
                self._start = time.perf_counter()
                return self._joined
            case "MetadataRequest":
                return self._metadata
            case "SyncGroupRequest":
                ms = ms_since(self._start)
                self._syncs.put((dict(map(tuple, request.assignments)), ms))
                # The leader itself is given nothing, so it has nothing to fetch.
                return SyncGroupResponse(error_code=0, assignment=b"")
            case "HeartbeatRequest":
                return HeartbeatResponse(error_code=0)
            case "DescribeGroupsRequest":
                raise GroupIdNotFoundError
        raise NotImplementedError(f"the benchmark's coordinator cannot answer {request}")


def metadata_of(group, address):
    """With one broker for each rack."""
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
        MetadataResponse.MetadataResponseBroker(node, *address, rack)
        for rack, node in brokers.items()
    ]
    response = MetadataResponse(brokers=nodes, topics=topics, version=12)
    return MetadataResponse.decode(response.encode(), version=12)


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


def join_reply(subscriptions, generation):
    leader = next(iter(subscriptions))
    return JoinGroupResponse(
        error_code=0,
        generation_id=generation,
        protocol_name=PROTOCOL,
        leader=leader,
        member_id=leader,
        members=[
            JoinGroupResponse.JoinGroupResponseMember(member_id=member, metadata=subscription)
            for member, subscription in subscriptions.items()
        ],
    )


def by_topic(assignment):
    return dict(map(tuple, ConsumerProtocolAssignment.decode(assignment).assigned_partitions))


def ms_since(start):
    return (time.perf_counter() - start) * 1000


def answer(value):
    print(json.dumps(value), flush=True)


def main(name, group_file):
    # An installed package is compiled. The runner before a first call leaves the checkout so.
    sys.dont_write_bytecode = False
    group = json.loads(Path(group_file).read_text())
    first = group["members"][0]
    # Whatever else the client asks of a broker goes here, and is never answered.
    silent = socket.create_server(("127.0.0.1", 0))
    consumer = KafkaConsumer(
        bootstrap_servers="{}:{}".format(*silent.getsockname()),
        api_version=(4, 0),
        group_id="bench",
        client_rack=first.get("rack", ""),
        partition_assignment_strategy=[CooperativeStickyAssignor],
    )
    kind = Attached if name == "stickyrack" else Stock
    leader = kind(consumer, metadata_of(group, silent.getsockname()), first["topics"])
    subscriptions = {}
    generations = itertools.count(1)

    def lead():
        return leader.lead(join_reply(subscriptions, next(generations)))

    def median_ms(seconds):
        times, end = [], time.monotonic() + seconds
        while len(times) < 3 or time.monotonic() < end:
            times.append(lead()[1])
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
        answer({})
        assignments, ms = lead()
        answer({"ms": ms, "load_ms": leader.load_ms})
        answer({member: by_topic(assignment) for member, assignment in assignments.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
