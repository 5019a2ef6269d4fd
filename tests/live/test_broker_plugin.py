"""KIP-848 groups on brokers with the plugin, set up as docs/broker-plugin.md says."""

import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import plugin
from harness.base import BUILD, ROOT, now_ms
from harness.brokers import RACKS, Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import CLIENTS
from harness.plugin import brokers_with_plugin

long = pytest.mark.long
BROKER_EXAMPLE, CONSUMER_EXAMPLE = (
    dict(line.split("=") for line in block.splitlines())
    for block in re.findall(
        r"```properties\n(.*?)```", (ROOT / "docs/broker-plugin.md").read_text(), re.DOTALL
    )
)
ARGUMENTS = {
    "group.protocol": "protocol",
    "group.remote.assignor": "remote_assignor",
    "client.rack": "rack",
}
MEMBER = {ARGUMENTS[key]: value for key, value in CONSUMER_EXAMPLE.items()}
# Each rack has a third of the partitions to itself, in an order that no deal gives by luck.
LONE_REPLICAS = [[3], [1], [1], [2], [3], [2], [2], [3], [1]]


def join_new(group, client, rack):
    return group.join(client, **(MEMBER | {"rack": rack}))


def remote(group):
    racks = group.racks()
    return [
        (topic, number)
        for member, held in group.holdings().items()
        for topic, number in held
        if member.rack not in racks[topic][number]
    ]


def kind(group):
    description = group.describe()
    return description.kind, description.protocol


def three_clients_share_a_group(group):
    group.create_topic(len(LONE_REPLICAS), replicas=LONE_REPLICAS)
    group.produce()
    changes = (
        lambda: join_new(group, "java", "az-a"),
        lambda: join_new(group, "confluent-kafka", "az-b"),
        lambda: join_new(group, "platformatic", "az-c"),
    )
    for change in changes:
        before, since = group.holdings(), now_ms()
        change()
        assert group.holdings() == group.predict(before)
        for member, held in before.items():
            assert member.partitions("revoked", since) == held - member.held
        group.wait_flowing()
    assert kind(group) == ("consumer", "stickyrack")
    assert remote(group) == [], "a client does not send its rack"


def upgrade_and_roll_back(group, clients):
    """Replaces classic members with Java's on KIP-848, one at a time, and back."""
    group.create_topic(len(LONE_REPLICAS), replicas=LONE_REPLICAS)
    group.produce()
    seats = list(zip(clients, RACKS, strict=True))
    for client, rack in seats:
        group.start(client, rack=rack)
    settled = sorted((member.rack, held) for member, held in group.settle().items())
    assert kind(group) == ("classic", "cooperative-sticky")

    def replace(member, successor):
        group.wait_flowing()
        member.stop()
        group.settle()
        successor()
        group.note_stable()
        assert sorted((m.rack, held) for m, held in group.holdings().items()) == settled

    for member in group.members:
        replace(member, lambda rack=member.rack: join_new(group, "java", rack))
        assert kind(group) == ("consumer", "stickyrack")
    for member, (client, rack) in zip(group.members, seats, strict=True):
        replace(member, lambda client=client, rack=rack: group.join(client, rack=rack))
    assert kind(group) == ("classic", "cooperative-sticky")
    assert group.verify().repeated_records == 0


def test_java_confluent_kafka_and_platformatic_reach_the_predicted_assignment(group):
    assert BROKER_EXAMPLE == plugin.SETTINGS, "the shared cluster is not the page's example"
    three_clients_share_a_group(group)
    group.verify()


@long
@pytest.mark.parametrize(
    "clients",
    [("java", "kafka-python", "kafkajs"), *((client,) * 3 for client in CLIENTS)],
    ids="-".join,
)
def test_a_classic_group_upgrades_online_and_rolls_back(group, clients):
    upgrade_and_roll_back(group, clients)


@long
def test_the_assignor_that_most_members_name_decides(group):
    group.create_topic(len(LONE_REPLICAS), replicas=LONE_REPLICAS)
    group.produce()
    group.defaults = {"protocol": "consumer"}
    group.join("confluent-kafka", rack="az-a")
    assert kind(group) == ("consumer", "uniform")
    # Never a tie, in which Kafka 4.4 goes on alternating between the two.
    join_new(group, "confluent-kafka", "az-c")
    join_new(group, "confluent-kafka", "az-a")
    group.join("confluent-kafka", rack="az-b", remote_assignor="uniform")
    assert kind(group) == ("consumer", "stickyrack")
    group.verify()


@pytest.fixture(scope="module", params=["4.1.0", "4.2.0", "4.3.0", "4.4.0"])
def libs(request):
    """The jars of each Kafka release that the plugin supports."""
    folder = BUILD / f"kafka-{request.param}"
    if not folder.is_dir():
        partial = Path(tempfile.mkdtemp(dir=BUILD))
        pom = ROOT / "tests/live/broker/pom.xml"
        options = [f"-Dkafka.version={request.param}", f"-DoutputDirectory={partial}"]
        command = ["mvn", "-q", "-B", "-f", pom, "dependency:copy-dependencies", *options]
        subprocess.run(command, check=True)
        partial.rename(folder)
    assert (folder / f"kafka_2.13-{request.param}.jar").exists()
    return folder


@long
def test_each_release_behaves_as_the_page_says(libs, tmp_path_factory):
    with brokers_with_plugin(libs=libs) as brokers:

        def new_group(name):
            return Group(Cluster(brokers.bootstrap), tmp_path_factory.mktemp(name))

        with new_group("new") as group:
            three_clients_share_a_group(group)
            group.verify()
        with new_group("upgraded") as group:
            upgrade_and_roll_back(group, ("java", "kafka-python", "kafkajs"))
        with new_group("reassigned") as group:
            partitions_follow_their_replicas(group)
        with new_group("static") as group:
            a_restarted_static_member_keeps_its_partitions(group)
        with new_group("fenced") as group:
            a_stopped_broker_keeps_its_rack(group, brokers)


def partitions_follow_their_replicas(group):
    topic = group.create_topic(2, replicas=[[1], [2]])
    group.produce()
    join_new(group, "confluent-kafka", "az-a")
    in_b = join_new(group, "confluent-kafka", "az-b")
    assert in_b.held == {(topic, 1)}
    group.cluster.move_replicas(topic, [[2], [1]])
    group.wait_for(lambda: in_b.held == {(topic, 0)}, "the members to swap")
    group.verify()


def a_restarted_static_member_keeps_its_partitions(group):
    """Even in another rack, until the group next changes."""
    topic = group.create_topic(2, replicas=[[1], [2]])
    group.produce()
    other = join_new(group, "confluent-kafka", "az-c")
    static = group.join("java", **MEMBER, instance_id="pod-0")
    assert static.held == {(topic, 0)}
    since = now_ms()
    static.stop()
    moved = group.successor(static, rack="az-b")
    group.settle()
    group.wait_flowing(8)
    assert moved.held == {(topic, 0)}
    assert not other.partitions("revoked", since)
    join_new(group, "confluent-kafka", "az-c")
    assert moved.held == {(topic, 1)}
    group.verify()


def a_stopped_broker_keeps_its_rack(group, brokers):
    """Only the broker in az-b tells the two halves of the topic apart, and it stops."""
    halves = [[3, node] for node in (2, 1, 1, 2, 1, 2, 2, 1)]
    topic = group.create_topic(len(halves), replicas=halves)
    in_b = {(topic, number) for number, nodes in enumerate(halves) if 2 in nodes}
    join_new(group, "confluent-kafka", "az-c")
    member = join_new(group, "confluent-kafka", "az-b")
    assert member.held == in_b
    since = now_ms()
    brokers.stop(2)
    group.settle()
    assert not any(other.partitions("revoked", since) for other in group.members)
    member.stop()
    group.settle()
    assert join_new(group, "confluent-kafka", "az-b").held == in_b


@long
def test_the_brokers_options_reach_the_core(tmp_path):
    settings = {"stickyrack.locality": "off", "stickyrack.spread": "strict"}
    with (
        brokers_with_plugin(settings=settings) as brokers,
        Group(Cluster(brokers.bootstrap), tmp_path) as group,
    ):
        group.create_topic(len(LONE_REPLICAS), replicas=LONE_REPLICAS)
        for rack in RACKS:
            before = group.holdings()
            join_new(group, "confluent-kafka", rack)
            assert group.holdings() == group.predict(before, locality="off", spread="strict")
        assert remote(group), "the racks were used"


@long
def test_a_setting_that_cannot_be_honoured_stops_the_broker(libs):
    brokers = brokers_with_plugin(1, settings={"stickyrack.locality": "leader"}, libs=libs)
    with pytest.raises(RuntimeError, match=r"stickyrack\.locality.*no partition leaders"), brokers:
        pass


@long
def test_a_listed_class_without_its_jar_stops_the_broker():
    with (
        pytest.raises(RuntimeError, match="StickyrackAssignor"),
        Brokers(1, settings=BROKER_EXAMPLE),
    ):
        pass


@long
def test_a_broker_without_the_plugin_refuses_a_member_that_names_it(tmp_path):
    with Brokers(1) as brokers, Group(Cluster(brokers.bootstrap), tmp_path) as group:
        group.create_topic(1)
        assert "UnsupportedAssignor" in group.start("java", **MEMBER).wait_event("fatal")["error"]
