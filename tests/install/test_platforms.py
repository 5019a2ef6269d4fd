"""Runs the cross-built packages where Linux x86_64 can: on glibc 2.17 itself, musl and QEMU."""

import json
import re
import sys
import tarfile
import zipfile

import pytest
from packages import HOST, ROOT, output, package, unpack

pytestmark = pytest.mark.long

TOOLS = ROOT / "build/tools"
GLIBC = TOOLS / "glibc-2.17/x86_64-conda-linux-gnu/sysroot/lib64"
QEMU = [
    TOOLS / "qemu/bin/qemu-execve-aarch64",
    "-L",
    TOOLS / "glibc-2.17/aarch64-conda-linux-gnu/sysroot",
]
# For each platform, Zig's name for it and what starts one of its programs.
RUNNABLE = {
    "linux-x86_64": ("x86_64-linux-gnu.2.17", [GLIBC / "ld-2.17.so", "--library-path", GLIBC]),
    "linux-aarch64": ("aarch64-linux-gnu.2.17", QEMU),
    "linux-x86_64-musl": ("x86_64-linux-musl", []),
}
GROUP = ROOT / "examples/group.json"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    command = unpack(HOST, tmp_path_factory.mktemp("host")) / "bin/stickyrack"
    return json.loads(output(command, "assign", GROUP, "--json"))


def run_c(platform, source, folder, flags=(), arguments=()):
    target, launcher = RUNNABLE[platform]
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-dynamic"]
    output(*compiler, source, "-o", folder / "program", *flags)
    return output(*launcher, folder / "program", *arguments)


def libraries(platform, folder):
    """Takes a platform's libraries out of the jar and the npm tarball."""
    with zipfile.ZipFile(package(".jar")) as jar:
        [name] = [name for name in jar.namelist() if f"/{platform}/lib" in name]
        jni = jar.extract(name, folder)
    addon = f"package/node/prebuilds/{platform}/stickyrack.node"
    with tarfile.open(package(".tgz")) as tarball:
        tarball.extract(addon, folder, filter="data")
    return jni, folder / addon


@pytest.mark.parametrize("platform", RUNNABLE)
def test_the_command_assigns_the_same(platform, expected, tmp_path):
    command = unpack(platform, tmp_path) / "bin/stickyrack"
    printed = output(*RUNNABLE[platform][1], command, "assign", GROUP, "--json")
    assert json.loads(printed) == expected


@pytest.mark.parametrize("platform", RUNNABLE)
def test_a_c_program_assigns(platform, tmp_path):
    tree = unpack(platform, tmp_path)
    flags = [f"-I{tree}/include", tree / "lib/libstickyrack.so", f"-Wl,-rpath,{tree}/lib"]
    printed = run_c(platform, ROOT / "examples/c/assign.c", tmp_path, flags)
    assert json.loads(printed)["target"] == {"m1": {"orders": [1]}, "m2": {"orders": [0]}}


@pytest.mark.parametrize("platform", RUNNABLE)
def test_the_java_library_loads(platform, tmp_path):
    jni, _ = libraries(platform, tmp_path)
    entry = re.search(r"Java_io_stickyrack\w+", output("nm", "--dynamic", jni))[0]
    assert run_c(platform, ROOT / "tests/install/load.c", tmp_path, ["-ldl"], [jni, entry]) == ""


@pytest.mark.parametrize("platform", ["linux-x86_64", "linux-aarch64"])
def test_no_library_asks_for_more_than_glibc_2_17(platform, tmp_path):
    with zipfile.ZipFile(package(f"-*manylinux_2_17_{platform[6:]}*.whl")) as wheel:
        module = wheel.extract("stickyrack/_native.abi3.so", tmp_path)
    for library in (*libraries(platform, tmp_path), module):
        needed = re.findall(r"GLIBC_2\.(\d+)", output("readelf", "--version-info", library))
        assert max(map(int, needed)) <= 17


def test_the_aarch64_wheel_assigns_the_same(expected, tmp_path):
    with zipfile.ZipFile(package("-*manylinux_2_17_aarch64*.whl")) as wheel:
        wheel.extractall(tmp_path)
    script = "import json, sys, stickyrack as s; print(json.dumps(s.assign(json.load(sys.stdin))))"
    python = [*QEMU, TOOLS / "python-aarch64/bin/python"]
    printed = output(*python, "-c", script, input=GROUP.read_text(), cwd=tmp_path)
    assert json.loads(printed) == expected
