"""Times `stickyrack simulate` on long simulations, in processor time."""

import argparse
import json
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DAY_MS = 86_400_000
GOAL_SECONDS = 2

Json = dict[str, object]


def group(size: int, events: list[Json], *, static: bool = False) -> Json:
    members = [
        {"id": f"m{n}", "topics": ["orders"], "instance_id": f"pod-{n}" if static else None}
        for n in range(size)
    ]
    return {"topics": {"orders": 2 * size}, "members": members, "events": events}


def restart(member: int, for_ms: int) -> Json:
    return {"at_ms": 30_000 * member, "event": "restart", "member": f"m{member}", "for_ms": for_ms}


def cases() -> dict[str, Json]:
    rolling = [restart(member, 20_000) for member in range(1000)]
    deploy: Json = {"at_ms": 0, "event": "deploy", "startup_ms": 20_000}
    outage: Json = {"at_ms": 0, "event": "failover", "for_ms": DAY_MS}
    busy_day: Json = {
        "loads": {"orders": [1000 / (10 + n % 100) for n in range(200)]},
        "balance": "load",
        "model": {"load_noise": 0.2},
        "duration_ms": DAY_MS,
    }
    return {
        "1,000 static members restart in turn": group(1000, rolling, static=True),
        "1,000 dynamic members restart in turn": group(1000, rolling),
        "1,000 dynamic members, a quarter at a time": group(1000, [deploy]),
        "100 members, no coordinator for a day": group(100, [outage]),
        "100 members, one away for a day": group(100, [restart(0, DAY_MS)]),
        "100 members, a day by load": group(100, []) | busy_day,
    }


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/bench simulate", description=__doc__)
    parser.add_argument("--program", default=ROOT / "target/release/stickyrack")
    program = parser.parse_args().program
    for name, file in cases().items():
        for client in ["stickyrack"] if "loads" in file else ["java", "stickyrack"]:
            command = [program, "simulate", "-", "--json", f"--client={client}"]
            start = processor_seconds()
            done = subprocess.run(
                command, input=json.dumps(file), capture_output=True, text=True, check=False
            )
            seconds = processor_seconds() - start
            result = done.stderr.strip() or f"{json.loads(done.stdout)['rebalances']} rebalances"
            verdict = "" if seconds < GOAL_SECONDS else f", over the goal of {GOAL_SECONDS} s"
            print(f"{name:43} {client:10} {seconds:5.2f} s  {result}{verdict}")


if __name__ == "__main__":
    main()
