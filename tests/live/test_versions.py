"""Each end of the accepted range of each client, and members of the last release beside ours."""

import json
import re

import pytest
import tomllib
from harness.base import ROOT
from harness.brokers import RACKS
from harness.member import DRIVERS, LANGUAGES, RELEASED_CLIENTS, released_program

PYTHON_CLIENTS = [client for client in DRIVERS if LANGUAGES[client] == "python"]


def test_the_tested_versions_are_the_ends_of_the_accepted_ranges():
    project = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    oldest = (ROOT / "tests/live/members/python/oldest.txt").read_text()
    newest = (ROOT / "python/requirements.txt").read_text()
    for client in PYTHON_CLIENTS:
        [accepted] = project["optional-dependencies"][client]
        first, major, minor = re.fullmatch(rf"{client}>=(.+),<(\d+)\.(\d+)", accepted).groups()
        assert f"{client}=={first}{'.0' * (2 - first.count('.'))}\n" in oldest
        assert f"{client}=={major}.{int(minor) - 1}." in newest
    # While these agree, the Node clients need no second installation.
    manifest = json.loads((ROOT / "package.json").read_text())
    for client, accepted in manifest["peerDependencies"].items():
        assert accepted.lstrip("^") == manifest["devDependencies"][client]


@pytest.mark.parametrize(
    ("client", "version"),
    [*((client, None) for client in DRIVERS), *((client, "oldest") for client in PYTHON_CLIENTS)],
)
def test_four_consumers_start_together_and_end_in_every_way(group, client, version):
    group.create_topic(8)
    group.produce()
    group.defaults = {"version": version, "session_ms": 6000}
    stopping, retiring, killed, _ = (group.start(client) for _ in range(4))
    assert {len(held) for held in group.settle().values()} == {2}
    group.wait_flowing()
    stopping.stop()
    retiring.retire()
    group.settle()
    group.wait_flowing()
    killed.kill()
    group.verify()


def assert_comes_to_rest(group):
    """No rebalance, and so no line from a leader, for ten heartbeats and two metadata refreshes."""

    def signs():
        warnings = [re.findall(r"(?i)warn.*stickyrack", each.log()) for each in group.members]
        return group.generation, warnings

    holdings = group.settle()
    assert max(map(len, holdings.values())) - min(map(len, holdings.values())) <= 1
    group.wait_flowing(records=4)
    before = signs()
    group.wait_flowing(records=20)
    assert signs() == before
    group.note_stable()


@pytest.mark.long
@pytest.mark.parametrize("strategy", ["cooperative-sticky", "sticky"])
@pytest.mark.parametrize("leading", ["released", "new"])
@pytest.mark.parametrize("client", RELEASED_CLIENTS)
def test_the_last_release_shares_a_group_with_this_one(group, client, leading, strategy):
    group.create_topic(12)
    group.produce()
    group.defaults = {"strategy": strategy}
    other = RELEASED_CLIENTS[(RELEASED_CLIENTS.index(client) + 2) % len(RELEASED_CLIENTS)]

    def start(client, rack, released):
        return group.start(
            client, rack=rack, program=released_program(client) if released else None
        )

    leader = start(client, RACKS[0], leading == "released")
    group.settle()
    start(client, RACKS[1], leading != "released")
    start(other, RACKS[2], leading != "released")
    retiring = group.start(other, rack=RACKS[0])
    group.start("confluent-kafka", rack=RACKS[1])
    assert_comes_to_rest(group)
    retiring.retire()
    assert_comes_to_rest(group)
    assert group.leader is leader
    assert group.verify().repeated_records == 0
