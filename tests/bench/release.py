"""Times the leader's step beside the last release's, in processor time. Linux only."""

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import report
from matches import BUILT, ROOT, WORKLOADS

PROGRAM = "target/release/examples/calls"
GOAL = 1.5
TURN_MS = 40


class Leader:
    """One process of examples/calls.rs."""

    def __init__(self, stack: ExitStack, tree: Path, *arguments: str) -> None:
        command = [str(tree / PROGRAM), *arguments]
        pipe = subprocess.PIPE
        self._process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe))
        self._call_ms(1)
        self._calls = max(1, int(TURN_MS / max(self._call_ms(2), 0.01)))

    def _processor_ns(self) -> int:
        return int(Path(f"/proc/{self._process.pid}/schedstat").read_text().split()[0])

    def _call_ms(self, calls: int) -> float:
        assert self._process.stdin and self._process.stdout
        start = self._processor_ns()
        self._process.stdin.write(b"%d\n" % calls)
        self._process.stdin.flush()
        if not self._process.stdout.readline():
            raise SystemExit(f"{self._process.args!r} has ended")
        # The kernel brings the count up to date when the process stops running.
        while Path(f"/proc/{self._process.pid}/stat").read_text().split()[2] == "R":
            time.sleep(0.001)
        return (self._processor_ns() - start) / calls / 1e6

    def turn_ms(self) -> float:
        return self._call_ms(self._calls)


def compare(workload: str, strategy: str, round_name: str, turns: int) -> report.Row:
    """The three take turns, so that whatever else the machine does falls on all of them."""
    with ExitStack() as stack:
        leaders = [
            Leader(stack, tree, name, strategy, round_name)
            for tree, name in (
                (BUILT / "release", workload),
                (ROOT, workload),
                (ROOT, f"{workload}+hosts"),
            )
        ]
        times = [[leader.turn_ms() for leader in leaders] for _ in range(turns)]
    row = {"workload": workload, "strategy": strategy, "round": round_name}
    row["release, ms"] = report.number(statistics.median(turn[0] for turn in times))
    for column, heading in ((1, "default"), (2, "four members a host")):
        ratio = statistics.median(turn[column] / turn[0] for turn in times)
        row[heading] = f"{ratio:.2f}×{' MISSED' if ratio > GOAL else ''}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/bench release", description=__doc__)
    add = parser.add_argument
    add("--workload", nargs="+", default=WORKLOADS, help="workloads or shapes")
    add("--strategy", nargs="+", default=["cooperative-sticky", "cooperative-range"])
    add("--round", nargs="+", choices=("settle", "event"), default=["settle", "event"])
    add("--turns", type=int, default=7)
    arguments = parser.parse_args()
    rows = []
    for strategy in arguments.strategy:
        for workload in arguments.workload:
            print(f"{workload}: {strategy}", file=sys.stderr)
            rows += [compare(workload, strategy, it, arguments.turns) for it in arguments.round]
    print(report.markdown(rows))


if __name__ == "__main__":
    main()
