"""How an aiokafka consumer fetches: positions, waits, faults and logins."""

import asyncio
import base64
import json
import ssl
import subprocess
import time

import pytest
from aiokafka import TopicPartition
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import IllegalStateError, NoOffsetForPartitionError, OffsetOutOfRangeError
from aiokafka_scene import Listener, Scene, scenario, take, until
from harness.base import now_ms
from harness.brokers import Brokers, _free_ports
from harness.cluster import Cluster
from harness.group import Group

OFFSET_OUT_OF_RANGE, NOT_LEADER = 1, 6


@scenario
async def test_a_new_partition_does_not_wait_for_a_long_poll(group):
    await group.topic(2, replicas=[[1], [1]])
    forever = {"fetch_max_wait_ms": 600_000, "request_timeout_ms": 700_000}
    heir, offsets = group.join(**forever)
    await until(heir.assignment)
    leaver = await group.started(**forever)
    [partition] = leaver.assignment()
    await group.send(1)
    await until(lambda: offsets)
    await leaver.stop()
    await until(lambda: offsets.get(partition.partition) == [0])


@scenario
async def test_a_new_partition_waits_for_the_listeners_seek(group):
    await group.topic(1, records=20)

    async def restore(partitions):
        [end] = (await consumer.end_offsets(partitions)).values()
        assert await consumer.position(*partitions) == 0
        assert await consumer.getmany(timeout_ms=100) == {}
        consumer.seek(*partitions, end - 5)

    consumer = group.consumer(topics=[])
    await consumer.start()
    consumer.subscribe(list(group.group.topics), listener=Listener(assigned=restore))
    assert (await consumer.getone()).offset == 15


@pytest.mark.parametrize("stock", [False, True])
@scenario
async def test_seeks_pauses_and_look_ups_work_as_in_aiokafka(group, stock):
    topic = await group.topic(2, records=6)
    first, second = (TopicPartition(topic, number) for number in range(2))
    consumer = await group.started(stock=stock, enable_auto_commit=False, fetch_max_wait_ms=50)
    consumer.pause(second)
    assert [(it.partition, it.offset) for it in await take(consumer, 2)] == [(0, 0), (0, 1)]
    assert (consumer.paused(), consumer.highwater(first)) == ({second}, 6)
    assert await consumer.committed(first) is None
    await consumer.commit()
    assert await consumer.committed(first) == await consumer.position(first) == 2
    await consumer.seek_to_end(first)
    assert await consumer.position(first) == 6
    assert await consumer.getmany(timeout_ms=100) == {}
    await consumer.seek_to_committed(first)
    assert (await consumer.getone()).offset == 2
    await consumer.seek_to_beginning(first)
    consumer.resume(second)
    consumer.seek(second, 4)
    assert [(await consumer.getone(it)).offset for it in (second, first)] == [4, 0]
    assert await consumer.beginning_offsets([first]) == {first: 0}
    assert (await consumer.offsets_for_times({first: 0}))[first].offset == 0
    assert consumer.partitions_for_topic(topic) == {0, 1}
    assert consumer.last_stable_offset(first) == 6 and consumer.last_poll_timestamp(first)
    foreign = TopicPartition(topic, 2)
    for call in (lambda: consumer.seek(foreign, 0), lambda: consumer.pause(foreign)):
        with pytest.raises(IllegalStateError):
            call()
    with pytest.raises(IllegalStateError):
        await consumer.commit({foreign: 0})


@scenario
async def test_a_seek_and_a_pause_end_with_the_spell_of_ownership(group):
    await group.topic(2, records=3)
    consumer = await group.started(enable_auto_commit=False)
    consumer.pause(*consumer.assignment())
    for partition in consumer.assignment():
        consumer.seek(partition, 1)
    async with group.consumer() as other:
        [moved] = other.assignment()
        await take(other, 2)
    record = await consumer.getone()
    assert (record.partition, record.offset) == (moved.partition, 2)


@scenario
async def test_out_of_range_counts_only_when_the_leader_confirms_it(group, proxy):
    partition = TopicPartition(await group.topic(1, records=3), 0)
    consumer = await group.started(via=proxy)
    await take(consumer, 3)
    proxy.fail("Fetch", OFFSET_OUT_OF_RANGE, times=2)
    proxy.fail("ListOffsets", NOT_LEADER)
    offsets = group.read(consumer)
    await until(lambda: not proxy.unspent())
    await group.send(1)
    assert await until(lambda: offsets[0]) == [3]
    consumer.seek(partition, 1000)
    await until(lambda: offsets[0] == [3, 0, 1, 2, 3])


@scenario
async def test_it_fetches_from_a_follower_and_resets_on_the_leaders_word(group, proxy):
    partition = TopicPartition(await group.topic(1, records=3, replicas=[[1, 2]]), 0)
    consumer, offsets = group.join(via=proxy, client_rack="az-b")
    await until(lambda: offsets[0] == [0, 1, 2])
    # The leader names the follower, on another connection.
    await until(lambda: len({it.connection for it in proxy.requests("Fetch")}) == 2)
    since = now_ms()
    consumer.seek(partition, 1000)
    await until(lambda: offsets[0] == [0, 1, 2, 0, 1, 2])
    asked = proxy.requests("ListOffsets", since)
    assert [it.reply.topics[0].partitions[0].error_code for it in asked] == [NOT_LEADER, 0, 0, 0]


@scenario
async def test_with_no_reset_policy_the_application_gets_the_errors(group):
    partition = TopicPartition(await group.topic(1, records=3), 0)
    consumer = await group.started(auto_offset_reset="none")
    with pytest.raises(NoOffsetForPartitionError):
        await consumer.getone()
    consumer.seek(partition, 1000)
    with pytest.raises(OffsetOutOfRangeError):
        await consumer.getone()
    consumer.seek(partition, 2)
    assert (await consumer.getone()).offset == 2


@scenario
async def test_under_latest_a_handover_skips_nothing(group):
    await group.topic(1, records=3)
    async with group.consumer(auto_offset_reset="latest") as first:
        assert await first.position(*first.assignment()) == 3
    await group.send(1)
    second = await group.started(auto_offset_reset="latest")
    assert (await second.getone()).offset == 3


@scenario
async def test_a_topic_that_is_made_again_unseen_is_read_from_its_start(group):
    topic = await group.topic(1, records=10)
    consumer = await group.started()
    await take(consumer, 10)
    await asyncio.to_thread(group.group.delete_topic, topic)
    await group.topic(1, records=30, name=topic)
    assert [record.offset for record in await take(consumer, 30)] == list(range(30))


@scenario
async def test_a_handler_that_never_awaits_leaves_room_for_heartbeats(group, proxy):
    await group.topic(1, records=500)
    listener = Listener()
    consumer = await group.started(via=proxy, listener=listener)
    await consumer.getone()
    since = now_ms()
    async for record in consumer:
        time.sleep(0.01)
        if record.offset == 499:
            break
    assert listener.calls == [("assigned", [0])]
    assert len(proxy.requests("Heartbeat", since)) > 3


@scenario
async def test_brokers_with_older_request_versions_serve_it(group, proxy):
    # Each request's key, and its newest version in Kafka 2.1.
    newest = {1: 10, 2: 4, 3: 7, 8: 6, 9: 5, 10: 2, 11: 3, 12: 2, 13: 2, 14: 2, 15: 2}

    def lower(reply):
        for api in reply.api_keys:
            api.max_version = max(api.min_version, newest.get(api.api_key, api.max_version))

    proxy.rewrite("ApiVersions", lower, times=1000)
    await group.topic(2, records=2)
    first, offsets = group.join(via=proxy)
    await until(lambda: sum(map(len, offsets.values())) == 4)
    async with group.consumer(via=proxy) as second:
        assert await second.position(*second.assignment()) == 2
    await until(lambda: len(first.assignment()) == 2)
    assert {it.request.version for it in proxy.requests("JoinGroup")} == {3}


@pytest.mark.long
def test_a_rolling_restart_of_the_brokers_repeats_and_misses_nothing(tmp_path):
    with Brokers() as brokers, Group(Cluster(brokers.bootstrap), tmp_path) as group:
        group.create_topic(6, replicas=3)
        group.produce(interval_ms=50)
        group.join("aiokafka", rack="az-a", commit_ms=200)
        group.join("aiokafka", read="record", commit="manual")
        for node in brokers.ids:
            brokers.stop(node)
            group.wait_flowing(records=5)
            brokers.start(node)
            group.wait_for(group.cluster.in_sync, "replicas to catch up")
            group.wait_flowing(records=5)
        assert group.verify().repeated_records == 0
        assert not [member for member in group.members if member.events("lost")]


class Tokens(AbstractTokenProvider):
    """The unsigned tokens that Kafka's default validator takes."""

    failures = 0

    async def token(self):
        self.failures -= 1
        if self.failures >= 0:
            raise OSError("no token")
        claims = {"sub": "reader", "iat": int(time.time()) - 60, "exp": int(time.time()) + 3600}
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
        return "".join(f"{base64.urlsafe_b64encode(it).decode().rstrip('=')}." for it in parts)


@pytest.mark.long
def test_it_logs_in_over_tls_and_outlasts_a_token_provider_that_throws(tmp_path, caplog):
    store, certificate = tmp_path / "broker.p12", tmp_path / "broker.pem"
    keytool = ["keytool", "-keystore", store, "-storepass", "secret"]
    identity = ["-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", *identity], check=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", certificate], check=True)
    plain, secure, controller = (f"127.0.0.1:{port}" for port in _free_ports(3))
    module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
    settings = {
        "listeners": f"PLAINTEXT://{plain},SECURE://{secure},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://{plain},SECURE://{secure}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,"
        "CONTROLLER:PLAINTEXT",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.secure.oauthbearer.sasl.jaas.config": f"{module} required "
        'unsecuredLoginStringClaim_sub="broker";',
        "ssl.keystore.location": str(store),
        "ssl.keystore.password": "secret",
    }
    tokens = Tokens()
    login = {
        "via": type("Listener", (), {"bootstrap": secure}),
        "security_protocol": "SASL_SSL",
        "ssl_context": ssl.create_default_context(cafile=certificate),
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_oauth_token_provider": tokens,
    }

    @scenario
    async def run(scene: Scene):
        await scene.topic(2, records=1)
        first, offsets = scene.join(**login)
        await until(lambda: len(offsets) == 2)
        other, _ = scene.join()
        await until(other.assignment)
        # An idle connection for joins is closed, so the next rebalance takes a new login.
        await asyncio.sleep(4)
        tokens.failures = 4
        await other.stop()
        await until(lambda: len(first.assignment()) == 2)
        await scene.send(1)
        await until(lambda: offsets == {0: [0, 1], 1: [0, 1]})

    with Brokers(1, settings=settings), Group(Cluster(plain), tmp_path) as group:
        run(group)
    assert "no token" in caplog.text
