"""What is particular to the kafkajs and @platformatic/kafka adapters."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
import scrapes
from harness.base import DEADLINE_S, ROOT, now_ms, wait_for
from harness.brokers import Brokers, _free_ports

SECURITY = "org.apache.kafka.common.security"
NEWER_NODE = ROOT / "build/tools/node/bin/node"
NODES = {"kafkajs": "node", "platformatic": NEWER_NODE}
STOCK_PROTOCOLS = {"kafkajs": "RoundRobinAssigner", "platformatic": "roundrobin"}


def long(*values):
    return [pytest.param(value, marks=pytest.mark.long) for value in values]


def run_scenarios(node, name):
    """The process must also end by itself: a stopped consumer leaves no socket or timer."""
    command = [node, ROOT / f"tests/live/node/{name}.test.js"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=5 * DEADLINE_S)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("client", NODES)
def test_scenarios(client, bootstrap, monkeypatch):
    monkeypatch.setenv("STICKYRACK_BOOTSTRAP", bootstrap)
    run_scenarios(NODES[client], client)


def test_both_clients_on_a_cluster_with_logins_and_rights(monkeypatch):
    plain, sasl, controller = (f"127.0.0.1:{port}" for port in _free_ports(3))
    settings = {
        "listeners": f"PLAINTEXT://{plain},SASL://{sasl},CONTROLLER://{controller}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,"
        "CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "OAUTHBEARER,PLAIN",
        "listener.name.sasl.oauthbearer.sasl.jaas.config": f"{SECURITY}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
        "listener.name.sasl.plain.sasl.jaas.config": f"{SECURITY}.plain."
        'PlainLoginModule required user_reader="secret";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    monkeypatch.setenv("STICKYRACK_BOOTSTRAP", plain)
    monkeypatch.setenv("STICKYRACK_SASL_BOOTSTRAP", sasl)
    with Brokers(1, settings=settings):
        run_scenarios(NEWER_NODE, "secured")


@pytest.mark.parametrize(
    "strategy",
    [
        "range",
        *long(
            "cooperative-sticky",
            "sticky",
            "roundrobin",
            "cooperative-range",
            "cooperative-roundrobin",
        ),
    ],
)
def test_both_adapters_lead_and_follow(group, strategy):
    group.create_topic(6)
    group.produce()
    group.defaults |= {"strategy": strategy}
    first = group.join("kafkajs", rack="az-a")
    group.wait_flowing()
    before = group.holdings()
    second = group.join("platformatic", rack="az-b")
    assert group.holdings() == group.predict(before, strategy=strategy)
    given_up = before[first] - first.held if strategy.startswith("coop") else before[first]
    assert first.partitions("revoked") == given_up
    group.wait_flowing()

    first.stop()
    before = group.settle()
    group.join("kafkajs", rack="az-c")
    assert group.leader is second
    assert group.holdings() == group.predict(before, strategy=strategy)
    assert group.describe().protocol == strategy
    group.verify()


@pytest.mark.parametrize("handler", ["batch", *long("resolving-batch")])
def test_kafkajs_hands_over_in_the_middle_of_a_batch(group, handler):
    group.create_topic(4)
    group.produce(interval_ms=50)
    group.defaults |= {"handler": handler, "concurrency": 2, "process_ms": 30}
    first = group.join("kafkajs")
    group.wait_flowing(records=5)
    second = group.join("kafkajs")
    group.wait_flowing()
    first.stop()
    second.command("process_ms 0")
    assert group.verify().repeated_records == 0


# The newest request versions of older brokers, by API key: Fetch, ListOffsets, Metadata,
# OffsetCommit, OffsetFetch, FindCoordinator, JoinGroup, Heartbeat, LeaveGroup and SyncGroup.
OLDER_BROKERS = {
    "0.11": {1: 5, 2: 2, 3: 4, 8: 3, 9: 3, 10: 1, 11: 2, 12: 1, 13: 1, 14: 1},
    "2.8": {1: 12, 2: 6, 3: 11, 8: 8, 9: 7, 10: 3, 11: 7, 12: 4, 13: 4, 14: 5},
}


@pytest.mark.parametrize(
    ("client", "release"),
    [
        ("kafkajs", "0.11"),
        pytest.param("kafkajs", "2.8", marks=pytest.mark.long),
        ("platformatic", "2.8"),
    ],
)
def test_a_member_speaks_the_request_versions_of_an_older_broker(group, client, release):
    newest = OLDER_BROKERS[release]

    def cap(reply):
        for api in reply.api_keys:
            api.max_version = newest.get(api.api_key, api.max_version)

    group.create_topic(2)
    group.produce()
    proxy = group.proxy()
    proxy.rewrite("ApiVersions", cap, times=1000)
    old = group.join(client, bootstrap=proxy.bootstrap)
    group.join("kafkajs")
    group.wait_flowing()
    old.stop()
    assert {join.version for join in proxy.requests("JoinGroup")} == {newest[11]}
    assert group.verify().repeated_records == 0


@pytest.mark.parametrize("client", NODES)
def test_a_migrating_member_is_eager_under_either_protocol(group, client):
    group.create_topic(4)
    group.produce()
    first = group.join(client, migrating=True)
    assert group.describe().protocol == "cooperative-sticky"
    stock = group.join(client, stock=True)
    assert group.describe().protocol == STOCK_PROTOCOLS[client]
    assert first.partitions("revoked") == set(group.partitions())
    group.wait_flowing()

    stock.stop()
    group.settle()
    since = now_ms()
    group.join(client)
    assert group.describe().protocol == "cooperative-sticky"
    assert first.partitions("revoked", since) == set(group.partitions())
    group.verify(careless=[stock] if client == "platformatic" else [])


def test_both_metrics_libraries_show_what_each_consumer_holds(group):
    topic = group.create_topic(4)
    program = ROOT / "tests/live/node/scraped.js"
    command = [NEWER_NODE, program, group.cluster.bootstrap, group.id, topic]

    def check(page, clients, held, stopped=()):
        def scrape():
            return scrapes.consumers(scrapes.fetch(page), group.id)

        def holdings():
            return {name: each["stickyrack_partitions_held"] for name, each in scrape().items()}

        wanted = dict.fromkeys(clients, held) | dict.fromkeys(stopped, 0)
        wait_for(lambda: holdings() == wanted, lambda: f"{wanted}, not {holdings()}")
        for name in clients:
            values = scrape()[name]
            remote = held if name.startswith("kafkajs") else None
            scrapes.check_member(values, held=held, remote=remote, off_leader=remote)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            prom_client, opentelemetry = json.loads(process.stdout.readline())
            seconds = [f"{client}#2" for client in NODES]
            for page in (prom_client, opentelemetry):
                check(page, [*NODES, *seconds], held=1)
            process.stdin.write(b"close\n")
            process.stdin.flush()
            check(prom_client, NODES, held=2)
            # Its SDK never forgets a series.
            check(opentelemetry, NODES, held=2, stopped=seconds)
        finally:
            process.kill()


def examples(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


EXAMPLES = [
    pytest.param(node, language, code, id=f"{client}-{language}-{number}")
    for client, node in NODES.items()
    for language in ("js", "ts")
    for number, code in enumerate(examples(f"{client}.md", language))
]


@pytest.mark.parametrize(("node", "language", "code"), EXAMPLES)
def test_the_example_consumes_and_hands_over_half(group, node, language, code):
    topic = group.create_topic(4)
    group.produce()
    address = group.cluster.bootstrap.split(",")[0]
    for name, actual in {"localhost:9092": address, "orders": topic, "billing": group.id}.items():
        code = code.replace(f"'{name}'", f"'{actual}'")
    group_id = f"{group.id}-server" if "@nestjs" in code else group.id

    # Within the checkout, `stickyrack` is the package itself.
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
        source, output = Path(folder, f"example.m{language}"), Path(folder, "output")
        source.write_text(code)
        if language == "ts":
            flags = "--strict --experimentalDecorators --skipLibCheck --module nodenext"
            tsc = ROOT / "node_modules/.bin/tsc"
            subprocess.run([tsc, *flags.split(), "--types", "node", source], check=True)
        with output.open("w") as log:
            process = subprocess.Popen([node, source.with_suffix(".mjs")], stdout=log, stderr=log)
        try:
            wait_for(lambda: "received" in output.read_text(), output.read_text)
            second = group.start("kafkajs", group=group_id)
            wait_for(lambda: len(second.held) == 2, output.read_text)
        finally:
            process.kill()
            process.wait()
        printed = output.read_text()

    if "attach(" in code:
        assert re.search("stickyrack.*moved", printed)
        (revoked,) = re.findall("^revoked (.*)$", printed, re.MULTILINE)
        moved = sorted(partition for _, partition in second.partitions("assigned"))
        assert json.loads(revoked) == [{"topic": topic, "partitions": moved}]


@pytest.mark.parametrize("client", NODES)
def test_a_commit_for_a_deleted_topic_does_not_hold_up_its_revocation(group, client):
    group.create_topic(2)
    doomed = group.create_topic(2)
    group.produce()
    # The revoke callback has offsets to commit, and a session of retries would outlast the test.
    times = {"commit_ms": 600_000, "session_ms": 300_000, "rebalance_ms": 300_000}
    group.join(client, commit="manual", **times)
    group.wait_flowing()
    group.delete_topic(doomed)
    assert group.verify().repeated_records == 0
