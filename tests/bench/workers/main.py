"""The throughput and memory of ordered workers in each client. Run it as `ci/bench workers`."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Producer
from harness.base import BUILD, DEADLINE_S, unique
from harness.brokers import Brokers
from harness.cluster import Cluster
from tabulate import tabulate

HERE = Path(__file__).parent
KEYS = 50
HANDLER_MS = 20
SHARE_GOAL = 0.9
# A process's peak varies by several percent from run to run.
GROWTH_GOAL = 1.1
PEER = "parallel-consumer"
JARS = BUILD / "bench/workers"
JAVA = ["java", "-cp", f"{JARS}:{JARS}/*", "io.stickyrack.bench.Handle"]
CLIENTS = {
    "java": [*JAVA, "stickyrack"],
    "kafka-python": [sys.executable, str(HERE / "kafka_python_workers.py")],
    "aiokafka": [sys.executable, str(HERE / "aiokafka_workers.py")],
    "confluent-kafka": [sys.executable, str(HERE / "confluent_workers.py")],
    "kafkajs": ["node", str(HERE / "kafkajs.mjs")],
    "platformatic": ["node", str(HERE / "platformatic.mjs")],
}
PROGRAMS = {**CLIENTS, PEER: [*JAVA, PEER]}
Row = dict[str, object]


@dataclass
class Backlog:
    bootstrap: str
    topic: str
    records: int


@dataclass
class Run:
    records_a_second: float
    serial_a_second: float
    peak_mib: float


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench workers", description=__doc__)
    add = parser.add_argument
    add("--client", nargs="+", choices=CLIENTS, default=list(CLIENTS), help="run only these")
    add("--seconds", type=float, default=3, help="the length of each run, after warming up")
    add("--backlog", type=int, default=200_000, help="the records of the smaller backlog")
    add("--pairs", type=int, default=2, help=f"the pairs of runs beside {PEER}, for each handler")
    add("--bootstrap", help="a running broker to use; otherwise it starts its own")
    add("--json", action="store_true", help="print the tables as a JSON object")
    arguments = parser.parse_args()
    if arguments.pairs < 1 or arguments.seconds <= 0 or arguments.backlog < 10_000:
        parser.error("it needs a pair, some time, and a backlog of 10000 or more")
    return arguments


def fill(stack: ExitStack, bootstrap: str, records: int) -> Backlog:
    cluster, topic = Cluster(bootstrap), unique("workers")
    cluster.create_topic(topic, 1, 1)
    stack.callback(cluster.delete_topic, topic)
    settings = {"bootstrap.servers": bootstrap, "batch.size": 16384, "linger.ms": 100}
    producer = Producer({**settings, "queue.buffering.max.messages": 0})
    keys = [b"key-%d" % number for number in range(KEYS)]
    for number in range(records):
        producer.produce(topic, b"x" * 100, keys[number % KEYS], 0)
    if producer.flush(DEADLINE_S):
        raise SystemExit(f"the broker did not take the records of {topic}")
    return Backlog(bootstrap, topic, records)


def run(program: str, backlog: Backlog, handler_ms: int, seconds: float) -> Run:
    """The program prints one line, and reads on until it is killed."""
    print(f"{program}: {handler_ms} ms, {backlog.records} records", file=sys.stderr)
    place = [backlog.bootstrap, backlog.topic, unique("bench")]
    command = [*PROGRAMS[program], *place, *map(str, (KEYS, handler_ms, seconds, backlog.records))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        deadline = threading.Timer(DEADLINE_S + seconds, process.kill)
        deadline.start()
        try:
            if not (process.stdout and (line := process.stdout.readline())):
                raise SystemExit(f"{program} gave no result")
            # The rusage of a child starts at its parent's peak.
            status = Path(f"/proc/{process.pid}/status").read_text()
        finally:
            deadline.cancel()
            process.kill()
    [peak_kib] = re.findall(r"VmHWM:\s+(\d+)", status)
    return Run(**json.loads(line), peak_mib=int(peak_kib) / 1024)


def share(client: str, runs: list[Run]) -> Row:
    shares = [it.records_a_second / (KEYS * it.serial_a_second) for it in runs]
    return {
        "client": client,
        "serial_a_second": statistics.mean(it.serial_a_second for it in runs),
        "records_a_second": statistics.mean(it.records_a_second for it in runs),
        "share": statistics.mean(shares),
        "goal": SHARE_GOAL,
        "meets_goal": statistics.mean(shares) >= SHARE_GOAL,
    }


def memory(client: str, small: Run, large: Run) -> Row:
    growth = large.peak_mib / small.peak_mib
    return {
        "client": client,
        "peak_mib": small.peak_mib,
        "tenfold_peak_mib": large.peak_mib,
        "growth": growth,
        "goal": GROWTH_GOAL,
        "meets_goal": growth <= GROWTH_GOAL,
    }


def beside_peer(backlog: Backlog, handler_ms: int, seconds: float, pairs: int) -> Row:
    """The sides take turns to go first, so that a drift of the machine favours neither."""
    rates: dict[str, list[float]] = {"java": [], PEER: []}
    for pair in range(pairs):
        for side in sorted(rates, reverse=pair % 2 == 1):
            rates[side].append(run(side, backlog, handler_ms, seconds).records_a_second)
    ours, theirs = (statistics.median(side) for side in rates.values())
    return {
        "handler_ms": handler_ms,
        "stickyrack_a_second": ours,
        "parallel_consumer_a_second": theirs,
        "ratio": ours / theirs,
        "goal": 1.0,
        "meets_goal": round(ours / theirs, 2) >= 1,
    }


def main() -> None:
    arguments = parse_arguments()
    tables: dict[str, list[Row]] = {"throughput": [], "memory": [], PEER: []}
    with ExitStack() as stack:
        bootstrap = arguments.bootstrap or stack.enter_context(Brokers(1)).bootstrap
        backlogs = [fill(stack, bootstrap, times * arguments.backlog) for times in (1, 10)]
        for client in arguments.client:
            runs = [run(client, backlog, HANDLER_MS, arguments.seconds) for backlog in backlogs]
            tables["throughput"].append(share(client, runs))
            tables["memory"].append(memory(client, *runs))
        for handler_ms in (HANDLER_MS, 0) if "java" in arguments.client else ():
            row = beside_peer(backlogs[-1], handler_ms, arguments.seconds, arguments.pairs)
            tables[PEER].append(row)
    if arguments.json:
        print(json.dumps(tables, indent=2))
        return
    for rows in filter(None, tables.values()):
        print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".2f"), end="\n\n")


if __name__ == "__main__":
    main()
