"""What the core says that a live group will do, asked through the `stickyrack` command."""

import json
import socket
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from harness.base import ROOT, Partition
from harness.member import Member

Holdings = dict[Member, frozenset[Partition]]
Racks = Mapping[str, list[list[str]]]

EAGER_STRATEGIES = ("sticky", "range", "roundrobin")


def stickyrack(command: str, file: Mapping[str, Any], **options: object) -> dict[str, Any]:
    """Runs `stickyrack COMMAND - --json` on a group or simulation file."""
    flags = [f"--{key}={value}" for key, value in options.items()]
    result = subprocess.run(
        [ROOT / "target/release/stickyrack", command, "-", "--json", *flags],
        input=json.dumps(file),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return dict(json.loads(result.stdout))


def by_topic(partitions: Iterable[Partition]) -> dict[str, list[int]]:
    topics: dict[str, list[int]] = {}
    for topic, number in sorted(partitions):
        topics.setdefault(topic, []).append(number)
    return topics


def flattened(topics: Mapping[str, list[int]]) -> frozenset[Partition]:
    return frozenset((topic, number) for topic, numbers in topics.items() for number in numbers)


def member_entry(member: Member) -> dict[str, Any]:
    """The member in a group file, without its claims."""
    entry = {
        "id": member.member_id,
        "instance_id": member.instance_id,
        "rack": member.rack,
        "host": None if member.is_stock else member.options.get("host", socket.gethostname()),
        "weight": member.options.get("weight"),
        "topics": list(member.options["topics"]),
    }
    return {key: value for key, value in entry.items() if value is not None}


def _claim(member: Member) -> str:
    eager = member.options.get("migrating") or member.options.get("strategy") in EAGER_STRATEGIES
    return "previous" if eager else "owned"


def predict(racks: Racks, members: list[Member], before: Holdings, **options: object) -> Holdings:
    """Where `members` settle when they start from `before`, round by round as the group does."""
    held = {member: before.get(member, frozenset()) for member in members}
    for _ in range(2):
        entries = [
            member_entry(member) | {"generation": 1, _claim(member): by_topic(held[member])}
            for member in members
        ]
        result = stickyrack("assign", {"topics": racks, "members": entries}, **options)
        held = {member: flattened(result["assignment"][member.member_id]) for member in members}
        if result["assignment"] == result["target"]:
            return held
    raise AssertionError(f"the core needs a third round: {result}")
