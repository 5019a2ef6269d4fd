"""Where members really read from, by the brokers' request logs, against the leader's word."""

import json
from collections import defaultdict

import pytest
from harness.brokers import RACKS, Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import CLIENTS

LOG_REQUESTS = ["-Dorg.slf4j.simpleLogger.log.kafka.request.logger=debug"]
MEMBER_RACKS = ("az-a", "az-a", "az-b", "az-b", "az-b")
THREE_REPLICAS = [[1, 2, 3], [2, 3, 1], [3, 1, 2]] * 5

# locality: (the brokers' settings, each partition's nodes, the fewest remote partitions possible)
CLUSTERS = {
    # Every leader is in az-c, so each member has to fetch from a follower to stay in its rack.
    # The members in az-a have room for six of its eight partitions.
    "replica": ({}, [[3, 1]] * 8 + [[3, 2]] * 7, 2),
    # Without follower fetching only the leaders count, and a third of them are in az-c.
    "leader": ({"replica.selector.class": None}, THREE_REPLICAS, 5),
    "nearest": ({"replica.selector.class": None}, THREE_REPLICAS, 5),
}
SHARES = {"replica": "remote-share", "leader": "remote-share", "nearest": "off-leader-share"}


def sources(brokers, starts):
    """For each (client id, partition) the racks that have sent it records since `starts`."""
    racks = defaultdict(set)
    for node in brokers.ids:
        for line in brokers.log(node).read_bytes()[starts[node] :].split(b"\n")[1:-1]:
            _, _, text = line.partition(b"Completed request:")
            if b'"requestApiKeyName":"FETCH"' not in text:
                continue
            request = json.loads(text)
            client = request["requestHeader"]["clientId"]
            for topic in request["response"]["responses"]:
                for partition in topic["partitions"]:
                    if partition["recordsSizeInBytes"]:
                        racks[client, partition["partitionIndex"]].add(RACKS[node - 1])
    return racks


@pytest.mark.parametrize(
    "locality",
    ["replica", *(pytest.param(each, marks=pytest.mark.long) for each in ("leader", "nearest"))],
)
def test_measured_remote_reads_agree_with_the_reported_share(locality, tmp_path):
    settings, layout, fewest_remote = CLUSTERS[locality]
    with (
        Brokers(settings=settings, jvm_flags=LOG_REQUESTS) as brokers,
        Group(Cluster(brokers.bootstrap), tmp_path) as group,
    ):
        group.create_topic(len(layout), replicas=layout)
        group.produce()
        for client, rack in zip(CLIENTS, MEMBER_RACKS, strict=True):
            group.start(client, rack=rack, locality=locality)
        holdings = group.settle()
        group.wait_flowing(records=4)
        starts = {node: brokers.log(node).stat().st_size for node in brokers.ids}
        group.wait_flowing(records=8)
        served = sources(brokers, starts)

        reads = {
            (member, number): served[member.name, number]
            for member, held in holdings.items()
            for _, number in held
        }
        assert all(reads.values()), reads
        remote = [read for read, racks in reads.items() if racks != {read[0].rack}]
        assert len(remote) == fewest_remote, reads
        reported = group.leader.stats()[SHARES[locality]]
        assert reported == pytest.approx(len(remote) / len(layout))
