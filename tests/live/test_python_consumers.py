"""What an application sees of the kafka-python and aiokafka adapters."""

import logging
import os
import re
import subprocess
import sys

import pytest
from harness.base import ROOT, unique
from python_consumers import Aiokafka, KafkaPython, consume, start_peer

from stickyrack import InvalidInputError, InvalidOptionError

both = pytest.mark.parametrize("kind", [KafkaPython, Aiokafka])


@both
def test_kept_partitions_keep_their_seeks_and_pauses(group, kind):
    topic = group.create_topic(4)
    group.produce(interval_ms=50)
    with kind(group) as app:
        consume(app, topic, partitions=4)
        app.poll_until(lambda: all(len(offsets) > 2 for offsets in app.offsets.values()))
        everything = app.held
        app.call(app.consumer.pause, *everything)
        for partition in everything:
            app.call(app.consumer.seek, partition, 1)
        app.offsets.clear()

        peer = start_peer(group)
        app.poll_until(lambda: len(peer.held) == 2)
        assert app.calls == [("assigned", everything), ("revoked", peer.held)]
        assert app.call(app.consumer.paused) == app.held == everything - peer.held
        assert not app.offsets

        app.call(app.consumer.resume, *app.held)
        app.poll_until_flowing(2)
        assert [offsets[0] for offsets in app.offsets.values()] == [1, 1]


@both
def test_a_bare_commit_in_the_revoke_callback_covers_the_revoked_partitions(group, kind):
    topic = group.create_topic(4)
    group.produce(interval_ms=50)
    with kind(group) as app:
        app.hooks["revoked"] = lambda _: app.consumer.commit()
        consume(app, topic, partitions=4)
        peer = start_peer(group)
        app.poll_until(lambda: len(peer.positions) == 2)
        for partition in peer.held:
            first = next(e for e in peer.events("record") if e["partition"] == partition[1])
            assert first["offset"] == app.offsets[partition][-1] + 1


@pytest.mark.long
@both
def test_records_and_commits_go_on_while_the_rebalance_is_held_open(group, kind):
    topic = group.create_topic(6)
    group.produce(interval_ms=50)
    with kind(group) as app:
        consume(app, topic, partitions=6)
        slow = start_peer(group)
        app.poll_until(lambda: len(slow.held) == 3)
        slow.freeze(until_evicted=False)
        start_peer(group)
        app.poll_until(lambda: not group.describe().stable)
        # Long enough for several heartbeats, the first of which makes it rejoin.
        for _ in range(15):
            app.poll_until_flowing(3)
        app.call(app.consumer.commit)
        assert all(app.committed(p) == app.offsets[p][-1] + 1 for p in app.held)
        assert not group.describe().stable
        slow.thaw()
        app.poll_until_flowing(2)


@both
def test_a_new_subscription_commits_and_revokes_only_the_dropped_topic(group, kind):
    kept, dropped, added = (group.create_topic(1) for _ in range(3))
    group.produce(interval_ms=50)
    with kind(group, enable_auto_commit=True, auto_commit_interval_ms=600_000) as app:
        consume(app, kept, dropped, partitions=2)
        [gone] = (partition for partition in app.held if partition.topic == dropped)
        app.subscribe(kept, added)
        app.poll_until(lambda: (added, 0) in app.offsets)
        assert app.calls[1:] == [("revoked", {gone}), ("assigned", {(added, 0)})]
        assert app.committed(gone) == app.offsets[gone][-1] + 1
        assert app.offsets[kept, 0] == list(range(len(app.offsets[kept, 0])))


@pytest.mark.long
@both
def test_a_pattern_takes_up_a_new_topic_and_revokes_nothing(group, kind):
    prefix = unique("pattern")
    first = group.create_topic(1, name=f"{prefix}-a")
    group.produce(interval_ms=50)
    with kind(group) as app:
        consume(app, pattern=f"{prefix}-.*", partitions=1)
        second = group.create_topic(1, name=f"{prefix}-b")
        app.poll_until_flowing(2)
        assert app.calls == [("assigned", {(first, 0)}), ("assigned", {(second, 0)})]


@pytest.mark.long
@both
def test_it_can_unsubscribe_assign_by_hand_and_subscribe_again(group, kind):
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    with kind(group) as app:
        consume(app, topic, partitions=2)
        app.call(app.consumer.unsubscribe)
        group.wait_for(lambda: not group.describe().seats, "the member to leave")

        partition = app.client.TopicPartition(topic, 0)
        app.call(app.consumer.assign, [partition])
        app.poll_until_flowing(1)
        app.call(app.consumer.commit)
        assert app.committed(partition) == app.offsets[partition][-1] + 1

        app.call(app.consumer.unsubscribe)
        app.subscribe(topic)
        app.poll_until_flowing(2)


@both
def test_closing_commits_revokes_and_leaves(group, kind, caplog):
    caplog.set_level(logging.INFO, "stickyrack")
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    settings = {"enable_auto_commit": True, "auto_commit_interval_ms": 600_000}
    with kind(group, client_rack="az-a", **settings) as app:
        consume(app, topic, partitions=2)
        everything = app.held
    assert app.calls == [("assigned", everything), ("revoked", everything)]
    assert not group.describe().seats
    [line] = (record for record in caplog.records if ": members=" in record.message)
    assert line.levelname == "INFO"
    assert line.message.startswith(f"group '{group.id}': stickyrack cooperative-sticky: members=1")
    with KafkaPython(group) as other:
        for topic, number in everything:
            committed = other.committed(other.client.TopicPartition(topic, number))
            assert committed == app.offsets[topic, number][-1] + 1


@both
def test_another_consumer_in_the_process_stays_stock(group, kind):
    topic = group.create_topic(1)
    group.produce(interval_ms=50)
    with kind(group) as ours, kind(group, group_id=unique("group")) as stock:
        consume(ours, topic, partitions=1)
        stock.start()
        assert type(stock.consumer) is kind.consumer_class
        assert isinstance(ours.consumer, kind.consumer_class)
        for part in ("_coordinator", "_fetcher", "_subscription"):
            owner = type(getattr(stock.consumer, part))
            modules = {getattr(value, "__module__", "") for value in vars(owner).values()}
            assert not [name for name in {owner.__module__, *modules} if "stickyrack" in name]
        with pytest.raises(InvalidInputError, match="already attached"):
            ours.attach()


@both
def test_a_refused_attach_names_the_cause_and_changes_nothing(group, kind, monkeypatch):
    topic = group.create_topic(1)
    group.produce(interval_ms=50)
    with kind(group) as app:
        with pytest.raises(InvalidOptionError, match="nearby"):
            app.attach(locality="nearby")
        with pytest.raises(InvalidOptionError, match="wieght"):
            app.attach(wieght=200)
        with pytest.raises(InvalidOptionError, match="weight"):
            app.attach(strategy="range", weight=200)
        with pytest.raises(InvalidOptionError, match="migrating"):
            app.attach(migrating="no")
        with pytest.raises(InvalidInputError, match="Consumer, not str"):
            app.adapter.attach("consumer")
        with monkeypatch.context() as patch:
            patch.setattr(app.client, "__version__", "9.1.0")
            with pytest.raises(InvalidInputError, match=r"supports .*, and this is 9\.1\.0"):
                app.attach()
        with monkeypatch.context() as patch:
            name = {KafkaPython: "reset_missing_positions", Aiokafka: "_change_subscription"}[kind]
            patch.setattr(app.consumer._subscription, name, lambda other: None)
            with pytest.raises(InvalidInputError, match=f"does not know this build .* no {name}"):
                app.attach()
        consume(app, topic, partitions=1)
    with kind(group, group_id=None) as app, pytest.raises(InvalidInputError, match="group_id"):
        app.attach()


@both
def test_a_running_consumer_is_refused(group, kind):
    topic = group.create_topic(1)
    with kind(group) as app:
        app.start()
        app.subscribe(topic)
        app.poll_until(lambda: app.calls)
        with pytest.raises(InvalidInputError, match="attach stickyrack before"):
            app.attach()


@pytest.mark.parametrize("client", ["kafka-python", "aiokafka", "confluent-kafka"])
def test_the_manuals_example_reads_and_commits(group, client, tmp_path):
    topic = group.create_topic(2)
    group.produce(interval_ms=50)
    page = (ROOT / f"docs/{client}.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    places = {"localhost:9092": group.cluster.bootstrap, "billing": group.id, "orders": topic}
    for placeholder, value in places.items():
        assert f'"{placeholder}"' in example
        example = example.replace(f'"{placeholder}"', repr(value))
    output = tmp_path / "output"
    with output.open("w") as file:
        process = subprocess.Popen([sys.executable, "-uc", example], stdout=file, stderr=file)
    try:
        group.wait_for(lambda: "record " in output.read_text(), f"a record in {output}")
        peer = start_peer(group)
        assert peer.wait_event("record")["offset"] > 0
    finally:
        process.kill()
        process.wait()
    assert "stickyrack cooperative-sticky: members=2" in output.read_text()
    assert "Traceback" not in output.read_text()


@pytest.mark.long
def test_the_oldest_supported_clients_pass_the_short_tests(bootstrap):
    oldest, here = ROOT / "build/oldest-clients", ROOT / "tests/live"
    assert (oldest / "oldest.txt").read_text() == (here / "members/python/oldest.txt").read_text()
    tests = [__file__, *here.glob("test_aiokafka*.py"), *here.glob("test_kafka_python*.py")]
    tests += here.glob("test_confluent_kafka*.py")
    environment = {**os.environ, "PYTHONPATH": str(oldest), "STICKYRACK_BOOTSTRAP": bootstrap}
    command = [sys.executable, "-m", "pytest", "-q", *tests]
    assert subprocess.run(command, env=environment).returncode == 0
