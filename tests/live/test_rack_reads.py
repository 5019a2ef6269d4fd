"""Where members really read from, by the brokers' request logs, against the leader's word."""

import itertools
import json
from collections import defaultdict
from typing import NamedTuple

import pytest
from harness.brokers import RACKS, Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import CLIENTS

LOG_REQUESTS = ["-Dorg.slf4j.simpleLogger.log.kafka.request.logger=debug"]
TWO_RACKS = ("az-a", "az-a", "az-b", "az-b", "az-b")
THREE_REPLICAS = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
NO_FOLLOWERS = {"replica.selector.class": None}


class Case(NamedTuple):
    settings: dict
    # Each partition's nodes, the leader first.
    layout: list
    member_racks: tuple
    locality: str | None
    share: str
    fewest_remote: int


CASES = {
    "default": Case(NO_FOLLOWERS, THREE_REPLICAS * 4, RACKS * 2, None, "off-leader-share", 0),
    "default, followers": Case({}, THREE_REPLICAS * 4, RACKS * 2, None, "remote-share", 0),
    # A third of the leaders are in az-c, which has no member.
    "default, two racks": Case(
        NO_FOLLOWERS, THREE_REPLICAS * 5, TWO_RACKS, None, "off-leader-share", 5
    ),
    "leader": Case(NO_FOLLOWERS, THREE_REPLICAS * 5, TWO_RACKS, "leader", "remote-share", 5),
    # Every leader is in az-c, so each member has to fetch from a follower to stay in its rack.
    # The members in az-a have room for six of its eight partitions.
    "replica": Case({}, [[3, 1]] * 8 + [[3, 2]] * 7, TWO_RACKS, "replica", "remote-share", 2),
}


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


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_measured_remote_reads_agree_with_the_reported_share(name, tmp_path):
    settings, layout, member_racks, locality, share, fewest_remote = CASES[name]
    with (
        Brokers(settings=settings, jvm_flags=LOG_REQUESTS) as brokers,
        Group(Cluster(brokers.bootstrap), tmp_path) as group,
    ):
        group.create_topic(len(layout), replicas=layout)
        group.produce()
        for client, rack in zip(itertools.cycle(CLIENTS), member_racks):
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
        reported = group.leader.stats()[share]
        assert reported == pytest.approx(len(remote) / len(layout))
