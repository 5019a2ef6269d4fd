"""What crosses the boundary of the coordinator. Its decisions are tested in the core."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stickyrack import ClosedError, InvalidInputError, InvalidOptionError
from stickyrack.coordinator import (
    Coordinator,
    Description,
    ErrorCode,
    JoinReply,
    MemberDescription,
    RebalanceRecord,
    SyncReply,
)

ROOT = Path(__file__).parents[2]
SAMPLE = (ROOT / "core/tests/coordinator/snapshot-v1.bin").read_bytes()
RANGE = {"range": b"\x00\xff"}


def stable():
    """A group of one static member, and that member's id."""
    group = Coordinator()
    group.handle_join(0, 1, instance_id="pod", protocols=RANGE)
    group.handle_timeout(3_000)
    member_id = group.poll_replies()[0].member_id
    group.handle_sync(3_000, 2, member_id=member_id, generation=1)
    group.poll_replies()
    return group, member_id


def test_the_example_prints_what_it_does_in_every_language():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/python/coordinator.py"])
    assert printed == (ROOT / "examples/c/coordinator.out").read_bytes()


def test_every_field_crosses():
    group = Coordinator({"group.initial.rebalance.delay.ms": 5})
    assert group.poll_timeout() is None
    group.handle_join(
        10,
        2**64 - 1,
        protocols=RANGE,
        instance_id="pöd",
        client_id="app",
        client_host="/::1",
        session_timeout_ms=7_000,
        rebalance_timeout_ms=9_000,
        protocol_type="connect",
        reason="new",
    )
    assert group.poll_timeout() == 15
    group.handle_timeout(15)
    me = group.describe().leader
    joined = [(me, b"\x00\xff", "pöd")]
    assert group.poll_replies() == [
        JoinReply(2**64 - 1, ErrorCode.NONE, "connect", "range", 1, me, False, me, joined)
    ]
    assert group.poll_timeout() == 7_015

    sender = {"member_id": me, "generation": 1}
    assert group.handle_commit(20, **sender) is ErrorCode.REBALANCE_IN_PROGRESS
    assert group.handle_commit(20, **sender, transactional=True) is ErrorCode.NONE
    group.handle_sync(20, 1, **sender, protocol_name="other")
    group.handle_sync(20, 2, **sender, protocol_type="connect", assignments={me: b"\xfe"})
    assert group.poll_replies() == [
        SyncReply(1, ErrorCode.INCONSISTENT_GROUP_PROTOCOL, None, None, b""),
        SyncReply(2, ErrorCode.NONE, "connect", "range", b"\xfe"),
    ]
    member = MemberDescription(me, "pöd", "app", "/::1", b"\x00\xff", b"\xfe", False)
    assert group.describe() == Description("Stable", 1, "connect", "range", me, [member])
    assert group.rebalances() == [RebalanceRecord(1, "joined", me, "pöd", "app", "new", 10, 20, [])]

    assert group.handle_delete(30) is ErrorCode.NON_EMPTY_GROUP
    codes = group.handle_leave(30, [("nobody", None), ("", "pöd")], reason="bye")
    assert codes == [ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.NONE]
    assert group.rebalances()[-1].reason == "bye"
    assert group.handle_delete(30) is ErrorCode.NONE


@pytest.mark.parametrize(("version", "skips"), [(None, True), (8, False)])
def test_a_static_restart_fences_the_old_id(version, skips):
    group, old = stable()
    group.handle_join(3_000, 3, instance_id="pod", protocols=RANGE, version=version)
    assert group.poll_replies()[0].skip_assignment is skips
    error = group.handle_heartbeat(3_000, member_id=old, instance_id="pod", generation=1)
    assert error is ErrorCode.FENCED_INSTANCE_ID


def test_the_stored_snapshot_opens_and_a_damaged_one_does_not():
    group = Coordinator.restore(SAMPLE)
    a, b, _ = members = group.describe().members
    assert [member.awaited for member in members] == [True, True, False]
    assert group.snapshot() == SAMPLE
    group.handle_timeout(16_000)
    record = group.rebalances()[-1]
    assert (record.absent, record.ended_ms) == ([a.member_id, b.member_id], None)
    with pytest.raises(InvalidInputError, match="damaged"):
        Coordinator.restore(SAMPLE[:-1])


@pytest.mark.parametrize("settings", [{"group.size": 1}, {"group.max.size": 1.5}, {"seed": -1}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InvalidOptionError, match=next(iter(settings))):
        Coordinator(settings)


@pytest.mark.parametrize(
    "wrong",
    [
        {"now_ms": -1},
        {"now_ms": 1.5},
        {"token": None},
        {"member_id": None},
        {"instance_id": "\ud800"},
        {"protocols": {"range": "text"}},
        {"protocols": ["range"]},
        {"session_timeout_ms": 2**31},
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(wrong):
    group, _ = stable()
    before = group.snapshot()
    with pytest.raises(InvalidInputError, match=next(iter(wrong))):
        group.handle_join(**{"now_ms": 4_000, "token": 3, "protocols": RANGE, **wrong})
    assert group.snapshot() == before


def test_use_after_close_is_an_error():
    with Coordinator() as group:
        pass
    group.close()
    for call in (group.describe, group.poll_replies, lambda: group.handle_timeout(0)):
        with pytest.raises(ClosedError):
            call()


def test_threads_take_turns_and_lose_no_answer():
    group = Coordinator()

    def join(token):
        group.handle_join(0, token, protocols=RANGE)
        return group.poll_replies()

    with ThreadPoolExecutor(4) as pool:
        replies = [reply for batch in pool.map(join, range(2_000)) for reply in batch]
    assert sorted(reply.token for reply in replies) == list(range(2_000))
    assert len({reply.member_id for reply in replies}) == 2_000


def test_closing_under_another_thread_ends_it_with_an_error():
    group, member_id = stable()

    def beat():
        while True:
            assert group.handle_heartbeat(3_000, member_id=member_id, generation=1) == 0

    with ThreadPoolExecutor(2) as pool:
        beating = [pool.submit(beat) for _ in range(2)]
        for _ in range(200):
            group.snapshot()
        group.close()
    assert [type(future.exception()) for future in beating] == [ClosedError] * 2
