"""What only the kafka-python adapter has: the iterator, and two kinds of listener."""

from types import SimpleNamespace

import pytest
from kafka import AsyncConsumerRebalanceListener, OffsetAndMetadata
from kafka.errors import KafkaError
from python_consumers import KafkaPython, consume, start_peer


def test_the_iterator_hands_over_at_the_last_record_that_it_gave(group):
    topic = group.create_topic(2)
    group.produce(interval_ms=20)
    settings = {"enable_auto_commit": True, "auto_commit_interval_ms": 600_000}
    with KafkaPython(group, consumer_timeout_ms=120_000, **settings) as app:
        app.attach()
        app.subscribe(topic)
        peer, last = None, {}
        for record in app.consumer:
            last[record.partition] = record.offset
            if peer is None and len(last) == 2:
                peer = start_peer(group)
            if peer and peer.positions:
                break
        first = peer.events("record")[0]
        assert first["offset"] == last[first["partition"]] + 1


@pytest.mark.long
def test_an_async_listener_can_commit_the_revoked_partitions(group):
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    with KafkaPython(group) as app:

        class Listener(AsyncConsumerRebalanceListener):
            async def on_partitions_assigned(self, assigned):
                pass

            async def on_partitions_revoked(self, revoked):
                await app.consumer.commit_async()

        app.attach()
        app.consumer.subscribe([topic], listener=Listener())
        app.poll_until_flowing(2)
        peer = start_peer(group)
        app.poll_until(lambda: peer.positions)
        first = peer.events("record")[0]
        assert first["offset"] == app.offsets[topic, first["partition"]][-1] + 1


@pytest.mark.long
def test_a_listeners_error_comes_out_of_poll_and_the_handover_goes_on(group):
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    with KafkaPython(group) as app:
        consume(app, topic, partitions=2)
        app.hooks["revoked"] = lambda _: 1 / 0
        peer = start_peer(group)
        with pytest.raises(KafkaError, match="listener failed") as raised:
            app.poll_until(lambda: peer.held)
        assert isinstance(raised.value.__cause__, ZeroDivisionError)
        app.hooks.clear()
        app.poll_until(lambda: peer.held)
        assert app.held.isdisjoint(peer.held)


def test_a_burst_of_commits_is_merged_and_the_last_one_stands(group):
    topic = group.create_topic(1)
    group.produce(interval_ms=50)
    with KafkaPython(group) as app:
        consume(app, topic, partitions=1)
        [partition] = app.held
        sent = []
        # The client records one latency for each answer to a commit.
        sensors = app.consumer._coordinator._consumer_sensors
        sensors.commit_latency = SimpleNamespace(record=sent.append)
        commits = [
            app.consumer.commit_async({partition: OffsetAndMetadata(offset, "", -1)})
            for offset in range(1000)
        ]
        app.poll_until(lambda: all(commit.is_done for commit in commits))
        assert all(commit.succeeded() for commit in commits)
        assert app.committed(partition) == 999
        assert 0 < len(sent) < 500
