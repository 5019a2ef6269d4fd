"""What users build on, against its record. UPDATE=1 rewrites a record; a removed line is a break.

Python's record is in python/tests, and C's is its committed header.
"""

import json
import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MANIFEST = json.loads((ROOT / "package.json").read_text())


def printed(*command):
    return subprocess.check_output(command, text=True)


def java():
    for module in ("client", "broker", "spring-boot-starter"):
        artifact = "stickyrack" if module == "client" else f"stickyrack-{module}"
        jar = ROOT / f"java/{module}/target/{artifact}-{MANIFEST['version']}.jar"
        with zipfile.ZipFile(jar) as archive:
            files = [name for name in sorted(archive.namelist()) if "/internal/" not in name]
        classes = [name.removesuffix(".class") for name in files if name.endswith(".class")]
        listing = printed("javap", "-protected", "-constants", "-classpath", jar, *classes)
        for public_class in re.findall(r"^public .*?^}", listing, re.MULTILINE | re.DOTALL):
            heading, *members, end = public_class.splitlines()
            yield from (heading, *sorted(members), end)


def node():
    """The entry points' declarations, and those of the files that they take types from."""
    entries = [path for path in MANIFEST["exports"].values() if path.endswith(".js")]
    files = [ROOT / path for path in entries]
    yield from MANIFEST["exports"]
    for file in files:
        text = re.sub(r"/\*.*?\*/", "", file.with_suffix(".d.ts").read_text(), flags=re.DOTALL)
        yield f"// {file.relative_to(ROOT / 'node/dist').with_suffix('')}"
        yield from filter(str.strip, text.splitlines())
        # native.js is the private addon, and gives only VERSION.
        for path in re.findall(r"from '(\.[^']*)(?<!native)\.js'", text):
            if (used := (file.parent / f"{path}.js").resolve()) not in files:
                files.append(used)


def command():
    program = ROOT / "target/release/stickyrack"
    for name in re.findall(r"^  (?!help)(\w+)  ", printed(program, "-h"), re.MULTILINE):
        flags = re.findall(r"^ +(?:-\w, )?(--\S+(?: <\S+>)?)", printed(program, name, "-h"), re.M)
        yield from (f"{name} {flag}" for flag in flags)


@pytest.mark.parametrize("surface", [java, node, command])
def test_the_public_surface_is_the_recorded_one(surface):
    lines, record = list(surface()), Path(__file__).parent / f"surface/{surface.__name__}.txt"
    if os.environ.get("UPDATE"):
        record.write_text("".join(f"{line}\n" for line in lines))
    assert lines == record.read_text().splitlines()
