"""Consumers in three languages share one group on a real cluster, while members join and leave."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from harness import plugin
from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import LANGUAGES, Member
from harness.predict import Holdings, by_topic

PARTITIONS = 12
TOPIC = "orders"
# For each group protocol, who joins, in order. In a classic group the first leads until it leaves.
CASTS = {
    "classic": ("java", "kafka-python", "kafkajs", "aiokafka"),
    "consumer": ("java", "confluent-kafka", "platformatic", "java"),
}
SEATS = ("az-a", "az-b", "az-c", "az-a")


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
    _show(group, before)
    assert after == group.predict(before), "this is not the assignment that the core predicts"
    group.wait_flowing()
    group.note_stable()


def _leave(group: Group, member: Member) -> None:
    before = group.holdings()
    print(f"{member} leaves")
    member.stop()
    _step(group, before)


def play(group: Group, protocol: str) -> None:
    if protocol == "consumer":
        group.defaults = dict(plugin.MEMBER)
        print("The brokers assign, with stickyrack's plugin. The consumers are all stock.")
    group.create_topic(PARTITIONS, name=TOPIC)
    group.produce()
    print(f"Topic {TOPIC} has {PARTITIONS} partitions, each with replicas in two of the racks.\n")
    for client, rack in zip(CASTS[protocol], SEATS, strict=True):
        before = group.holdings()
        print(f"{group.start(client, rack=rack)} joins in {rack}")
        _step(group, before)
    for member in group.members[:2]:
        _leave(group, member)
    verdict = group.verify(
        careless=[each for each in group.started if each.client == "platformatic"]
    )
    print(f"All {verdict.records} records were read, and no partition ever had two owners.")
    if verdict.repeated_records:
        print(f"{verdict.repeated_records} were read again: the stock platformatic client rewinds.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/demo", description=__doc__)
    parser.add_argument(
        "--protocol",
        choices=CASTS,
        default="classic",
        help="consumer: a KIP-848 group, on brokers with the plugin",
    )
    protocol = parser.parse_args().protocol
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Apache Kafka: three brokers, in the racks az-a, az-b and az-c.")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="stickyrack-demo-") as folder,
            plugin.brokers_with_plugin() if protocol == "consumer" else Brokers() as brokers,
            Group(Cluster(brokers.bootstrap), Path(folder)) as group,
        ):
            play(group, protocol)
    except (AssertionError, TimeoutError) as failure:
        sys.exit(f"The demo failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
