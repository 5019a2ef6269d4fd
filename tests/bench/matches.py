"""Who runs against whom, on which workloads, and the ratio that we aim for."""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BENCH = ROOT / "tests/bench"
BUILT = ROOT / "build/bench"
CORE = str(ROOT / "target/release/stickyrack-bench")

WORKLOADS = ("typical", "large", "drifted", "mixed", "huge", "huge-racks")
# In these the last member joins a group that the assignor under test has settled.
JOINS = ("typical", "large", "mixed", "huge-racks")
COLD_WORKLOADS = ("typical", "large")
FIRST_CALL_GOAL = 1
CORE_MEAN_GOAL = 10

VERSION = json.loads((ROOT / "package.json").read_text())["version"]
CLASS_PATH = (
    BENCH / "java/target/classes",
    BUILT / "jars/*",
    ROOT / f"java/client/target/stickyrack-{VERSION}.jar",
    ROOT / f"java/broker/target/stickyrack-broker-{VERSION}.jar",
)

# Each takes an assignor's name and a group file; runner.py has the protocol.
RUNNERS = {
    "core": [str(BUILT / "franz-go")],
    "java": [
        "java",
        "--enable-native-access=ALL-UNNAMED",
        "-classpath",
        os.pathsep.join(map(str, CLASS_PATH)),
        "io.stickyrack.bench.Runner",
    ],
    "python": [sys.executable, str(BENCH / "python/leader.py")],
    "node": ["node", str(BENCH / "node/leader.mjs")],
}
# Otherwise the first touch of each page of the heap would count as a warm assignor's time.
HEAP = ("-Xms1g", "-Xmx4g", "-Xmn512m", "-XX:+AlwaysPreTouch")
WARM_RUNNERS = {**RUNNERS, "java": ["java", *HEAP, *RUNNERS["java"][1:]]}


@dataclass(frozen=True)
class Match:
    """One of our assignors against a peer. `ours` and `theirs` are names that the runner knows."""

    side: str
    table: str
    strategy: str
    peer: str
    ours: str
    theirs: str
    workloads: tuple[str, ...]
    goals: dict[str, float] = field(default_factory=dict)
    label: str = "stickyrack"
    cold: bool = False


def _java_strategy(strategy: str, our_class: str, kafka_class: str) -> Match:
    # Nothing is owned in `huge`, so there a cooperative strategy does what its eager form does.
    workloads = ("large",) if strategy.startswith("cooperative") else ("large", "huge")
    return Match(
        side="java",
        table="strategies",
        strategy=strategy,
        peer=f"kafka-clients {kafka_class}",
        ours=f"io.stickyrack.kafka.{our_class}",
        theirs=f"org.apache.kafka.clients.consumer.{kafka_class}",
        workloads=workloads,
        goals=dict.fromkeys(workloads, 1),
        label=f"stickyrack {strategy}",
    )


def _broker(label: str, ours: str, workloads: tuple[str, ...], goals: dict[str, float]) -> Match:
    theirs = "org.apache.kafka.coordinator.group.assignor.UniformAssignor"
    return Match("java", "broker", "broker", "uniform", ours, theirs, workloads, goals, label)


PLUGIN = "io.stickyrack.broker.StickyrackAssignor"

MATCHES = (
    Match(
        side="core",
        table="core",
        strategy="cooperative-sticky",
        peer="franz-go",
        ours="stickyrack",
        theirs="franz-go",
        workloads=WORKLOADS,
        goals=dict.fromkeys(WORKLOADS, 1),
    ),
    Match(
        side="java",
        table="java",
        strategy="cooperative-sticky",
        peer="kafka-clients",
        ours="io.stickyrack.kafka.CooperativeStickyAssignor",
        theirs="org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
        workloads=WORKLOADS,
        goals=dict(zip(WORKLOADS, (3, 10, 10, 500, 2, 50), strict=True)),
        cold=True,
    ),
    Match(
        side="java",
        table="java-again",
        strategy="cooperative-sticky",
        peer="kafka-clients",
        ours="io.stickyrack.kafka.CooperativeStickyAssignor+again",
        theirs="org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
        workloads=("large", "drifted"),
    ),
    _java_strategy("sticky", "StickyAssignor", "StickyAssignor"),
    _java_strategy("range", "RangeAssignor", "RangeAssignor"),
    _java_strategy("cooperative-range", "CooperativeRangeAssignor", "RangeAssignor"),
    _java_strategy("roundrobin", "RoundRobinAssignor", "RoundRobinAssignor"),
    _java_strategy("cooperative-roundrobin", "CooperativeRoundRobinAssignor", "RoundRobinAssignor"),
    _broker(
        "stickyrack",
        PLUGIN,
        ("typical", "large", "drifted", "mixed"),
        goals={"large": 0.5, "mixed": 1},
    ),
    _broker("stickyrack, racks changed", f"{PLUGIN}+changing", ("large",), {}),
    Match(
        side="python",
        table="python",
        strategy="cooperative-sticky",
        peer="kafka-python",
        ours="stickyrack",
        theirs="kafka-python",
        workloads=("typical", "large"),
        goals={"large": 500},
        cold=True,
    ),
    Match(
        side="node",
        table="node",
        strategy="cooperative-sticky",
        peer="@platformatic/kafka",
        ours="stickyrack",
        theirs="platformatic",
        workloads=("typical", "large"),
        goals={"large": 10},
        cold=True,
    ),
)

# What the core measures about itself. Each prints a table, or several by name, as JSON.
STUDIES = {
    "shapes": [CORE, "shapes"],
    "scaling": [CORE, "scaling"],
    "loads": [CORE, "loads"],
    "heartbeats": [str(ROOT / "target/release/examples/heartbeats")],
}
