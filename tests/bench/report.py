"""Turns results into tables, for the terminal and for docs/benchmarks.md."""

import os
import platform
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any

from matches import CORE_MEAN_GOAL, FIRST_CALL_GOAL, ROOT
from tabulate import tabulate

Row = dict[str, Any]
Tables = dict[str, list[Row]]

PAGE = ROOT / "docs/benchmarks.md"
RANKS = ("remote", "off_leader", "moved", "spread", "rounds")
GENERATED = re.compile(r"(<!-- ci/bench: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    return f"{float(f'{value:.3g}'):,.6f}".rstrip("0").rstrip(".")


def ratio(row: Row) -> str:
    return f"{'> ' if row['is_lower_bound'] else ''}{number(row['ratio'])}×"


def _outcome_cells(outcome: Row) -> Row:
    quality = outcome["quality"]
    return {
        "ms": f"{'> ' if outcome['is_lower_bound'] else ''}{number(outcome['ms'])}",
        "loads": quality and f"{quality['min_load']}–{quality['max_load']}",
        **{key.replace("_", " "): quality and quality[key] for key in RANKS},
    }


def _goal(reached: float, goal: float | None) -> str:
    return f"{goal}×{'' if reached >= goal else ' MISSED'}" if goal else ""


def _first_call(row: Row) -> Row:
    ours, theirs = row["ours"], row["theirs"]
    reached = theirs["first_ms"] / ours["first_ms"]
    return {
        "peer": row["peer"],
        "workload": row["workload"],
        "stickyrack, ms": ours["first_ms"],
        "peer, ms": theirs["first_ms"],
        "ratio": f"{number(reached)}×",
        "goal": _goal(reached, FIRST_CALL_GOAL),
        "loading stickyrack, ms": ours["load_ms"],
        "loading the peer, ms": theirs["load_ms"] or None,
    }


def _pair(row: Row) -> list[Row]:
    """Our line and the peer's."""
    speed = {"ratio": ratio(row), "goal": _goal(row["ratio"], row["goal"])}
    ours, theirs = _outcome_cells(row["ours"]), _outcome_cells(row["theirs"])
    name = row["label"]
    peer = row["peer"] + (" †" if row["theirs"]["began_from_ours"] else "")
    return [
        {"workload": row["workload"], "assignor": name, "ms": ours.pop("ms"), **speed, **ours},
        {"workload": "", "assignor": peer, **dict.fromkeys(speed, ""), **theirs},
    ]


def comparison_tables(rows: list[Row]) -> Tables:
    tables: Tables = {}
    for row in rows:
        tables.setdefault(row["table"], []).extend(_pair(row))
    ratios = [row["ratio"] for row in rows if row["table"] == "core"]
    if len(ratios) > 1:
        mean = statistics.geometric_mean(ratios)
        speed = {"ratio": f"{number(mean)}×", "goal": _goal(mean, CORE_MEAN_GOAL)}
        blank = dict.fromkeys(tables["core"][0], "")
        tables["core"].append({**blank, "workload": "geometric mean", **speed})
    started = [row for row in rows if row["ours"]["first_ms"] and row["theirs"]["first_ms"]]
    cold = [_first_call(row) for row in sorted(started, key=lambda row: row["side"])]
    return {**tables, "cold": cold} if cold else tables


def _cell(value: object) -> str:
    if isinstance(value, float):
        return number(value)
    if isinstance(value, int):
        return f"{value:,}"
    return "–" if value is None else str(value)


def markdown(table: list[Row]) -> str:
    cells = [{key.replace("_", " "): _cell(value) for key, value in row.items()} for row in table]
    return str(tabulate(cells, headers="keys", tablefmt="github", disable_numparse=True))


def _machine() -> list[Row]:
    def version(*command: str) -> str:
        printed = subprocess.check_output(command, text=True)
        return str(re.findall(r"\d+(?:\.\d+)+", printed)[0])

    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return [
        {
            "processor": models[0] if models else platform.machine(),
            "cores": os.cpu_count(),
            "Rust": version("rustc", "--version"),
            "Go": version("go", "version"),
            "Java": version("java", "--version"),
            "Python": platform.python_version(),
            "Node": version("node", "--version"),
        }
    ]


def rewrite_page(tables: Tables) -> None:
    """Puts each table between its markers; the page and the run must have the same tables."""
    tables = {**tables, "machine": _machine()}
    page = PAGE.read_text()
    unmatched = {found[2] for found in GENERATED.finditer(page)} ^ tables.keys()
    if unmatched:
        raise SystemExit(f"{PAGE} and the results differ in these tables: {sorted(unmatched)}")
    PAGE.write_text(GENERATED.sub(lambda m: f"{m[1]}\n{markdown(tables[m[2]])}\n\n{m[3]}", page))
