"""Consumers in three languages share one group on a real cluster, while members join and leave."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import hot, plugin
from harness.base import now_ms
from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.history import History
from harness.member import LANGUAGES
from harness.predict import Holdings, by_topic
from harness.silence import handovers

PARTITIONS = 12
TOPIC = "orders"
# For each group protocol, who joins, in order. In a classic group the first leads until it leaves.
CASTS = {
    "classic": ("java", "kafka-python", "kafkajs", "aiokafka", "confluent-kafka"),
    "consumer": ("java", "confluent-kafka", "platformatic", "java"),
}
LAYOUTS = {
    "classic": (3, "three replicas. A read is cross-rack if the leader is in another rack"),
    "consumer": (2, "replicas in two of the racks"),
}
INTERVAL_MS = 25
SEATS = ("az-a", "az-b", "az-c", "az-a", "az-b")


def _numbers(partitions: frozenset[tuple[str, int]]) -> str:
    return " ".join(map(str, by_topic(partitions).get(TOPIC, []))) or "-"


def _show(group: Group, before: Holdings, nearest: int | None) -> None:
    """A partition is remote if the member's rack has none of its `nearest` replicas."""
    racks = group.cluster.racks(TOPIC)
    row = "    {:<17} {:<7} {:<5} {:<27} {:<27} {}".format
    print(row("member", "", "rack", "owns", "gained", "cross-rack"))
    remote_count = 0
    for member, held in group.holdings().items():
        remote = frozenset(part for part in held if member.rack not in racks[part[1]][:nearest])
        remote_count += len(remote)
        gained = held - before.get(member, frozenset())
        columns = map(_numbers, (held, gained, remote))
        print(row(member.name, LANGUAGES[member.client], member.rack, *columns))
    print(f"    cross-rack: {remote_count} of {PARTITIONS} ({remote_count / PARTITIONS:.0%})")


def _show_silences(group: Group, since: int) -> None:
    moves = sorted(handovers(History(group.journal.folder), since), key=lambda move: move.partition)
    for move in moves:
        number = move.partition[1]
        print(f"    partition {number:>2}: {move.giver} to {move.taker}, silent for {move.ms} ms")
    print()


@contextmanager
def _step(group: Group, protocol: str) -> Iterator[None]:
    """Settles after a change, and holds the result against the core's own prediction."""
    before, since = group.holdings(), now_ms()
    yield
    after = group.settle()
    # The brokers' plugin is told each partition's racks, and not which of them has the leader.
    is_classic = protocol == "classic"
    predicted = group.predict(before, locality="nearest" if is_classic else "replica")
    _show(group, before, nearest=1 if is_classic else None)
    assert after == predicted, "this is not the assignment that the core predicts"
    group.wait_flowing()
    group.note_stable()
    _show_silences(group, since)


def play(group: Group, protocol: str) -> None:
    if protocol == "consumer":
        group.defaults = dict(plugin.MEMBER)
        print("The brokers assign, with stickyrack's plugin. The consumers are all stock.")
    replicas, layout = LAYOUTS[protocol]
    group.create_topic(PARTITIONS, replicas=replicas, name=TOPIC)
    group.produce(INTERVAL_MS)
    print(f"Topic {TOPIC} has {PARTITIONS} partitions, each with {layout}.")
    print(f"Each gets a record every {INTERVAL_MS} ms, which is part of every silence.\n")
    for client, rack in zip(CASTS[protocol], SEATS, strict=False):
        with _step(group, protocol):
            print(f"{group.start(client, rack=rack)} joins in {rack}")
    for member, retires in zip(group.members, (protocol == "classic", False), strict=False):
        with _step(group, protocol):
            print(f"{member} {'retires' if retires else 'stops'}")
            (member.retire if retires else member.stop)()
    rewinding = [member for member in group.started if member.client == "platformatic"]
    verdict = group.verify(careless=rewinding)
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
    parser.add_argument(
        "--balance",
        choices=("count", "load"),
        default="count",
        help="load: hot partitions swamp one member under count, and not under load",
    )
    args = parser.parse_args()
    protocol = args.protocol
    if (protocol, args.balance) == ("consumer", "load"):
        parser.error("the brokers' plugin cannot balance by load")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Apache Kafka: three brokers, in the racks az-a, az-b and az-c.")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="stickyrack-demo-") as folder,
            plugin.brokers_with_plugin() if protocol == "consumer" else Brokers() as brokers,
            Group(Cluster(brokers.bootstrap), Path(folder)) as group,
        ):
            if args.balance == "load":
                hot.show(group)
            else:
                play(group, protocol)
    except (AssertionError, TimeoutError) as failure:
        sys.exit(f"The demo failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
