"""Consumers in three languages share one group on a real cluster, while members join and leave."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import LANGUAGES, Member
from harness.predict import Holdings, by_topic

PARTITIONS = 12
TOPIC = "orders"
# Who joins, in order, and in which rack. The first leads until it leaves.
CAST = (("java", "az-a"), ("kafka-python", "az-b"), ("kafkajs", "az-c"), ("aiokafka", "az-a"))


def _numbers(partitions: frozenset[tuple[str, int]]) -> str:
    return " ".join(map(str, by_topic(partitions).get(TOPIC, []))) or "-"


def _show(group: Group, before: Holdings) -> None:
    racks = group.cluster.racks(TOPIC)
    row = "    {:<17} {:<7} {:<5} {:<27} {:<27} {}".format
    print(row("member", "", "rack", "owns", "gained", "cross-rack"))
    remote_count = 0
    for member, held in group.holdings().items():
        remote = frozenset(part for part in held if member.rack not in racks[part[1]])
        remote_count += len(remote)
        gained = held - before.get(member, frozenset())
        columns = map(_numbers, (held, gained, remote))
        print(row(member.name, LANGUAGES[member.client], member.rack, *columns))
    print(f"    cross-rack: {remote_count} of {PARTITIONS} ({remote_count / PARTITIONS:.0%})\n")


def _step(group: Group, before: Holdings) -> None:
    """Settles after a change, and holds the result against the core's own prediction."""
    after = group.settle()
    group.note_stable()
    _show(group, before)
    assert after == group.predict(before), "this is not the assignment that the core predicts"
    group.wait_flowing()


def _leave(group: Group, member: Member) -> None:
    before = group.holdings()
    print(f"{member} leaves")
    member.stop()
    _step(group, before)


def play(group: Group) -> None:
    group.create_topic(PARTITIONS, name=TOPIC)
    group.produce()
    print(f"Topic {TOPIC} has {PARTITIONS} partitions, each with replicas in two of the racks.\n")
    for client, rack in CAST:
        before = group.holdings()
        print(f"{group.start(client, rack=rack)} joins in {rack}")
        _step(group, before)
    for member in group.members[:2]:
        _leave(group, member)
    verdict = group.verify()
    print(f"All {verdict.records} records were read once, and no partition ever had two owners.")


def main() -> None:
    argparse.ArgumentParser(prog="ci/demo", description=__doc__).parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Apache Kafka: three brokers, in the racks az-a, az-b and az-c.")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="stickyrack-demo-") as folder,
            Brokers() as brokers,
            Group(Cluster(brokers.bootstrap), Path(folder)) as group,
        ):
            play(group)
    except (AssertionError, TimeoutError) as failure:
        sys.exit(f"The demo failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
