"""The checker on written logs: each kind of violation, and what must not be one."""

import json

import pytest
from harness.checker import check

T0 = [["t", 0]]


def event(t, kind, **fields):
    return {"t": t, "event": kind, **fields}


def takes(t, member_id="first"):
    return [event(t, "assigned", partitions=T0), event(t, "joined", member_id=member_id)]


def reads(t, *offsets):
    return [event(t, "record", topic="t", partition=0, offset=offset) for offset in offsets]


def commits(t, offset):
    return [event(t, "committed", offsets=[["t", 0, offset]])]


def gives_up(t, kind="revoked"):
    return [event(t, kind, partitions=T0)]


def fault(t, kind):
    return [event(t, kind, member="a")]


A_READS_THREE = takes(1) + reads(2, 0, 1) + commits(3, 2) + reads(4, 2)

# name: (a's log, b's log, the journal, the kinds of violation)
CASES = {
    "a clean handover": (A_READS_THREE + gives_up(5), takes(5) + reads(6, 3), [], []),
    "taken before it was given up": (A_READS_THREE + gives_up(6), takes(5), [], ["overlap"]),
    "never given up": (A_READS_THREE, takes(5) + gives_up(6), [], ["overlap"]),
    "a record after the revoke": (A_READS_THREE + gives_up(5) + reads(6, 3), [], [], ["stray"]),
    "a skipped record": (A_READS_THREE + gives_up(5), takes(6) + reads(7, 4), [], ["missed"]),
    "an unread tail": (A_READS_THREE, [], [event(9, "produced", ends=[["t", 0, 4]])], ["missed"]),
    "the unread tail of a deleted topic": (
        A_READS_THREE,
        [],
        [event(8, "deleted", topic="t"), event(9, "produced", ends=[["t", 0, 4]])],
        [],
    ),
    "a rewind on a kept partition": (A_READS_THREE + reads(5, 2), [], [], ["duplicate"]),
    "a revoke without its commit": (
        A_READS_THREE + gives_up(5),
        takes(6) + reads(7, 2),
        [],
        ["duplicate"],
    ),
    "a kill, then from the commit": (A_READS_THREE, takes(6) + reads(7, 2), fault(5, "killed"), []),
    "a kill, then from before the commit": (
        A_READS_THREE,
        takes(6) + reads(7, 1, 2),
        fault(5, "killed"),
        ["duplicate"],
    ),
    "no holder in a stable group": (
        A_READS_THREE + gives_up(5),
        [],
        [event(6, "stable", partitions=T0)],
        ["unowned"],
    ),
    "a loss without a cause": (A_READS_THREE + gives_up(5, "lost"), [], [], ["dropped"]),
    "a death without a cause": (
        [*A_READS_THREE, event(5, "fatal", error="?")],
        [],
        [],
        ["dropped"],
    ),
    "an evicted member that lets go": (
        A_READS_THREE + reads(8, 3) + gives_up(9, "lost") + [event(10, "joined", member_id="new")],
        takes(6) + reads(7, 2, 3),
        fault(5, "ousted"),
        [],
    ),
    "an evicted member that holds on": (
        [*A_READS_THREE, event(10, "joined", member_id="new")],
        takes(6),
        fault(5, "ousted"),
        ["overlap"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_verdict(case, tmp_path):
    *logs, expected = CASES[case]
    for name, events in zip(("a.events", "b.events", "journal.jsonl"), logs, strict=True):
        (tmp_path / name).write_text("".join(json.dumps(event) + "\n" for event in events))
    assert [violation.kind for violation in check(tmp_path).violations] == expected
