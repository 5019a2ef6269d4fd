"""Stock Java and librdkafka members share a cooperative group with ours, whoever leads."""

import pytest
from choices import in_ci
from harness.member import CLIENTS

STOCK_CLIENTS = ("java", "confluent-kafka")
STOCK = {"stock": True, "strategy": "cooperative-sticky"}


@pytest.mark.parametrize("client", STOCK_CLIENTS)
def test_a_stock_member_leads(group, client):
    # The racks of partitions differ, so the leader heeds them, but each has a replica in az-b:
    # librdkafka can pass remote partitions from member to member without end (docs/clients.md).
    group.create_topic(14, replicas=[[1, 2], [2, 3]] * 7)
    group.produce()
    group.join(client, rack="az-b", **STOCK)
    ours = [group.start(follower, rack="az-b") for follower in CLIENTS]
    assert {len(held) for held in group.settle().values()} == {2}
    group.wait_flowing()
    ours[0].stop()
    assert group.verify().repeated_records == 0
    assert not any(member.events("led") for member in ours)


@pytest.mark.parametrize("client", in_ci("kafka-python"))
def test_we_lead_stock_members(group, client):
    group.create_topic(9)
    group.produce()
    leader = group.join(client, rack="az-a")
    for follower, rack in zip(STOCK_CLIENTS, ("az-b", "az-c"), strict=True):
        before = group.holdings()
        group.join(follower, rack=rack, **STOCK)
        assert group.holdings() == group.predict(before)
        group.wait_flowing()
    assert group.leader is leader
    assert group.verify().repeated_records == 0
