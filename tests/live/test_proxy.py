"""The proxy does what other tests rely on, seen from a stock client."""

import socket
import struct

import pytest
from harness.base import now_ms, wait_for
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

API_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 7, -1)


def connect(proxy):
    host, port = proxy.bootstrap.split(",")[0].split(":")
    return socket.create_connection((host, int(port)))


def ask(connection, patience_s=60):
    connection.settimeout(patience_s)
    connection.sendall(API_VERSIONS)
    return connection.recv(65536)


def test_a_cut_closes_connections_until_it_heals(proxy):
    with connect(proxy) as connection:
        assert ask(connection)
        proxy.cut()
        assert connection.recv(1) == b""
    with connect(proxy) as connection:
        assert connection.recv(1) == b""
    proxy.heal()
    with connect(proxy) as connection:
        assert ask(connection)


@pytest.mark.parametrize("fault", [["blackhole"], ["hold", "ApiVersions"]])
def test_a_held_request_is_answered_after_healing(proxy, fault):
    getattr(proxy, fault[0])(*fault[1:])
    with connect(proxy) as connection:
        with pytest.raises(TimeoutError):
            ask(connection, 0.3)
        proxy.heal()
        connection.settimeout(60)
        assert connection.recv(65536)


def test_an_idle_connection_is_dropped_in_silence_and_for_good(proxy):
    with connect(proxy) as connection:
        assert ask(connection)
        proxy.drop_idle(0)
        for _ in range(2):
            with pytest.raises(TimeoutError):
                ask(connection, 0.3)
            wait_for(lambda: len(proxy.requests("ApiVersions")) > 1, "the request")
            proxy.heal()


@pytest.mark.parametrize("api", [None, "ApiVersions"])
def test_a_delay_is_at_least_what_was_asked(proxy, api):
    proxy.delay(200, api)
    with connect(proxy) as connection:
        start = now_ms()
        assert ask(connection)
        assert now_ms() - start >= 199


def test_a_whole_consumer_passes_through_and_meets_each_refusal(group, proxy):
    topic = group.create_topic(1)
    group.produce(50)
    refusals = {"FindCoordinator": 15, "JoinGroup": 14, "SyncGroup": 27, "OffsetFetch": 14}
    for api, error in {**refusals, "ListOffsets": 6, "Fetch": 1, "OffsetCommit": 14}.items():
        proxy.fail(api, error)
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=proxy.bootstrap,
        group_id=group.id,
        auto_offset_reset="earliest",
        # The broker waits this long for the member whose id the refused join has hidden.
        session_timeout_ms=3000,
        heartbeat_interval_ms=500,
    )
    next(consumer)
    consumer.commit({TopicPartition(topic, 0): OffsetAndMetadata(1, "", -1)})
    consumer.close()
    assert proxy.unspent() == 0
    assert proxy.requests("SyncGroup")[0].reply.error_code == 27
    assert proxy.requests("OffsetCommit")[0].request.topics[0].name == topic
    assert len(proxy.requests("ListOffsets")) >= 3, "refused, answered, and after out of range"
