"""Takes each of the member's rules out in turn, and expects the seeded simulations to fail.

A copy of the core is built once, with every mutation behind a switch. Usage: run.py BUILD_FOLDER
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from rules import RULES, Rule

ROOT = Path(__file__).resolve().parents[2]
SEEDS = "0..1000000"
SWITCH = """
fn is_mutant(number: usize) -> bool {
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
    *CHOSEN == Some(number)
}
"""


def mutate(member: Path, number: int, rule: Rule) -> None:
    path = member / rule.file
    pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", rule.expression)))
    switched = f"(if crate::is_mutant({number}) {{ {rule.mutant} }} else {{ {rule.expression} }})"
    text, count = re.subn(pattern, lambda _: switched, path.read_text())
    if count != 1:
        sys.exit(f"{rule.file} has `{rule.expression}` {count} times: update the rule's mutation")
    path.write_text(text)


def build(folder: Path) -> str:
    """Returns the test program."""
    shutil.rmtree(folder / "core", ignore_errors=True)
    shutil.copytree(ROOT / "core", folder / "core")
    shutil.copy(ROOT / "Cargo.lock", folder)
    manifest = re.sub(
        r"members = \[.*?\]", 'members = ["core"]', (ROOT / "Cargo.toml").read_text(), flags=re.S
    )
    (folder / "Cargo.toml").write_text(manifest)
    for number, rule in enumerate(RULES):
        mutate(folder / "core/src/member", number, rule)
    with (folder / "core/src/lib.rs").open("a") as source:
        source.write(SWITCH)
    command = [
        "cargo",
        "test",
        "--test=member",
        "--no-run",
        "--message-format=json-render-diagnostics",
    ]
    quiet = {**os.environ, "RUSTFLAGS": "--allow warnings"}
    output = subprocess.run(
        command, cwd=folder, env=quiet, check=True, stdout=subprocess.PIPE
    ).stdout
    programs = (json.loads(line).get("executable") for line in output.splitlines())
    return str(next(filter(None, programs)))


def first_violation(program: str, mutant: str, seeds: str) -> str | None:
    settings = {**os.environ, "MUTANT": mutant, "SEEDS": seeds}
    output = subprocess.run(
        [program, "simulation"], env=settings, capture_output=True, text=True
    ).stdout
    return next((line for line in output.splitlines() if line.startswith("seed ")), None)


def main() -> None:
    program = build(Path(sys.argv[1]))
    if violation := first_violation(program, "none", "0..1000"):
        sys.exit(f"the simulations fail with every rule in place: {violation}")
    survivors = 0
    for number, rule in enumerate(RULES):
        violation = first_violation(program, str(number), SEEDS)
        print(f"{rule.name}\n    {violation or 'NOT NOTICED'}", flush=True)
        survivors += violation is None
    print(f"{len(RULES) - survivors} passed, {survivors} failed")
    sys.exit(survivors > 0)


if __name__ == "__main__":
    main()
