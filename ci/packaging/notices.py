"""Prints the licences of the crates that are linked into our libraries: notices.py TRIPLE"""

import json
import subprocess
import sys
from pathlib import Path


def cargo(command: str) -> str:
    return subprocess.check_output(["cargo", "--locked", *command.split()], encoding="utf-8")


def main(triple: str) -> None:
    shipped = " ".join(f"-p stickyrack-{name}" for name in ("c", "cli", "jni", "node", "python"))
    tree = cargo(f"tree {shipped} --target {triple} --edges normal,no-proc-macro --prefix none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = json.loads(cargo(f"metadata --format-version 1 --filter-platform {triple}"))

    lines = ["stickyrack's native code holds Rust's standard library (MIT OR Apache-2.0) and:", ""]
    users_of_text: dict[str, list[str]] = {}
    for crate in crates["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            lines.append(f"{crate['name']} ({crate['license']}): {crate['repository']}")
            folder = Path(crate["manifest_path"]).parent
            found = [*folder.glob("LICEN[CS]E*"), *folder.glob("LICEN[CS]ES/*")]
            for file in sorted(filter(Path.is_file, found)):
                users_of_text.setdefault(file.read_text("utf-8"), []).append(crate["name"])
    for text, names in users_of_text.items():
        lines += ["", f"==== {', '.join(names)} ====", "", text]
    sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main(sys.argv[1])
