"""The recipes of docs/spring.md and docs/frameworks.md, built outside the checkout from their text.

The packages are those in $STICKYRACK_DIST, by default what ci/steps/package built for the host.
"""

import os
import re
import shutil
import subprocess

import pytest
import scrapes
from harness.base import BUILD
from java_programs import (
    DEPENDENCY_PLUGIN,
    JAVA,
    MAVEN_REPOSITORY,
    example,
    for_group,
    maven_repository,
    running,
)

DIST = os.environ.get("STICKYRACK_DIST", str(BUILD / "dist"))
INSTALL_JAR = example("installing.md", "mvn install:install-file")
BOOT = "org.springframework.boot"
SCRAPED = [
    f"{BOOT}:spring-boot-starter-web",
    f"{BOOT}:spring-boot-starter-actuator",
    "io.micrometer:micrometer-registry-prometheus",
]
SERVING = [
    "--server.address=127.0.0.1",
    "--server.port=0",
    "--management.endpoints.web.exposure.include=prometheus",
]
CONNECT_VERSION = "4.3.1"
QUARKUS_VERSION = "3.33.2"
ALONE = "stickyrack cooperative-sticky: members=1 partitions=2"
long = pytest.mark.long


def named(coordinates):
    tags = ("groupId", "artifactId", "version", "type", "scope")
    parts = zip(tags, coordinates.split(":"), strict=False)
    return "".join(f"<{tag}>{part}</{tag}>" for tag, part in parts)


def dependencies(*coordinates):
    return "".join(f"<dependency>{named(each)}</dependency>" for each in coordinates)


def write_project(folder, pom, source="", properties=""):
    files = {
        "pom.xml": f"<project><modelVersion>4.0.0</modelVersion>{named('example:app:1')}{pom}"
        "</project>",
        "src/main/java/example/Application.java": source,
        "src/main/resources/application.properties": properties,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def build(folder, *commands):
    with maven_repository() as environment:
        shutil.rmtree(MAVEN_REPOSITORY / "io/stickyrack", ignore_errors=True)
        environment |= {"DIST": DIST, "KAFKA_HOME": str(folder)}
        subprocess.run(
            ["bash", "-ec", "\n".join(commands)], cwd=folder, env=environment, check=True
        )


def hand_one_partition_over(group, topic, program):
    """The program reads both partitions, and then leads a group with a second member."""
    program.wait_printed(ALONE, f"read {topic}-0", f"read {topic}-1")
    member = group.start("java")
    member.wait_event("record")
    program.wait_printed("members=2 partitions=2 moved=1 withheld=1")
    return member


@pytest.mark.parametrize(
    ("version", "kafka"),
    [
        ("4.2.0", f"{BOOT}:spring-boot-starter-kafka"),
        pytest.param("3.5.16", "org.springframework.kafka:spring-kafka", marks=long),
    ],
    ids=["boot-4", "boot-3"],
)
def test_the_starter_in_a_fat_jar(group, tmp_path_factory, version, kafka):
    project, topic = tmp_path_factory.mktemp("spring"), group.create_topic(2)
    write_project(
        project,
        f"""<parent>{named(f"{BOOT}:spring-boot-starter-parent:{version}")}</parent>
        <dependencies>
          {dependencies(*SCRAPED, kafka)}{example("spring.md", "<dependency>")}
        </dependencies>
        <build><plugins>
          <plugin>{named(f"{BOOT}:spring-boot-maven-plugin")}</plugin>
        </plugins></build>""",
        for_group(example("spring.md", "class Application"), group, topic),
        for_group(example("spring.md", "spring.kafka.bootstrap"), group, topic),
    )
    build(project, INSTALL_JAR, example("spring.md", "mvn install"), "mvn --quiet package")
    group.produce()
    with running([*JAVA, "-jar", "target/app-1.jar", *SERVING], project) as program:
        # The share shows that the rack and the locality reached the assignor.
        leaders = [racks[0] for racks in group.racks()[topic]]
        off_leader = sum(rack != "az-a" for rack in leaders)
        program.wait_printed(f"remote={50 * off_leader:.1f}%", "read ", "started on port")
        port = re.search(r"started on port (\d+)", program.log.read_text())[1]
        url = f"http://127.0.0.1:{port}/actuator/prometheus"
        [values] = scrapes.consumers(scrapes.fetch(url), group.id).values()
        scrapes.check_member(values, held=2, off_leader=off_leader)
        member = hand_one_partition_over(group, topic, program)
        # A member that is stopped during a round leaves at the end of that one, with no join.
        counted = re.compile(r'cause="round_two".*} [1-9]')
        group.wait_for(lambda: counted.search(scrapes.fetch(url)), "the end of round two")
        program.stop()
    assert "joining the group: it is retiring" in program.log.read_text()
    group.wait_for(lambda: len(member.held) == 2, "the handover")


@long
def test_quarkus(group, tmp_path_factory):
    project, topic = tmp_path_factory.mktemp("quarkus"), group.create_topic(2)
    write_project(
        project,
        f"""<properties><maven.compiler.release>17</maven.compiler.release></properties>
        <dependencyManagement><dependencies>
          {dependencies(f"io.quarkus:quarkus-bom:{QUARKUS_VERSION}:pom:import")}
        </dependencies></dependencyManagement>
        <dependencies>
          {dependencies("io.quarkus:quarkus-messaging-kafka")}
          {example("installing.md", "<dependency>")}
        </dependencies>
        <build><plugins>
          <plugin>{named("org.apache.maven.plugins:maven-compiler-plugin:3.14.0")}</plugin>
          <plugin>{named(f"io.quarkus:quarkus-maven-plugin:{QUARKUS_VERSION}")}</plugin>
        </plugins></build>""",
        example("frameworks.md", "class Application"),
        for_group(example("frameworks.md", "mp.messaging"), group, topic),
    )
    goals = "compile jar:jar quarkus:build -Dquarkus.analytics.disabled=true"
    build(project, INSTALL_JAR, f"mvn --quiet {goals}")
    group.produce()
    with running([*JAVA, "-jar", "target/quarkus-app/quarkus-run.jar"], project) as program:
        hand_one_partition_over(group, topic, program)


@long
def test_a_connect_sink(group, tmp_path_factory):
    home, topic = tmp_path_factory.mktemp("connect"), group.create_topic(2)
    parts = [f"org.apache.kafka:connect-{part}:{CONNECT_VERSION}" for part in ("runtime", "file")]
    jars = dependencies(*parts, "org.slf4j:slf4j-simple:1.7.36")
    write_project(home, f"<dependencies>{jars}</dependencies>")
    build(
        home,
        f"mvn --quiet {DEPENDENCY_PLUGIN}:copy-dependencies -DoutputDirectory=libs"
        " -DexcludeGroupIds=org.apache.logging.log4j -DincludeScope=runtime",
        example("frameworks.md", "$KAFKA_HOME"),
    )
    worker = {
        "bootstrap.servers": group.cluster.bootstrap,
        "key.converter": "org.apache.kafka.connect.storage.StringConverter",
        "value.converter": "org.apache.kafka.connect.storage.StringConverter",
        "offset.storage.file.filename": "offsets",
        "listeners": "http://127.0.0.1:0",
        "plugin.discovery": "service_load",
    }
    (home / "worker.properties").write_text("".join(f"{k}={v}\n" for k, v in worker.items()))
    sink = for_group(example("frameworks.md", "connector.class"), group, topic)
    (home / "sink.properties").write_text(sink)
    output = home / f"{topic}.txt"
    main = "org.apache.kafka.connect.cli.ConnectStandalone"
    command = [*JAVA, "-cp", "libs/*", main, "worker.properties", "sink.properties"]
    with running(command, home) as program:
        program.wait_printed("stickyrack cooperative-sticky: members=2 partitions=2 moved=0")
        group.send(20)
        group.wait_for(lambda: len(output.read_text().splitlines()) == 40, "forty lines")
