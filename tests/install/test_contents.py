"""Each package holds what a user needs, for every platform that was built."""

import json
import re
import tarfile
import zipfile
from pathlib import PurePosixPath

import pytest
from packages import DIST, HOST, ROOT, VERSION, package, platforms


def folders_of(names, stem):
    return sorted(path.parent.name for path in map(PurePosixPath, names) if path.match(stem))


@pytest.mark.parametrize("artifact", ["stickyrack", "stickyrack-broker"])
def test_one_jar_holds_every_platform_and_no_kafka(artifact):
    names = zipfile.ZipFile(DIST / f"{artifact}-{VERSION}.jar").namelist()
    assert HOST in platforms()
    assert folders_of(names, "*stickyrack_jni.*") == platforms()
    assert "META-INF/LICENSE" in names
    assert not [name for name in names if name.startswith("org/")]


@pytest.mark.parametrize("artifact", ["stickyrack", "stickyrack-broker"])
@pytest.mark.parametrize(("kind", "suffix"), [("sources", ".java"), ("javadoc", ".html")])
def test_each_jar_has_its_sources_and_javadoc(artifact, kind, suffix):
    names = zipfile.ZipFile(DIST / f"{artifact}-{VERSION}-{kind}.jar").namelist()
    assert [name for name in names if name.endswith(f"Assignor{suffix}")]


def test_the_starter_describes_each_documented_property_to_an_ide():
    jar = zipfile.ZipFile(DIST / f"stickyrack-spring-boot-starter-{VERSION}.jar")
    properties = json.loads(jar.read("META-INF/spring-configuration-metadata.json"))["properties"]
    rows = re.findall(r"^\| (`stickyrack\..*?) \|", (ROOT / "docs/spring.md").read_text(), re.M)
    documented = {f"stickyrack{name}" for name in re.findall(r"\.[\w-]+", "".join(rows))}
    options = set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/options.md").read_text(), re.M))
    documented |= {f"stickyrack.{name.replace('_', '-')}" for name in options - {"migrating"}}
    assert {each["name"] for each in properties if each.get("description")} == documented


def test_the_npm_tarball_holds_every_platform_and_runs_no_script():
    with tarfile.open(package(".tgz")) as tarball:
        names = tarball.getnames()
        manifest = json.load(tarball.extractfile("package/package.json"))
    assert folders_of(names, "stickyrack.node") == platforms()
    assert "scripts" not in manifest
    assert "package/LICENSE" in names
    for entry in manifest["exports"].values():
        assert entry.replace("./", "package/") in names
        assert entry.replace("./", "package/").replace("index.js", "index.d.ts") in names


def test_each_platform_has_a_typed_and_licensed_wheel():
    wheels = list(DIST.glob(f"stickyrack-{VERSION}-*-abi3-*.whl"))
    assert len(wheels) == len(platforms())
    for wheel in wheels:
        names = zipfile.ZipFile(wheel).namelist()
        assert "stickyrack/py.typed" in names
        assert len([name for name in names if name.endswith((".so", ".pyd"))]) == 1
        assert [name for name in names if name.endswith("/LICENSE")]


def test_the_sdist_holds_sources_and_no_binary():
    with tarfile.open(package(".tar.gz")) as sdist:
        names = sdist.getnames()
    for crate in ("cluster", "core", "runner"):
        assert f"stickyrack-{VERSION}/{crate}/src/lib.rs" in names
    assert not [name for name in names if name.endswith(".so")]
