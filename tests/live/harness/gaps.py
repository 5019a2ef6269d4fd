"""Measures how long kept partitions pause while a slow member holds a rebalance open."""

import argparse
import itertools
import signal
import tempfile
import time
from pathlib import Path

from harness.base import now_ms
from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import CLIENTS

HOLD_S = 5
RECORD_INTERVAL_MS = 50
# The stock client at its best: cooperative where it can be, and otherwise its default.
STOCK_STRATEGY = {
    "java": "cooperative-sticky",
    "kafka-python": "cooperative-sticky",
    "confluent-kafka": "cooperative-sticky",
    "platformatic": "cooperative-sticky",
}


def longest_gap_ms(group: Group, client: str) -> int:
    """The longest time between two records of a partition that the member has before and after."""
    group.create_topic(6, replicas=1)
    group.produce(RECORD_INTERVAL_MS)
    measured, slow = group.join(client), group.join(client)
    group.wait_flowing(records=20)
    before, since = measured.held, now_ms()
    group.wait_flowing()
    slow.freeze(until_evicted=False)
    group.start(client)
    group.wait_rebalancing()
    time.sleep(HOLD_S)
    slow.thaw()
    group.settle()
    group.wait_flowing(records=20)
    # An eager assignor may keep nothing, and then the member's pause as a whole is what counts.
    kept = [{partition} for partition in before & measured.held] or [set(group.partitions())]
    records = measured.events("record", since)
    return max(
        int(later["t"] - earlier["t"])
        for partitions in kept
        for earlier, later in itertools.pairwise(
            record for record in records if (record["topic"], record["partition"]) in partitions
        )
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/steps/live gaps", description=__doc__)
    parser.add_argument("--client", action="append", choices=CLIENTS, help="default: all")
    clients = parser.parse_args().client or CLIENTS
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Longest gap in ms on a kept partition, with the rebalance held open for {HOLD_S} s")
    print(f"{'client':<14}{'stickyrack':>12}{'stock':>8}")
    with Brokers(1) as brokers:
        cluster = Cluster(brokers.bootstrap)
        for client in clients:
            gaps = []
            for options in ({}, {"stock": True, "strategy": STOCK_STRATEGY.get(client)}):
                with tempfile.TemporaryDirectory() as folder, Group(cluster, Path(folder)) as group:
                    group.defaults = dict(options)
                    gaps.append(longest_gap_ms(group, client))
            print(f"{client:<14}{gaps[0]:>12}{gaps[1]:>8}", flush=True)


if __name__ == "__main__":
    main()
