"""Installs each package outside the checkout, as docs/installing.md says, and consumes from there.

The packages are those in $STICKYRACK_DIST, by default what ci/steps/package built for the host.
The consumers are copies of the member programs, which can find no other stickyrack.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness.base import ROOT
from java_programs import DEPENDENCY_PLUGIN, MAVEN_REPOSITORY, maven_repository

DIST = Path(os.environ.get("STICKYRACK_DIST", ROOT / "build/dist"))
MEMBERS = ROOT / "tests/live/members"
MANIFEST = json.loads((ROOT / "package.json").read_text())
PAGE = (ROOT / "docs/installing.md").read_text()
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>consumer</artifactId><version>1</version>
  <dependencies>{dependency}</dependencies>
</project>"""


def documented(start):
    """The command on the page that starts so."""
    [line] = re.findall(rf"^{re.escape(start)}.*", PAGE.replace("\\\n", " "), re.MULTILINE)
    return line


def shell(command, folder, *, rust, path=()):
    folders = [*map(str, path), *os.get_exec_path()]
    if not rust:
        folders = [entry for entry in folders if not shutil.which("cargo", path=entry)]
    environment = {
        **os.environ,
        "PATH": os.pathsep.join(folders),
        "DIST": str(DIST),
        "CHECKOUT": str(ROOT),
        "MAVEN_OPTS": f"-XX:TieredStopAtLevel=1 -Dmaven.repo.local={MAVEN_REPOSITORY}",
        "npm_config_audit": "false",
        "npm_config_prefer_offline": "true",
    }
    subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, check=True)


def consume(group, client, program):
    group.create_topic(4)
    group.produce()
    member = group.join(client, program=[str(word) for word in program], rack="az-a")
    assert group.leader is member
    group.verify()


@pytest.mark.parametrize(
    ("start", "rust", "client"),
    [
        pytest.param(
            "pip install --no-index", False, "kafka-python", id="wheel", marks=pytest.mark.long
        ),
        pytest.param("pip install --no-index", False, "confluent-kafka", id="wheel-confluent"),
        pytest.param(
            'pip install "$DIST', True, "confluent-kafka", id="sdist", marks=pytest.mark.long
        ),
        pytest.param('pip install "git+', True, "kafka-python", id="git", marks=pytest.mark.long),
    ],
)
def test_python(group, tmp_path_factory, start, rust, client):
    project = tmp_path_factory.mktemp("python")
    shutil.copytree(MEMBERS / "python", project, dirs_exist_ok=True)
    subprocess.run([sys.executable, "-m", "venv", project / "venv"], check=True)
    commands = f"pip install --constraint {ROOT}/python/requirements.txt {client}"
    shell(f"{commands}; {documented(start)}", project, rust=rust, path=[project / "venv/bin"])
    consume(group, client, [project / "venv/bin/python", project / "main.py"])


@pytest.mark.parametrize(
    ("start", "rust"),
    [
        pytest.param('npm install "$DIST', False, id="tarball"),
        pytest.param('npm install "git+', True, id="git", marks=pytest.mark.long),
    ],
)
def test_node(group, tmp_path_factory, start, rust):
    project = tmp_path_factory.mktemp("node")
    shutil.copytree(MEMBERS / "node", project, dirs_exist_ok=True)
    dependencies = {"kafkajs": MANIFEST["devDependencies"]["kafkajs"]}
    (project / "package.json").write_text(json.dumps({"dependencies": dependencies}))
    shell(documented(start), project, rust=rust)
    consume(group, "kafkajs", ["node", project / "kafkajs.js"])


def test_java(group, tmp_path_factory):
    project = tmp_path_factory.mktemp("java")
    [dependency] = re.findall(r"<dependency>.*</dependency>", PAGE, re.DOTALL)
    (project / "pom.xml").write_text(POM.format(dependency=dependency))
    built = MEMBERS / "java/target"
    shutil.copytree(built / "libs", project / "libs", ignore=shutil.ignore_patterns("stickyrack*"))
    shutil.copy(built / "member.jar", project / "libs")
    resolve = f"mvn {DEPENDENCY_PLUGIN}:copy-dependencies -DoutputDirectory=libs"
    with maven_repository():
        shutil.rmtree(MAVEN_REPOSITORY / "io/stickyrack", ignore_errors=True)
        shell(f"{documented('mvn install:install-file')}; {resolve}", project, rust=False)
    consume(group, "java", ["java", "-cp", project / "libs/*", "io.stickyrack.live.Member"])
