"""The shared vectors; tests/vectors/README.md has their layout."""

import json
from pathlib import Path

import pytest

from stickyrack import Assignor, assign

VECTORS = Path(__file__).parents[2] / "tests/vectors"


def records(name):
    text = (VECTORS / name).read_text(encoding="utf-8")
    return [line.split("\t") for line in text.split("\n") if line]


def options(text):
    return dict(pair.split("=") for pair in text.split(",") if pair)


def wire_cases():
    for kind, *fields in records("wire.tsv"):
        if kind == "case":
            (name, settings), body = fields, {"topic": [], "member": []}
        elif kind == "end":
            yield pytest.param(settings, body["topic"], body["member"], id=name)
        else:
            body[kind].append(fields)


@pytest.mark.parametrize(
    ("settings", "group", "result"),
    [pytest.param(*fields, id=name) for name, *fields in records("assign.tsv")],
)
def test_assign(settings, group, result):
    assert assign(json.loads(group), **options(settings)) == json.loads(result)


@pytest.mark.parametrize(("settings", "topics", "members"), list(wire_cases()))
def test_the_leaders_step(settings, topics, members):
    brokers = {}

    def replicas(racks):
        return [brokers.setdefault(rack, len(brokers)) for rack in racks.split(",") if racks != "-"]

    assignments = Assignor(**options(settings)).assign(
        [(name, bytes.fromhex(sent), None if at == "-" else at) for name, at, sent, _ in members],
        {name: [replicas(racks) for racks in partitions] for name, *partitions in topics},
        {broker: rack for rack, broker in brokers.items() if rack != "?"},
    )
    assert assignments == {name: bytes.fromhex(expected) for name, *_, expected in members}
