"""`balance=load` in groups of three languages. The core's tests have its rules, over days."""

import json

import pytest
from choices import in_ci
from harness.hot import HotGroup
from harness.member import LANGUAGES

FOLLOWERS = {"java": "java", "python": "confluent-kafka", "node": "platformatic"}


def cast(leader):
    return [leader, *(it for language, it in FOLLOWERS.items() if language != LANGUAGES[leader])]


@pytest.mark.long
def test_under_count_the_lag_grows_and_grows(group):
    hot = HotGroup(group, cast("java"), "count")
    before = group.holdings()
    for lag in (150, 300, 450):
        group.wait_for(lambda least=lag: hot.lag() > least, f"a lag of {lag}")
    assert group.holdings() == before


@pytest.mark.parametrize("leader", in_ci("java", "kafkajs"))
def test_under_load_the_same_traffic_is_kept_up_with(group, leader):
    hot = HotGroup(group, cast(leader), "load")
    group.wait_for(hot.is_kept_up_with, "the hot partitions to part, and the lag to go")
    first = group.started[0]
    assert any("the load has become uneven" in event["line"] for event in first.events("led"))
    hot.producer.extra = {}
    first.retire()
    assert group.verify().repeated_records == 0


@pytest.mark.long
@pytest.mark.parametrize("heir", LANGUAGES)
def test_a_new_leader_has_the_loads_at_once(group, heir, tmp_path):
    path = tmp_path / "group.json"
    hot = HotGroup(group, ["aiokafka"] * 3, "load")
    group.wait_for(hot.is_kept_up_with, "the hot partitions to part")
    old = group.members
    # Its own window is too long for it to measure anything.
    group.join(heir, group_file=path, load_window_ms=600_000, process_ms=0)
    for member in old:
        member.retire()
    group.settle()
    [(topic, loads)] = json.loads(group.wait_for(path.read_text, "the file"))["loads"].items()
    assert {(topic, number) for number, load in enumerate(loads) if load > 10} == set(hot.hot)
