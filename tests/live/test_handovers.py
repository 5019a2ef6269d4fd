"""Retiring, and what a fast handover costs in heartbeats. `ci/bench handover` has its speed."""

import itertools
import statistics

import pytest
from choices import in_ci
from harness.base import now_ms
from harness.member import CLIENTS


@pytest.mark.parametrize("client", CLIENTS)
def test_a_retiring_member_reads_on_until_it_has_handed_over(group, client):
    group.create_topic(4)
    group.produce()
    retiring, slow = group.start(client), group.start("kafkajs")
    before, since = group.settle(), now_ms()

    slow.freeze(until_evicted=False)
    retiring.command("retire")
    group.wait_rebalancing()
    group.wait_flowing(records=4, holdings={retiring: before[retiring]})
    assert not retiring.events("revoking", since)

    retiring.expected = False
    slow.thaw()
    retiring.wait_stopped()
    assert retiring.partitions("revoked", since) == before[retiring]
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", in_ci("java", "kafkajs"))
def test_a_member_beats_twice_a_second_and_a_rebalance_adds_few(group, client):
    group.create_topic(4)
    proxy = group.proxy()
    group.join(client, bootstrap=proxy.bootstrap)

    def settled_beats():
        """The times of five beats, once the burst after the last SyncGroup is over."""
        calm = proxy.requests("SyncGroup")[-1].t + 1500
        group.wait_for(lambda: len(proxy.requests("Heartbeat", calm)) >= 5, "five heartbeats")
        return [beat.t for beat in proxy.requests("Heartbeat", calm)]

    gaps = [later - earlier for earlier, later in itertools.pairwise(settled_beats())]
    assert 450 <= statistics.median(gaps) < 2000

    since = now_ms()
    group.join("kafkajs")
    until = settled_beats()[-1]
    beats = [beat for beat in proxy.requests("Heartbeat", since) if beat.t <= until]
    assert len(beats) <= (until - since) / 500 + 15
