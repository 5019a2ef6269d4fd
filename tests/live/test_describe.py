"""`stickyrack describe` against Kafka's admin client, the brokers' logs and what groups then do."""

import json
import socket

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from harness import describe
from harness.base import unique, wait_for
from harness.brokers import RACKS, Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.predict import flattened, stickyrack
from harness.producer import SteadyProducer
from test_rack_reads import LOG_REQUESTS, sources

KINDS = {
    "stock-java": {"client": "java", "stock": True},
    "librdkafka": {"client": "confluent-kafka", "stock": True, "strategy": "cooperative-sticky"},
    "kip-848": {"client": "confluent-kafka", "protocol": "consumer"},
    "stickyrack": {"client": "kafkajs"},
}
ONE_REPLICA = [[1], [2], [3]] * 2


def look(group, *flags, **options):
    return describe.one(group.cluster.bootstrap, group.id, *flags, **options)


def kinds(found):
    return {finding["kind"]: finding["message"] for finding in found["findings"]}


def commit(cluster, group_id, topic, offsets):
    partitions = [TopicPartition(topic, number, offset) for number, offset in enumerate(offsets)]
    request = [ConsumerGroupTopicPartitions(group_id, partitions)]

    def is_accepted():
        answer = cluster.admin.alter_consumer_group_offsets(request)[group_id].result()
        return not any(partition.error for partition in answer.topic_partitions)

    wait_for(is_accepted, "the coordinator to take the commit")


@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_the_admin_client(group, kind, tmp_path):
    topic = group.create_topic(6)
    group.send(6)
    commit(group.cluster, group.id, topic, range(6))
    # The members commit only in a rebalance, so the lag stands still.
    group.defaults |= KINDS[kind] | {"commit": "manual", "commit_ms": 600_000}
    client = group.defaults.pop("client")
    members = [group.start(client, rack="az-a"), group.start(client, rack="az-b")]
    group.settle()
    group.send(4)

    def both():
        before = group.committed()
        found = look(group, "--save", tmp_path / "group.json")
        return before == group.committed() and (found, before)

    found, committed = group.wait_for(both, "the commits to rest")
    theirs = group.describe()
    assert (found["protocol"], found["assignor"]) == (theirs.kind, theirs.protocol)
    assert (found["state"], found["unowned"]) == ("Stable", 0)
    assert found["lag"] == sum(10 - offset for offset in committed.values()) > 0
    seats = {seat.client_id: seat for seat in theirs.seats}
    for shown, member in zip(found["members"], members, strict=True):
        seat = seats[member.name]
        assert (shown["id"], flattened(shown["assigned"])) == (seat.member_id, seat.partitions)
        assert (shown["rack"], shown["stickyrack"]) == (member.rack, kind == "stickyrack")
        assert shown["lag"] == sum(10 - committed[each] for each in seat.partitions)
    [host] = found["hosts"]
    assert (host["members"], host["lag"], host["reads"]["partitions"]) == (2, found["lag"], 6)
    assert ("eager" in kinds(found)) == (kind == "stock-java")
    assert kind != "stickyrack" or (found["moves"], found["findings"]) == ([], [])

    assigned = stickyrack("assign", json.loads((tmp_path / "group.json").read_text()))
    assert (assigned["current"], assigned["score"]) == (found["current"], found["best"])
    assert assigned["target"] == {each["id"]: each["target"] for each in found["members"]}


@pytest.mark.long
@pytest.mark.parametrize("followers", [True, False])
def test_the_cross_zone_share_is_the_measured_one(followers, tmp_path):
    settings = {} if followers else {"replica.selector.class": None}
    with Brokers(settings=settings, jvm_flags=LOG_REQUESTS) as brokers:
        for kind, options in KINDS.items():
            (tmp_path / kind).mkdir()
            with Group(Cluster(brokers.bootstrap), tmp_path / kind) as group:
                group.create_topic(12)
                group.produce()
                # The last is in az-c too, and does not say so.
                for number, rack in enumerate(("az-a", "az-b", None)):
                    group.start(**options, rack=rack, name=f"{kind}-{number}")
                holdings = group.settle()
                group.wait_flowing(records=4)
                starts = {node: brokers.log(node).stat().st_size for node in brokers.ids}
                group.wait_flowing(records=8)
                served = sources(brokers, starts)
                proxy = group.proxy()
                proxy.rewrite("DescribeConfigs", refuse_configs, times=3)
                for bootstrap in (brokers.bootstrap, proxy.bootstrap):
                    report = describe.report(
                        bootstrap, "--group", group.id, "--rack", "127.0.0.0/8=az-c"
                    )
                    assert report["follower_fetching"] is followers
                    shown = report["groups"][0]["members"]
                    for each, (member, held) in zip(shown, holdings.items(), strict=True):
                        racks = [served[member.name, number] for _, number in held]
                        crossing = sum(it != {member.rack or "az-c"} for it in racks)
                        assert all(racks) and each["reads"]["cross_zone"] == crossing, (kind, racks)
                assert proxy.unspent() == 0


def refuse_configs(reply):
    reply.results[0].error_code = 31


def test_the_predicted_assignment_is_reached_by_adopting_stickyrack(group):
    group.create_topic(6, replicas=ONE_REPLICA)
    stock = [
        group.start("confluent-kafka", stock=True, strategy="roundrobin", rack=rack, name=name)
        for name, rack in zip("abc", ("az-b", "az-c", "az-a"), strict=True)
    ]
    group.settle()
    before = look(group)
    assert (before["reads"]["cross_zone"], before["best_reads"]["cross_zone"]) == (6, 0)
    assert len(before["moves"]) == 6
    text = describe.run(group.cluster.bootstrap, "--group", group.id).stdout
    assert "would move 6 of 6 partitions" in text and "roundrobin is eager" in text

    for member in stock:
        member.stop()
    for member in stock:
        group.start("kafkajs", rack=member.rack, name=f"{member.name}-adopted")
    holdings = group.settle()
    assert list(holdings.values()) == [flattened(each["target"]) for each in before["members"]]
    after = look(group)
    assert (after["reads"], after["moves"]) == (before["best_reads"], [])


@pytest.mark.long
def test_static_members_reach_the_very_partitions_among_many_equally_good(group):
    group.create_topic(18)
    group.defaults |= {"strategy": "cooperative-sticky", "topics": list(group.topics)}
    # No session may lapse during a restart, which would rebalance the others.
    group.defaults |= {"session_ms": 600_000}
    racks = ("az-a", "az-a", "az-b", "az-c")
    stock = [
        group.start("java", stock=True, rack=rack, instance_id=f"pod-{number}")
        for number, rack in enumerate(racks)
    ]
    group.settle()
    predicted = look(group)
    assert predicted["moves"]
    for member in stock:
        member.stop()
        group.successor(member, stock=False).wait_event("joined")
    # A static member's restart starts no rebalance. A member with a topic of its own does.
    group.join("java", topics=[group.create_topic(1)], host="elsewhere")
    reached = {member.instance_id: member.held for member in group.members if member.instance_id}
    assert reached == {each["name"]: flattened(each["target"]) for each in predicted["members"]}


def test_what_is_wrong_is_named(group):
    topic = group.create_topic(6, replicas=ONE_REPLICA)
    group.produce()
    # Members that have all the metadata they need, and will not look again.
    group.defaults |= {"stock": True, "strategy": "roundrobin", "metadata_ms": 600_000}
    group.start("confluent-kafka", name="a")
    group.join("confluent-kafka", name="b", rack="az-x")
    group.wait_flowing(records=2)
    group.cluster.grow_topic(topic, 8)
    found = look(group, "--rack", "127.0.0.0/8=az-b,127.0.0.1=az-c,10.0.0.0/8=az-a")
    assert found["unowned"] == 2 and kinds(found)["unowned"].endswith(f"{topic} 6-7")
    assert [each["rack"] for each in found["members"]] == ["az-c", "az-x"]
    assert kinds(found)["no_rack"].endswith(": a") and "az-x" in kinds(found)["foreign_rack"]
    assert {(move["from"], move["partition"]) for move in found["moves"]} >= {(None, 6), (None, 7)}


def test_a_stock_leader_and_differing_options_and_idle_hosts_are_named(group):
    # librdkafka leaves a partition with its first member, which is in neither replica's rack.
    group.create_topic(2, replicas=[[1, 2], [2, 1]])
    group.defaults |= {"strategy": "cooperative-sticky"}
    group.join("confluent-kafka", stock=True, name="a", rack="az-c")
    group.join("kafkajs", name="b", rack="az-a", host="pod-b")
    group.join("kafkajs", name="c", rack="az-b", host="pod-c")
    found = kinds(look(group))
    assert found["stock_leader"].endswith(": a") and "differing_options" not in found
    [idle] = [member.name for member in group.members if not member.held]
    assert found["idle_host"].endswith(f": pod-{idle}")

    group.members[0].stop()
    group.join("kafkajs", name="d", rack="az-c", locality="leader")
    found = kinds(look(group))
    assert "stock_leader" not in found
    assert "locality=leader spread=tiebreak (d)" in found["differing_options"]


def test_bytes_follow_the_topic_and_followers_are_found_without_the_right(group):
    group.create_topic(3)
    group.produce(interval_ms=50)
    group.join("confluent-kafka", stock=True, rack="az-a")
    group.wait_flowing()
    proxy = group.proxy()
    proxy.rewrite("DescribeConfigs", refuse_configs, times=3)
    report = describe.report(proxy.bootstrap, "--group", group.id, sample_ms=2000)
    assert (report["follower_fetching"], report["notes"], proxy.unspent()) == (True, [], 0)

    asked = proxy.requests("ListOffsets")
    ends = [each.reply.topics[0].partitions[0] for each in asked]
    first, last = (
        {end.partition_index: end.offset for end in half} for half in (ends[:3], ends[3:])
    )
    longest_s = (asked[-1].t - asked[0].t) / 1000 + 2
    reads = report["groups"][0]["reads"]
    assert (reads["local"], reads["cross_zone"]) == (2, 1)
    # Partition 1 has no replica in az-a.
    for key, numbers in (("bytes_per_day", (0, 1, 2)), ("cross_zone_bytes_per_day", (1,))):
        records = sum(last[number] - first[number] for number in numbers)
        # A record of 100 bytes takes 109 in a batch, whose header takes 61.
        assert records * 109 / longest_s <= reads[key] / 86_400 <= records * 171 / 2


def test_loads_are_sampled_and_balance_by_load_is_foreseen(group, tmp_path):
    topic = group.create_topic(4)
    group.defaults |= {"stock": True, "strategy": "range"}
    group.start("confluent-kafka", name="a", rack="az-a")
    group.join("confluent-kafka", name="b", rack="az-b")
    hot = sorted(group.members[0].held)
    saved, page = tmp_path / "group.json", tmp_path / "group.html"
    flags = ("--costs", f"{topic}:3", "--save", saved, "--html", page)

    def sample():
        found = look(group, *flags, sample_ms=1000)
        return found["by_load"] and found

    producer = SteadyProducer(group.cluster.bootstrap, lambda: hot * 5, interval_ms=10)
    try:
        found = group.wait_for(sample, "a sample with traffic")
    finally:
        producer.stop()

    file = json.loads(saved.read_text())
    rates = file["loads"][topic]
    assert [(topic, number) for number, rate in enumerate(rates) if rate] == hot
    total = pytest.approx(3 * sum(rates))
    assert [each["load"] for each in found["members"]] == [total, 0]
    assert found["current"]["load"]["busiest"] == total
    assert found["by_load"]["score"]["load"]["busiest"] == pytest.approx(3 * max(rates))
    assigned = stickyrack("assign", file, balance="load", costs=f"{topic}:3")
    assert assigned["score"] == found["by_load"]["score"]
    assert "off the busiest member" in page.read_text()


def test_many_groups_take_no_more_requests_than_brokers_and_old_versions_agree(group):
    topic = group.create_topic(3)
    group.send(50)
    ids = [unique("group") for _ in range(20)]
    for number, group_id in enumerate(ids):
        commit(group.cluster, group_id, topic, [number] * 3)
    worst_first = [(group_id, 3 * (50 - number)) for number, group_id in enumerate(ids)]
    flags = [f"--group={group_id}" for group_id in ids]

    def lags(report):
        return [(each["id"], each["lag"]) for each in report["groups"] if each["id"] in ids]

    proxy = group.proxy()
    assert lags(describe.report(proxy.bootstrap, *flags)) == worst_first
    for api in ("FindCoordinator", "DescribeGroups", "OffsetFetch", "ListOffsets", "Metadata"):
        assert 1 <= len(proxy.requests(api)) <= len(RACKS), api
    assert lags(describe.report(group.cluster.bootstrap)) == worst_first

    def as_kafka_2_1(reply):
        newest = {1: 10, 2: 4, 3: 7, 9: 5, 10: 2, 15: 2, 16: 2, 32: 2, 69: -1}
        for key in reply.api_keys:
            key.max_version = newest.get(key.api_key, key.max_version)

    proxy = group.proxy()
    proxy.rewrite("ApiVersions", as_kafka_2_1, times=100)
    assert lags(describe.report(proxy.bootstrap, *flags)) == worst_first
    assert len(proxy.requests("FindCoordinator")) == len(proxy.requests("OffsetFetch")) == 20

    result = describe.run(group.cluster.bootstrap, flags[0], "--group=no-such-group")
    assert result.returncode == 2 and ids[0] in result.stdout
    assert 'there is no consumer group "no-such-group"' in result.stderr


def test_a_dead_address_is_named(bootstrap):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{unlistening.getsockname()[1]}"
        result = describe.run(dead)
        assert result.returncode == 2 and f"{dead}: Connection refused" in result.stderr
        assert "groups" in describe.report(f"{dead},{bootstrap}")


@pytest.mark.parametrize(
    "kind",
    [
        "stickyrack",
        *(pytest.param(kind, marks=pytest.mark.long) for kind in KINDS if kind != "stickyrack"),
    ],
)
def test_watch_alone_names_a_member_that_keeps_overrunning(group, kind, tmp_path):
    group.create_topic(4)
    group.produce()
    steady = group.join(**KINDS[kind], name="steady")
    # For librdkafka and kafkajs the poll interval is no shorter than the session.
    limit = {"rebalance_ms": 3000}
    if kind in ("librdkafka", "stickyrack"):
        limit |= {"session_ms": 3000, "heartbeat_ms": 500}
    slow = group.join(**KINDS[kind], name="slow", **limit)
    flags = (group.cluster.bootstrap, "--group", group.id)
    with (
        describe.Watch(tmp_path / "text", *flags) as text,
        describe.Watch(tmp_path / "json", *flags, "--json") as lines,
    ):

        def named(*keys):
            return [
                who["name"] for change in lines.changes() for key in keys for who in change[key]
            ]

        def returns():
            """librdkafka's return under KIP-848 is so quick that it may only be suspected."""
            said = [line for line in text.text().splitlines() if "joined again" in line]
            in_text = sum("slow@127.0.0.1" in line for line in said)
            return min(in_text, named("joined", "suspects").count("slow"))

        for times in (1, 2):
            group.wait_flowing()
            slow.command("stall 6000")
            group.wait_for(lambda times=times: returns() >= times, "the slow member to come back")
            group.settle()
        assert "steady" not in named("left", "joined")
        if kind != "kip-848":
            assert "slow@127.0.0.1 left, 2 times so far" in text.text() and not named("suspects")

        if kind == "stickyrack":
            because = "slow@127.0.0.1 asked because its application had overrun the poll interval"
            wait_for(lambda: because in text.text(), text.text)
            assert "steady@127.0.0.1 asked" not in text.text()

        last = slow.held
        slow.stop()

        def taken_over():
            moves = [move for change in lines.changes() for move in change["moved"]]
            owners = {(move["topic"], move["partition"]): move["to"] for move in moves}
            return all(owners.get(partition) == steady.name for partition in last)

        wait_for(taken_over, "the moves")
