"""Times stickyrack beside its peers. Run it through ci/bench; docs/benchmarks.md has the method."""

import argparse
import gc
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import report
from contest import Outcome, Settings, Workload
from matches import BUILT, COLD_WORKLOADS, MATCHES, ROOT, RUNNERS, STUDIES, WORKLOADS, Match

PARTS = (*RUNNERS, "studies")
DEFAULTS = Settings(seed=1, seconds=1, limit_seconds=30, starts=5)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ci/bench", description=__doc__)
    add = parser.add_argument
    add("--side", nargs="+", choices=PARTS, help="run only these; studies have no peer")
    add("--workload", nargs="+", choices=WORKLOADS, help="run only these")
    add("--strategy", nargs="+", choices=sorted({match.strategy for match in MATCHES}))
    add("--seed", type=int, default=DEFAULTS.seed)
    add("--seconds", type=float, default=DEFAULTS.seconds, help="to warm up, and again to measure")
    add("--limit", type=float, default=DEFAULTS.limit_seconds, help="seconds before a lower bound")
    add("--starts", type=int, default=DEFAULTS.starts, help="new processes for a first call")
    add("--json", action="store_true", help="print the comparisons as a JSON list")
    add("--docs", action="store_true", help="rewrite docs/benchmarks.md from each side's last run")
    arguments = parser.parse_args()
    arguments.settings = Settings(
        arguments.seed, arguments.seconds, arguments.limit, arguments.starts
    )
    if arguments.starts < 1:
        parser.error("--starts must be 1 or more")
    arguments.is_standard = (
        arguments.settings == DEFAULTS and not arguments.workload and not arguments.strategy
    )
    if arguments.docs and not arguments.is_standard:
        parser.error("--docs takes the standard run: of the other options only --side applies")
    if arguments.json and "studies" in (arguments.side or ()):
        parser.error("--json lists comparisons; stickyrack-bench prints each study as JSON")
    return arguments


def announce(step: str) -> None:
    print(time.strftime("%X"), step, file=sys.stderr)


def comparison(match: Match, workload: str, ours: Outcome, theirs: Outcome) -> dict[str, Any]:
    if ours.is_lower_bound:
        raise SystemExit(f"{match.ours} passed the time limit on {workload}: raise --limit")
    return {
        "side": match.side,
        "workload": workload,
        "label": match.label,
        "peer": match.peer,
        "ratio": theirs.ms / ours.ms,
        "is_lower_bound": theirs.is_lower_bound,
        "goal": match.goals.get(workload),
        "strategy": match.strategy,
        "table": match.table,
        "ours": asdict(ours),
        "theirs": asdict(theirs),
    }


def run_workload(workload: Workload, matches: list[Match]) -> list[dict[str, Any]]:
    outcomes: dict[tuple[str, str], Outcome] = {}

    def run(match: Match, assignor: str) -> Outcome:
        key = (match.side, assignor)
        if key not in outcomes:
            announce(f"{workload.name}: {match.side}: {assignor}")
            cold = match.cold and workload.name in COLD_WORKLOADS
            is_core = key == ("core", "stickyrack")
            outcomes[key] = workload.run_core() if is_core else workload.run(*key, cold)
        return outcomes[key]

    return [comparison(m, workload.name, run(m, m.ours), run(m, m.theirs)) for m in matches]


def run_comparisons(arguments: argparse.Namespace, sides: list[str]) -> list[dict[str, Any]]:
    rows = []
    for name in arguments.workload or WORKLOADS:
        matches = [
            match
            for match in MATCHES
            if match.side in sides
            and name in match.workloads
            and match.strategy in (arguments.strategy or [match.strategy])
        ]
        if matches:
            with tempfile.TemporaryDirectory() as folder:
                rows += run_workload(Workload(name, arguments.settings, Path(folder)), matches)
    return rows


def run_studies() -> report.Tables:
    tables: report.Tables = {}
    for study, command in STUDIES.items():
        announce(study)
        printed = json.loads(subprocess.check_output(command))
        tables.update(printed if isinstance(printed, dict) else {study: printed})
    return tables


def write_docs() -> None:
    import chart  # matplotlib is slow to load, and is installed only for --docs

    saved = {}
    for part in PARTS:
        file = BUILT / f"{part}.json"
        if not file.exists():
            raise SystemExit(f"{part} has not been run yet: run ci/bench --docs --side {part}")
        saved[part] = json.loads(file.read_text())
    rows = [row for side in RUNNERS for row in saved[side]]
    report.rewrite_page({**report.comparison_tables(rows), **saved["studies"]})
    chart.draw(rows, report.PAGE.with_suffix(".svg"))


def main() -> None:
    gc.disable()  # The huge workloads are millions of lists, none of them in a cycle.
    arguments = parse_arguments()
    filtered = arguments.json or arguments.workload or arguments.strategy
    parts = arguments.side or list(RUNNERS if filtered else PARTS)
    for part in parts:
        subprocess.run([ROOT / "ci/steps/bench", "side", part], stdout=sys.stderr, check=True)
    rows = run_comparisons(arguments, parts)
    studies = run_studies() if "studies" in parts else {}
    if not rows and not studies:
        raise SystemExit("no benchmark matches these options")

    if arguments.json:
        print(json.dumps(rows, indent=2))
    else:
        for name, table in {**report.comparison_tables(rows), **studies}.items():
            print(f"\n{name}\n{report.markdown(table)}")
    if arguments.is_standard:
        for part in parts:
            result = studies if part == "studies" else [r for r in rows if r["side"] == part]
            (BUILT / f"{part}.json").write_text(json.dumps(result))
    if arguments.docs:
        write_docs()


if __name__ == "__main__":
    main()
