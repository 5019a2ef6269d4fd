"""The member's and the leader's steps on bytes."""

import json
import logging
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

import stickyrack
from stickyrack import Assignor, InternalError, InvalidInputError, InvalidOptionError

SUBSCRIPTION = Assignor().subscription(["t"])
MEMBERS = [("a", SUBSCRIPTION, None)]


def partitions(assignment):
    return Assignor().on_assignment(1, assignment)


def test_kafka_python_reads_our_bytes():
    member = Assignor()
    assignment = member.assign([("a", member.subscription(["é"]), None)], {"é": 2})["a"]
    assert ConsumerProtocolAssignment.decode(assignment).partitions() == [("é", 0), ("é", 1)]
    owned = member.on_assignment(5, assignment)
    read = ConsumerProtocolSubscription.decode(member.subscription({"é"}, rack="ü", owned=owned))
    assert (read.version, read.topics, read.generation_id, read.rack_id) == (3, ["é"], 5, "ü")
    assert [tuple(topic) for topic in read.owned_partitions] == [("é", [0, 1])]


def test_counted_and_listed_topics_mix():
    leader = Assignor(locality="leader")
    members = [(rack, leader.subscription(["t", "v"], rack=rack), None) for rack in "ab"]
    topics = {"t": [[2, 1], [1, 2]], "u": 3, "v": ((1,), (2, 9))}
    assignments = leader.assign(iter(members), topics, {1: "a", 2: "b", 3: None})
    assert partitions(assignments["a"]) == [("t", 1), ("v", 0)]
    assert partitions(assignments["b"]) == [("t", 0), ("v", 1)]


def test_a_static_member_gets_back_what_it_held():
    leader = Assignor()
    members = {name: Assignor() for name in ("pod-0", "pod-1", "pod-2")}
    held = {}

    def settle(*present):
        for _ in range(2):
            joins = [
                (name, members[name].subscription(["t"], owned=held.get(name, ())), name)
                for name in present
            ]
            generation = int(leader.stats()["led-total"])
            for name, assignment in leader.assign(joins, {"t": 9}).items():
                held[name] = members[name].on_assignment(generation, assignment)

    settle("pod-0", "pod-1", "pod-2")
    before = dict(held)
    settle("pod-1", "pod-2")
    members["pod-0"], held["pod-0"] = Assignor(), []
    settle("pod-0", "pod-1", "pod-2")
    assert held == before


def test_a_member_that_restarts_after_being_told_to_revoke_must_rejoin():
    owner = Assignor().subscription(["t"], owned=[("t", 0), ("t", 1)])
    assignments = Assignor().assign([("a", owner, "pod-0"), ("b", SUBSCRIPTION, None)], {"t": 2})
    for name, expected in (("a", True), ("b", False)):
        restarted = Assignor()
        restarted.on_assignment(2, assignments[name])
        assert restarted.must_rejoin() is expected


def test_unreadable_bytes_cost_only_their_sender_and_its_name_stays_on_one_line(caplog):
    assignments = Assignor().assign([*MEMBERS, ("%s\nforged", b"\0\3\xff", None)], {"t": 2})
    assert [len(partitions(assignment)) for assignment in assignments.values()] == [2, 0]
    [record] = caplog.records
    assert record.levelno == logging.WARNING
    assert record.message.endswith(r'get nothing: "%s\nforged"')


def test_the_group_file_replays_and_leaves_no_draft(tmp_path):
    path = tmp_path / "grüppe.json"
    Assignor(group_file=path).assign([("é", SUBSCRIPTION, None)], {"t": [[1]]}, {1: "a"})
    assert list(tmp_path.iterdir()) == [path]
    assert stickyrack.assign(json.loads(path.read_bytes()))["assignment"] == {"é": {"t": [0]}}


def test_a_group_file_that_cannot_be_written_does_not_fail_the_rebalance(tmp_path, caplog):
    folder = tmp_path / "folder"
    folder.mkdir()
    assert partitions(Assignor(group_file=folder).assign(MEMBERS, {"t": 1})["a"]) == [("t", 0)]
    assert "could not write the group file" in caplog.text
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    "options", [{"weight": 0}, {"weight": 1.5}, {"weight": True}, {"group_file": 3}]
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(InvalidOptionError, match=next(iter(options))):
        Assignor(**options)


@pytest.mark.parametrize(
    ("call", "place"),
    [
        (lambda it: it.subscription("orders"), "topics: expected a collection"),
        (lambda it: it.subscription(["t", None]), r"topics\[1\]"),
        (lambda it: it.subscription(["\udc80"]), r"topics\[0\]"),
        (lambda it: it.subscription(["t" * 40_000]), "topic"),
        (lambda it: it.subscription(["t"], rack=1), "rack"),
        (lambda it: it.subscription(["t"], owned=[("t", 0.5)]), r"owned\[0\]"),
        (lambda it: it.subscription(["t"], owned=[("t", 2**31)]), r"owned\[0\]"),
        (lambda it: it.on_assignment("1", b""), "generation"),
        (lambda it: it.on_assignment(1, None), "assignment"),
        (lambda it: it.on_assignment(1, b"\0\3\x7f\xff\xff\xff"), "truncated"),
        (lambda it: it.subscribed_topics(["t"]), r"subscriptions\[0\]"),
        (lambda it: it.assign(None, {}), "members"),
        (lambda it: it.assign([("a", "text", None)], {}), r"members\[0\]"),
        (lambda it: it.assign(MEMBERS * 2, {}), '"a"'),
        (lambda it: it.assign(MEMBERS, ["t"]), "topics"),
        (lambda it: it.assign(MEMBERS, {"t": -1}), r'topics\["t"\]'),
        (lambda it: it.assign(MEMBERS, {"t": 1.5}), r'topics\["t"\]'),
        (lambda it: it.assign(MEMBERS, {"t": [[1], ["az-a"]]}), r'topics\["t"\]\[1\]'),
        (lambda it: it.assign(MEMBERS, {"t": 1}, {"1": "a"}), "racks"),
    ],
)
def test_a_bad_argument_is_refused_with_its_place_and_costs_nothing(call, place):
    assignor = Assignor()
    owned = assignor.on_assignment(3, assignor.assign(MEMBERS, {"t": 2})["a"])
    before = assignor.subscription(["t"], owned=owned[:1])
    with pytest.raises(InvalidInputError, match=place):
        call(assignor)
    assert assignor.subscription(["t"], owned=owned[:1]) == before
    assert partitions(assignor.assign(MEMBERS, {"t": 2})["a"]) == owned


def test_a_panic_is_an_ordinary_exception_and_the_assignor_goes_on():
    assignor = Assignor()
    with pytest.raises(InternalError) as raised:
        assignor._native.force_panic()
    assert isinstance(raised.value, Exception)
    assert pickle.loads(pickle.dumps(raised.value)).code == "internal"
    assert partitions(assignor.assign(MEMBERS, {"t": 1})["a"]) == [("t", 0)]


def test_threads_can_share_an_assignor():
    assignor = Assignor()

    def count(size):
        return len(partitions(assignor.assign(MEMBERS, {"t": size})["a"]))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(300))) == list(range(300))
    assert assignor.stats()["led-total"] == 300


@pytest.mark.parametrize(
    "work",
    [
        lambda: Assignor().assign(MEMBERS, {"t": 100_000}),
        lambda: stickyrack.assign(
            {"topics": {"t": 1000}, "members": [{"id": "a", "topics": ["t"]}]}
        ),
    ],
)
def test_other_threads_run_during_the_work(work):
    go, ran = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    # The interpreter now takes the GIL from nobody, so only a release lets the other thread run.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert any(work() and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()
