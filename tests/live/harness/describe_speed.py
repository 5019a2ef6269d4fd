"""Times `stickyrack describe` on one live group and on many: ci/bench describe."""

import argparse
import os
import statistics
import time
from contextlib import ExitStack, closing

from confluent_kafka import Consumer

from harness import describe
from harness.base import unique, wait_for
from harness.brokers import RACKS, Brokers
from harness.cluster import CLIENT_LOG, Cluster
from harness.producer import send

PARTITIONS = 12
GROUPS_A_TOPIC = 10


def start_groups(cluster: Cluster, count: int, stack: ExitStack) -> list[str]:
    """Each has one member, which has committed every partition."""
    topics = [unique("topic") for _ in range(0, count, GROUPS_A_TOPIC)]
    for topic in topics:
        cluster.create_topic(topic, PARTITIONS, 2)
        stack.callback(cluster.delete_topic, topic)
    send(cluster.bootstrap, [(topic, n) for topic in topics for n in range(PARTITIONS)], 1)
    consumers = {}
    for number in range(count):
        settings = {
            "bootstrap.servers": cluster.bootstrap,
            "group.id": (group := unique("group")),
            "client.rack": RACKS[number % len(RACKS)],
            "auto.offset.reset": "earliest",
        }
        consumers[group] = stack.enter_context(closing(Consumer(settings, logger=CLIENT_LOG)))
        consumers[group].subscribe([topics[number // GROUPS_A_TOPIC]])
    for consumer in consumers.values():
        assert len(consumer.consume(PARTITIONS, timeout=120)) == PARTITIONS
        consumer.commit(asynchronous=False)
        consumer.pause(consumer.assignment())
    return list(consumers)


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/bench describe", description=__doc__)
    parser.add_argument("--groups", type=int, default=200)
    parser.add_argument("--runs", type=int, default=40)
    args = parser.parse_args()
    with ExitStack() as stack:
        bootstrap = os.getenv("STICKYRACK_BOOTSTRAP") or stack.enter_context(Brokers()).bootstrap
        groups = start_groups(Cluster(bootstrap), args.groups, stack)
        named = [f"--group={group}" for group in groups]
        wait_for(
            lambda: all(it["best"] for it in describe.report(bootstrap, *named)["groups"]),
            "every group to be stable",
        )
        cases = {"one group": named[:1], f"{len(groups)} named": named, "all, listed": []}
        times: dict[str, list[float]] = {case: [] for case in cases}
        for _ in range(args.runs):
            for case, flags in cases.items():
                started = time.perf_counter()
                describe.run(bootstrap, "--json", *flags).check_returncode()
                times[case].append(time.perf_counter() - started)
        medians = {case: statistics.median(seconds) for case, seconds in times.items()}
        for case, median in medians.items():
            print(f"{case:12} {median * 1000:7.1f} ms {median / medians['one group']:5.1f} times")


if __name__ == "__main__":
    main()
