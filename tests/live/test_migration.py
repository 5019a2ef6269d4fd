"""Every route of docs/migration.md, there and back by rolling restarts, under a producer."""

import re

import pytest
from harness.base import ROOT, now_ms
from harness.brokers import RACKS
from harness.member import DRIVERS

PAGE = (ROOT / "docs/migration.md").read_text()
PROTOCOLS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "roundrobin",
    "CooperativeRangeAssignor": "cooperative-range",
    "CooperativeStickyAssignor": "cooperative-sticky",
}
PREFIXES = {"io.stickyrack.kafka": "", "org.apache.kafka.clients.consumer": "stock:"}
long = pytest.mark.long


def java_steps(heading):
    """For each line under the heading, the member's arguments and the protocol that it prefers."""
    block = re.search(rf"### {heading}\n.*?```text\n(.*?)```", PAGE, re.DOTALL)[1]
    steps = []
    for line in block.splitlines():
        classes = [name.rsplit(".", 1) for name in line.split(",")]
        names = [PROTOCOLS[name] for _, name in classes]
        if "stickyrack" in line:
            options = {"strategy": [PREFIXES[path] + PROTOCOLS[name] for path, name in classes]}
        else:
            options = {"stock": True, "strategy": names}
        steps.append((options, names[0]))
    return steps


def adapter_steps(client):
    row = re.search(rf"^\| \[{client}\].*", PAGE, re.MULTILINE)[0]
    protocol, *calls = re.findall(r"`(.*?)`", row)
    restarts = [({"migrating": "migrating" in call}, "cooperative-sticky") for call in calls]
    return [({"stock": True}, protocol), *restarts]


def roll(group, client, options):
    """Restarts the members one at a time. The oldest goes first, so that the lead changes hands."""
    for member in group.members:
        member.stop()
        group.join(client, rack=member.rack, **options)
        group.wait_flowing()
        group.note_stable()


def assert_a_leave_interrupts_nobody_else(group):
    """A survivor gives up only what moves, as a partition may to be nearer its leader."""
    since, member, first = now_ms(), group.members[0], group.holdings()
    member.stop()
    before = group.settle()
    for other in group.members:
        assert other.partitions("revoked", since) == first[other] - before[other] != first[other]
    group.successor(member)
    assert group.settle() == group.predict(before)


def migrate(group, client, steps):
    group.create_topic(9)
    group.produce()
    (stock, stock_protocol), *restarts = steps
    for rack in RACKS:
        group.start(client, rack=rack, **stock)
    group.settle()
    assert group.describe().protocol == stock_protocol
    for options, protocol in restarts:
        roll(group, client, options)
        assert group.describe().protocol == protocol
    if steps[-1][1] == "cooperative-sticky":
        assert_a_leave_interrupts_nobody_else(group)
    for options, protocol in reversed(steps[:-1]):
        roll(group, client, options)
        assert group.describe().protocol == protocol
    # Without us platformatic rewinds at each change, and delivers what it had buffered.
    stock_members = [member for member in group.started if member.is_stock]
    group.verify(careless=stock_members if client == "platformatic" else ())


@pytest.mark.parametrize(
    ("heading", "restarts"),
    [
        pytest.param("From the default list", 2, marks=long),
        pytest.param("From round robin", 2, marks=long),
        pytest.param("From Kafka's cooperative-sticky", 1, marks=long),
        pytest.param("From range, keeping co-partitioning", 2, marks=long),
    ],
)
def test_java_migrates_and_rolls_back(group, heading, restarts):
    steps = java_steps(heading)
    assert len(steps) == 1 + restarts
    migrate(group, "java", steps)


@long
@pytest.mark.parametrize("client", DRIVERS)
def test_an_adapter_migrates_and_rolls_back(group, client):
    migrate(group, client, adapter_steps(client))


@long
def test_a_member_that_skips_the_first_restart_is_refused(group):
    (stock, _), _, (final, _) = java_steps("From round robin")
    group.create_topic(3)
    group.produce()
    group.join("java", **stock)
    hasty = group.start("java", **final)
    hasty.oust()
    assert "InconsistentGroupProtocol" in hasty.wait_event("fatal")["error"]
    group.verify()
