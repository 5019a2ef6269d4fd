"""The plain `assign`."""

import copy
from types import MappingProxyType

import pytest

import stickyrack
from stickyrack import InvalidInputError, InvalidOptionError


def group(**changes):
    return {"topics": {"t": 2}, "members": [{"id": "a", "topics": ["t"], **changes}]}


def test_names_come_back_as_they_went_in():
    topic, member, rack = "données-🛒", 'é\n"\0日本', "zoné-𝔞"
    members = [
        {"id": "other", "rack": "b", "topics": [topic]},
        {"id": member, "rack": rack, "topics": [topic]},
    ]
    result = stickyrack.assign({"topics": {topic: [[rack], ["b"]]}, "members": members})
    assert result["assignment"] == {member: {topic: [0]}, "other": {topic: [1]}}


def test_a_mapping_and_tuples_will_do_and_are_left_alone():
    given = group(topics=("t",))
    before = copy.deepcopy(given)
    assert stickyrack.assign(MappingProxyType(given))["target"] == {"a": {"t": [0, 1]}}
    assert given == before


def test_none_is_an_options_default():
    assert stickyrack.assign(group(), strategy=None, spread=None) == stickyrack.assign(group())


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "null"),
        ("group.json", "string"),
        (group(id=7), r"members\[0\]\.id"),
        (group(id="\udc80"), "surrogate"),
        (group(topics="t"), r"members\[0\]\.topics"),
        (group(topics={"t"}), "set"),
        (group(weight=1.5), r"members\[0\]\.weight"),
        (group(weight=True), r"members\[0\]\.weight"),
        (group(weight=float("nan")), "float"),
        (group(generation=2**70), r"members\[0\]\.generation"),
        (group(owned={"t": [b"0"]}), "bytes"),
        (group(rak="a"), "rak"),
        ({"topics": {"t": -1}, "members": []}, r"topics\.t"),
    ],
)
def test_a_bad_group_is_refused_with_the_cause(given, cause):
    with pytest.raises(InvalidInputError, match=cause) as raised:
        stickyrack.assign(given)
    assert raised.value.code == "invalid_input"


def test_a_group_that_contains_itself_is_refused():
    given = group()
    given["members"].append(given)
    with pytest.raises(InvalidInputError, match="Circular"):
        stickyrack.assign(given)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"strategy": "stikcy"}, "stikcy"),
        ({"locality": False}, "locality"),
        ({"spread": "\udc80"}, "spread"),
        ({"speed": "high"}, "speed"),
        ({"strategy": "roundrobin", "spread": "strict"}, "roundrobin"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(options, cause):
    with pytest.raises(InvalidOptionError, match=cause) as raised:
        stickyrack.assign(group(), **options)
    assert raised.value.code == "invalid_option"


def test_costs_are_a_mapping_and_weigh_the_loads():
    group = {
        "topics": {"orders": 1, "audit": 3},
        "loads": {"orders": [10], "audit": [10, 10, 10]},
        "members": [{"id": name, "topics": ["orders", "audit"]} for name in "ab"],
    }
    target = stickyrack.assign(group, balance="load", costs={"orders": 3.0})["target"]
    assert sorted(target.values(), key=str) == [{"audit": [0, 1, 2]}, {"orders": [0]}]
    assert stickyrack.Assignor(balance="load", costs={"orders": 3}, load_window_ms=500).cooperative
    for costs in ({"orders": "much"}, {"orders": -1}, {"orders:1,audit": 2}, {7: 1}):
        with pytest.raises(InvalidOptionError, match="cost"):
            stickyrack.assign(group, balance="load", costs=costs)
