"""The command and the C library work from wherever their archive is unpacked."""

import json
import os

import pytest
from packages import HOST, ROOT, VERSION, output, unpack


@pytest.fixture
def tree(tmp_path):
    return unpack(HOST, tmp_path)


def pkg_config(tree, *arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(tree / "lib/pkgconfig")}
    return output("pkg-config", *arguments, "stickyrack", env=environment).split()


def test_the_command_and_pkg_config_have_the_version(tree):
    assert output(tree / "bin/stickyrack", "--version").split() == ["stickyrack", VERSION]
    assert pkg_config(tree, "--modversion") == [VERSION]


@pytest.mark.parametrize("linking", ["shared", "static"])
def test_a_c_program_builds_with_the_flags_from_pkg_config(tree, linking):
    (tree / "lib" / ("libstickyrack.a" if linking == "shared" else "libstickyrack.so")).unlink()
    flags = pkg_config(tree, "--cflags", "--libs", *(["--static"] if linking == "static" else []))
    output("cc", ROOT / "examples/c/assign.c", "-o", tree / "assign", *flags)

    printed = output(tree / "assign", env={"LD_LIBRARY_PATH": str(tree / "lib")})
    assert json.loads(printed)["target"] == {"m1": {"orders": [1]}, "m2": {"orders": [0]}}
