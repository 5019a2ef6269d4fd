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


def works(t, key, *offsets):
    return [{**each, "key": key, "began": t - 1} for each in reads(t, *offsets)]


def commits(t, offset):
    return [event(t, "committed", offsets=[["t", 0, offset]])]


def gives_up(t, kind="revoked"):
    return [event(t, kind, partitions=T0)]


def fault(t, kind, **fields):
    return [event(t, kind, member="a", **fields)]


A_READS_THREE = takes(1) + reads(2, 0, 1) + commits(3, 2) + reads(4, 2)

# name: (a's log, b's log, the journal, the kinds of violation)
CASES = {
    "a clean handover": (A_READS_THREE + gives_up(5), takes(5) + reads(6, 3), [], []),
    "workers hand over around a slow key": (
        takes(1) + works(2, "y", 1) + gives_up(5),
        takes(5) + works(7, "x", 0) + works(8, "y", 2),
        [],
        [],
    ),
    "workers repeat what was finished beyond the prefix": (
        takes(1) + works(2, "y", 1) + gives_up(5),
        takes(5) + works(7, "x", 0) + works(8, "y", 1),
        [],
        ["duplicate"],
    ),
    "a handler outlasts a loss": (
        takes(1) + gives_up(4, "lost") + works(4, "x", 0),
        [],
        fault(2, "ousted", connected=True),
        [],
    ),
    "a handler begins after a loss": (
        takes(1) + gives_up(4, "lost") + works(6, "x", 0),
        [],
        fault(2, "ousted", connected=True),
        ["stray"],
    ),
    "a handler outlasts a revocation": (
        takes(1) + gives_up(4) + works(4, "x", 0),
        [],
        [],
        ["stray"],
    ),
    "workers reorder a key": (takes(1) + works(2, "x", 1) + works(3, "x", 0), [], [], ["disorder"]),
    "workers run a key twice at once": (takes(1) + works(2, "x", 0, 1), [], [], ["disorder"]),
    "workers commit past a slow key": (
        takes(1) + works(2, "y", 1) + commits(3, 2) + works(4, "x", 0),
        [],
        [],
        ["premature"],
    ),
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
    "an evicted member that replays committed records beside the new owner": (
        takes(1) + reads(2, *range(1000)) + commits(3, 1000) + reads(8, *range(1000)),
        takes(6) + reads(7, 1000),
        fault(5, "ousted"),
        ["duplicate"],
    ),
    "a new owner that skips what the evicted member read after the takeover": (
        A_READS_THREE + reads(9, 3, 4),
        takes(7) + reads(8, 5),
        fault(5, "ousted", connected=True),
        ["missed"],
    ),
    "a new owner that skips what only a cut-off member read": (
        A_READS_THREE + reads(6, 3, 4),
        takes(7) + reads(8, 5),
        fault(5, "ousted"),
        ["missed"],
    ),
    "a new owner that follows a member which read on until it was fenced": (
        A_READS_THREE + reads(6, 3, 4),
        takes(7) + reads(8, 5),
        fault(5, "ousted", connected=True),
        [],
    ),
    "an evicted member that is given the partition anew": (
        A_READS_THREE + gives_up(8, "lost") + takes(10, "new") + reads(11, 4),
        takes(6) + reads(7, 2, 3) + gives_up(9),
        [*fault(5, "ousted"), event(12, "stable", since=10, partitions=T0)],
        [],
    ),
    "records out of order": (takes(1) + reads(2, 0, 2, 1), [], [], ["disorder"]),
    "repeats out of order after a kill": (
        takes(1) + reads(2, 0, 1, 2),
        takes(6) + reads(7, 1, 0, 2),
        fault(5, "killed"),
        ["disorder"],
    ),
    "a gap that the next owner fills": (
        takes(1) + reads(2, 0, 2),
        takes(6) + reads(7, 1, 2),
        fault(5, "killed"),
        ["disorder"],
    ),
    "a clean stop under auto-commit that leaves a record uncommitted": (
        takes(1) + reads(2, 0, 1) + [event(3, "stopped")],
        takes(6) + reads(7, 1, 2),
        [],
        ["duplicate"],
    ),
    "a kill under auto-commit, then from before the broker's offset": (
        takes(1) + reads(2, 0, 1, 2),
        takes(6) + reads(7, 1, 2),
        commits(4, 2) + fault(5, "killed"),
        ["duplicate"],
    ),
    "a commit of records in hand": (
        takes(1) + reads(2, 0) + reads(5, 1, 2),
        [],
        commits(4, 3),
        ["premature"],
    ),
    "a partition that is let go and taken again in a settled group": (
        A_READS_THREE + gives_up(5) + takes(7),
        [],
        [event(8, "stable", since=4, partitions=T0)],
        ["unowned"],
    ),
    "a partition that nobody ever took": ([], [], [event(6, "stable", partitions=T0)], ["unowned"]),
}

# Here a is excused, as a stock client that rewinds.
CARELESS_CASES = {
    "its own rewind and stray": (
        A_READS_THREE + reads(5, 1, 2) + gives_up(6) + reads(7, 3),
        [],
        [],
        [],
    ),
    "a successor from its commit": (A_READS_THREE + gives_up(5), takes(6) + reads(7, 2), [], []),
    "a successor from before its commit": (
        A_READS_THREE + gives_up(5),
        takes(6) + reads(7, 1, 2),
        [],
        ["duplicate"],
    ),
    "a successor that rewinds": (
        A_READS_THREE + gives_up(5),
        takes(6) + reads(7, 2, 3, 2),
        [],
        ["duplicate"],
    ),
    "its own skip": (A_READS_THREE + reads(5, 4), [], [], ["missed"]),
}


def kinds(folder, logs, careless=()):
    for name, events in zip(("a.events", "b.events", "journal.jsonl"), logs, strict=True):
        (folder / name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return [violation.kind for violation in check(folder, careless).violations]


@pytest.mark.parametrize("case", CASES)
def test_verdict(case, tmp_path):
    *logs, expected = CASES[case]
    assert kinds(tmp_path, logs) == expected


@pytest.mark.parametrize("case", CARELESS_CASES)
def test_an_excuse_covers_only_the_member_that_it_names(case, tmp_path):
    *logs, expected = CARELESS_CASES[case]
    assert kinds(tmp_path, logs, careless=["a"]) == expected
