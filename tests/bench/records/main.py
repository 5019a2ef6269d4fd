"""What a record costs with stickyrack, beside the stock client. Run it as `ci/bench records`."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import Producer
from harness.base import DEADLINE_S, unique
from harness.brokers import Brokers
from harness.cluster import Cluster
from tabulate import tabulate

HERE = Path(__file__).parent
PARTITIONS = 8
GOAL = 1.1
# With fewer pairs, one disturbed run would decide the median.
LEAST_RUNS = 3
MODES = ("record", "batch")
SIDES = ("stock", "stickyrack")
# Each client's program, and as many records as it reads in about a second.
CLIENTS = {
    "kafka-python": ([sys.executable, str(HERE / "kafka_python_reader.py")], 50_000),
    "aiokafka": ([sys.executable, str(HERE / "aiokafka_reader.py")], 400_000),
    "confluent-kafka": ([sys.executable, str(HERE / "confluent_reader.py")], 400_000),
    "kafkajs": (["node", str(HERE / "kafkajs.mjs")], 400_000),
    "platformatic": (["node", str(HERE / "platformatic.mjs")], 400_000),
}
# The cost of a record with the stock client, and with stickyrack.
Pair = tuple[float, float]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench records", description=__doc__)
    add = parser.add_argument
    add("--client", nargs="+", choices=CLIENTS, default=list(CLIENTS), help="run only these")
    add("--runs", type=int, default=15, help="the most pairs of runs for each client and mode")
    add("--seconds", type=float, default=165, help="begin no round that would end later than this")
    add("--bootstrap", help="a running broker to use; otherwise it starts its own")
    add("--json", action="store_true", help="print the rows as a JSON list")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def fill(bootstrap: str, topic: str, records: int) -> None:
    settings = {"bootstrap.servers": bootstrap, "batch.size": 16384, "linger.ms": 100}
    producer = Producer({**settings, "queue.buffering.max.messages": 0})
    for number in range(records):
        producer.produce(topic, b"x" * 100, partition=number % PARTITIONS)
    if producer.flush(DEADLINE_S):
        raise SystemExit(f"the broker did not take the records of {topic}")


def microseconds_a_record(bootstrap: str, topic: str, client: str, side: str, mode: str) -> float:
    program, count = CLIENTS[client]
    arguments = [bootstrap, topic, unique("bench"), side, mode, str(count // 2), str(count)]
    result = json.loads(subprocess.check_output([*program, *arguments], timeout=DEADLINE_S))
    return float(1e6 * result["cpu_seconds"] / result["records"])


def measure(
    bootstrap: str, topic: str, clients: list[str], runs: int, until: float
) -> dict[tuple[str, str], list[Pair]]:
    """Each round has a pair of every case, so a disturbance costs each case one pair at most.

    The sides take turns to go first, so that a drift of the machine favours neither.
    """
    pairs: dict[tuple[str, str], list[Pair]] = {(c, mode): [] for c in clients for mode in MODES}
    started = time.monotonic()
    for run in range(runs):
        now = time.monotonic()
        if run >= LEAST_RUNS and now + (now - started) / run > until:
            break
        print(f"round {run + 1}", file=sys.stderr)
        for (client, mode), costs in pairs.items():
            cost = {
                side: microseconds_a_record(bootstrap, topic, client, side, mode)
                for side in (SIDES[::-1] if run % 2 else SIDES)
            }
            costs.append((cost["stock"], cost["stickyrack"]))
    return pairs


def summarize(client: str, mode: str, pairs: list[Pair]) -> dict[str, object]:
    ratios = [ours / stock for stock, ours in pairs]
    return {
        "client": client,
        "mode": mode,
        "pairs": len(pairs),
        "stock_us": statistics.median(stock for stock, _ in pairs),
        "stickyrack_us": statistics.median(ours for _, ours in pairs),
        "ratio": statistics.median(ratios),
        "lowest": min(ratios),
        "highest": max(ratios),
        "meets_goal": statistics.median(ratios) <= GOAL,
    }


def main() -> None:
    arguments = parse_arguments()
    until = time.monotonic() + arguments.seconds
    with ExitStack() as stack:
        bootstrap = arguments.bootstrap or stack.enter_context(Brokers(1)).bootstrap
        cluster, topic = Cluster(bootstrap), unique("records")
        cluster.create_topic(topic, PARTITIONS, 1)
        stack.callback(cluster.delete_topic, topic)
        # A reader warms up on half as many as it measures, and must not meet the end.
        fill(bootstrap, topic, 2 * max(CLIENTS[client][1] for client in arguments.client))
        pairs = measure(bootstrap, topic, arguments.client, arguments.runs, until)
    rows = [summarize(*case, costs) for case, costs in pairs.items()]
    table = tabulate(rows, headers="keys", tablefmt="github", floatfmt=".2f")
    print(json.dumps(rows, indent=2) if arguments.json else table)


if __name__ == "__main__":
    main()
