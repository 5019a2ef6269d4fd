"""What only the aiokafka adapter has: its rebalances run beside the application's own task."""

import asyncio

import pytest
from python_consumers import Aiokafka, consume, start_peer


def test_a_partition_is_revoked_only_when_the_application_has_come_back_from_it(group):
    topic = group.create_topic(1)
    other = group.create_topic(1)
    group.produce(interval_ms=50)
    with Aiokafka(group) as app:
        consume(app, topic, other, partitions=2)
        partitions = {partition.topic: partition for partition in app.held}
        app.call(app.consumer.getone, partitions[topic])
        app.subscribe(other)
        # The other partition flows, and asking for it alone does not let go of the first.
        for _ in range(10):
            app.call(app.consumer.getone, partitions[other])
        assert len(app.calls) == 1
        app.poll_until_flowing(1)
        assert app.calls[1:] == [("revoked", {partitions[topic]})]


def test_a_new_partition_waits_for_the_listeners_seek(group):
    topic = group.create_topic(1)
    group.produce(interval_ms=50)
    with Aiokafka(group) as app:

        async def restore(partitions):
            while (await app.consumer.end_offsets(partitions))[topic, 0] < 20:
                await asyncio.sleep(0.05)
            app.consumer.seek(*partitions, 15)

        app.hooks["assigned"] = restore
        consume(app, topic, partitions=1)
        assert app.offsets[topic, 0][0] == 15


@pytest.mark.long
def test_a_listeners_error_is_logged_and_the_handover_goes_on(group, caplog):
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    with Aiokafka(group) as app:
        consume(app, topic, partitions=2)
        app.hooks["revoked"] = lambda _: 1 / 0
        peer = start_peer(group)
        app.poll_until(lambda: peer.held)
        assert app.held.isdisjoint(peer.held)
        assert "the rebalance listener failed in on_partitions_revoked" in caplog.text


def test_a_static_member_stops_with_fetches_in_flight(group):
    """With no LeaveGroup to wait for, the fetcher is closed while it still drops those fetches."""
    topic = group.create_topic(6)
    group.produce(interval_ms=300)
    for _ in range(3):
        with Aiokafka(group, group_instance_id="pod-0", fetch_max_wait_ms=1000) as app:
            consume(app, topic, partitions=6)
        assert [name for name, _ in app.calls] == ["assigned", "revoked"]


def test_an_offset_out_of_range_is_reset_on_the_leaders_word_alone(group):
    topic = group.create_topic(1, replicas=[[1, 2]])
    group.produce(interval_ms=50)
    with Aiokafka(group, client_rack="az-b", metadata_max_age_ms=600_000) as app:
        consume(app, topic, partitions=1)
        fetcher, [partition], asked = app.consumer._fetcher, app.held, []
        app.poll_until(lambda: app.call(fetcher._select_read_replica, partition) == 2)
        send = app.consumer._client.send

        async def noting(node, request, **keywords):
            if type(request).__name__ == "OffsetRequest":
                asked.append(node)
            return await send(node, request, **keywords)

        app.consumer._client.send = noting
        app.call(app.consumer.seek, partition, 1_000_000)
        app.poll_until(lambda: app.offsets[partition].count(0) == 2)
    # The follower is asked whether it leads, then the leader, and then the leader for the start.
    assert asked == [2, 1, 1]
