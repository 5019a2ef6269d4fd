"""How long partitions are silent in a rolling update on a real broker, beside stock clients."""

import argparse
import itertools
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path

from harness.brokers import Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.handover import casts, crowd, report, rollout
from harness.handover.rollout import Outcome, Rollout
from harness.member import CLIENTS

PARTS = ("ours", "stock", "company", "crowd")
MEMBERS = 4
OUR_HEARTBEAT_MS = 500
KIP_848_HEARTBEAT_MS = 5000
BROKER = {"group.consumer.heartbeat.interval.ms": str(KIP_848_HEARTBEAT_MS)}
# This broker runs for long enough to gain from the optimising compiler.
BROKER_JVM = ["-Xms512m", "-XX:TieredStopAtLevel=4"]
COMPANY = {
    "beside a stock member": {"standing": [casts.KAFKA_COOPERATIVE], "standing_follow": True},
    "under a stock leader": {"standing": [casts.KAFKA_COOPERATIVE]},
    "20 ms of latency": {"latency_ms": 20},
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench handover", description=__doc__)
    add = parser.add_argument
    add("--client", nargs="+", choices=CLIENTS, default=CLIENTS, help="only these")
    add("--part", nargs="+", choices=PARTS, default=PARTS, help="only these")
    add("--plays", type=int, default=1, help="of each rolling update")
    add("--seed", type=int, default=1, help="of the heartbeat phases")
    add("--bootstrap", help="a running single broker to use; otherwise it starts its own")
    add("--logs", type=Path, help="a folder in which to keep every member's events")
    arguments = parser.parse_args()
    if arguments.plays < 1:
        parser.error("--plays must be at least 1")
    return arguments


def batches(parts: Sequence[str], clients: Sequence[str]) -> Iterator[list[Rollout]]:
    """The rollouts of a batch run at once. Only those whose silences are seconds long share one."""
    if "stock" in parts:
        yield [
            Rollout(report.COOPERATIVE, [casts.KAFKA_COOPERATIVE] * MEMBERS),
            Rollout("KIP-848", [casts.KIP_848] * MEMBERS, heartbeat_ms=KIP_848_HEARTBEAT_MS),
        ]
        for client in clients:
            yield [Rollout(f"stock {client}", [casts.stock(client)] * MEMBERS)]
    if "ours" in parts:
        for client, ending in itertools.product(clients, ("stop", "retire")):
            cast = [casts.ours(client)] * MEMBERS
            yield [Rollout(f"{client}, {ending}", cast, ending, heartbeat_ms=OUR_HEARTBEAT_MS)]
    if "company" in parts:
        mixed = list(itertools.islice(itertools.cycle(clients), max(MEMBERS, len(clients))))
        for name, setting in COMPANY.items():
            yield [
                Rollout(f"{name}, {side}", [*map(member, mixed)], **setting)  # type: ignore[arg-type]
                for side, member in (("now", casts.ours), ("last release", casts.released))
            ]


@contextmanager
def new_group(bootstrap: str, logs: Path, name: str) -> Iterator[Group]:
    folder = tempfile.mkdtemp(prefix="".join(filter(str.isalnum, name)) + "-", dir=logs)
    with Group(Cluster(bootstrap), Path(folder)) as group:
        yield group
    for topic in group.topics:
        group.cluster.delete_topic(topic)


def play(bootstrap: str, logs: Path, plan: Rollout, seed: int, outcome: Outcome) -> Outcome:
    with new_group(bootstrap, logs, plan.name) as group:
        rollout.play(group, plan, seed, outcome)
    return outcome


def run(arguments: argparse.Namespace, bootstrap: str, logs: Path) -> dict[str, Outcome]:
    """Each rollout has a process, so that reading one's logs does not hold up another's proxy."""
    outcomes: dict[str, Outcome] = defaultdict(Outcome)
    seeds = range(arguments.seed, arguments.seed + arguments.plays)
    for seed, batch in itertools.product(seeds, batches(arguments.part, arguments.client)):
        started = time.monotonic()
        with ProcessPoolExecutor(len(batch), get_context("forkserver")) as pool:
            plays = {
                plan.name: pool.submit(play, bootstrap, logs, plan, seed, outcomes[plan.name])
                for plan in batch
            }
            outcomes.update({name: future.result() for name, future in plays.items()})
        print(f"{'; '.join(plays)}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return outcomes


def main() -> None:
    arguments = parse_arguments()
    parts, clients = arguments.part, arguments.client
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        logs = arguments.logs or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        logs.mkdir(parents=True, exist_ok=True)
        bootstrap = arguments.bootstrap
        if not bootstrap:
            brokers = Brokers(1, settings=BROKER, jvm_flags=BROKER_JVM)
            bootstrap = stack.enter_context(brokers).bootstrap
        outcomes = run(arguments, bootstrap, logs)
        if outcomes:
            print(report.rollouts(outcomes))
        if "ours" in parts and "stock" in parts:
            print(report.goals(outcomes, clients, [f"stock {client}" for client in clients]))
        if "company" in parts:
            print(report.company(outcomes, list(COMPANY), clients))
        if "crowd" in parts:
            with new_group(bootstrap, logs, "crowd") as group:
                print(report.crowd(crowd.play(group, clients)))
    ours = [name for name in outcomes if name.endswith((", stop", ", retire"))]
    if faulty := [name for name in ours if outcomes[name].violations]:
        sys.exit(f"The checker found violations: {'; '.join(faulty)}")


if __name__ == "__main__":
    main()
