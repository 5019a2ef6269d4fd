"""The core's group member, as both drivers use it: events go in, and a `Driver` is called."""

from __future__ import annotations

import concurrent.futures
import logging
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, TypeVar

from . import _native, _requests
from ._errors import InternalError, InvalidInputError
from ._group_file import group_file_path, write_group_file
from ._options import MemberOptions, WorkerOptions, for_member

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger("stickyrack")

UNKNOWN_SERVER_ERROR = -1
# How long a broker has to answer when end offsets are measured.
MEASURING_S = 5

# Topic, partition, the next offset to read, its leader epoch (both -1 for none), and metadata.
Position = tuple[str, int, int, int, str | None]
# Member id, instance id, subscription and assignment.
Peer = tuple[str, str | None, bytes, bytes]
# Name, error code, topic id (0 for none), and the broker ids of each partition's replicas.
Topic = tuple[str, int, int, Sequence[Sequence[int]]]
# For workers: a record's offset, its key's hash, and the size of its key and value.
Row = tuple[int, int, int]
# What to start, what to discard, and whether each partition that has changed is full.
Turn = tuple[list[int], list[int], list[tuple[str, int, bool]]]
Result = TypeVar("Result")
Lane = Literal["join", "prompt"]
Change = Literal["assigned", "revoked", "lost"]


class Settings(TypedDict):
    """The `Config` of core/src/member/config.rs."""

    instance_id: str | None
    rack: str | None
    session_ms: float
    rebalance_ms: float
    # None at the client's default.
    heartbeat_ms: float | None
    request_ms: float
    metadata_age_ms: float
    stall_ms: float
    # None if auto-commit is off.
    auto_commit_ms: float | None
    offers_eager: bool


class Ending(concurrent.futures.Future[None]):
    """A member's end, for a thread to wait for or a task to await. It cannot be cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self.set_running_or_notify_cancel()
        # Tells the driver, on the task that is about to wait.
        self.on_await: Callable[[], None] = lambda: None

    def __await__(self) -> Generator[Any, None, None]:
        # It is loaded by now. A consumer on threads never pays for that.
        import asyncio

        self.on_await()
        return asyncio.wrap_future(self).__await__()


class Driver(Protocol):
    """The commands of core/src/member/command.rs. None may block or raise.

    They come in order, on the thread that gave the event, under `Member.lock`. One may give an
    event itself, whose commands follow those that are already due.
    """

    def send(self, ticket: int, lane: Lane, request: _requests.Request) -> None: ...
    def hang_up(self, lane: Lane, find_again: bool) -> None: ...
    def hold(self, partitions: list[Position]) -> None: ...
    def tell(self, ticket: int, change: Change, partitions: list[Position]) -> None: ...
    def start(self, partitions: list[Position]) -> None: ...
    def halt(self, partitions: list[Position], is_lost: bool) -> None: ...
    def drain(self, ticket: int, partitions: list[Position]) -> None: ...
    def forget(self, partitions: list[Position]) -> None: ...
    def committed(self, token: int, code: int) -> None: ...
    def rebalancing(self, reason: str) -> None: ...
    def measure(self, partitions: list[Position]) -> None: ...
    def settled(self) -> None: ...
    def left(self) -> None: ...
    def end(self, failure: tuple[int, str] | None) -> None: ...

    def post(self, work: Callable[[], None]) -> None:
        """Has it done soon, where events are given."""

    def progress(self) -> tuple[float, Iterable[Position]]:
        """For how many seconds the application has been silent, and what it has finished."""

    def reschedule(self, deadline: float | None, deliver_until: float) -> None:
        """One of them has changed. Call `Member.timeout` at `deadline`.

        Deliver a record only while `time.monotonic() < deliver_until`.
        """


class Member:
    """The events of core/src/member/event.rs. Any thread may call, but no signal handler."""

    driver: Driver

    def __init__(self, group_id: str | None, options: MemberOptions) -> None:
        self._group_file = group_file_path(options.pop("group_file", None))
        self._native = _native.Member(for_member(options))
        if group_id is None:
            raise InvalidInputError("stickyrack needs a consumer with a group_id")
        self.group_id = group_id
        self.protocol = self._native.name
        self.cooperative = self._native.cooperative
        self.lock = threading.RLock()
        self.ended = Ending()
        self.has_workers = False
        self._on_turn: Callable[[], None] = lambda: None
        self._is_alive = False
        self._is_retiring = False
        self._is_broken = False
        self._is_commanding = False
        # A worker has left the driver something to do, which may begin with this command.
        self._is_behind = False
        self._polled: tuple[str, tuple[Any, ...]] | None = None
        self._times: tuple[int | None, int] = (None, 0)

    def start(self, **settings: Unpack[Settings]) -> None:
        self._give(self._native.start, settings)
        self._is_alive = True
        if self._is_retiring:
            self.stop()

    def subscribe(self, topics: Iterable[str]) -> None:
        self._give(self._native.subscribe, topics)

    def rejoin(self) -> None:
        self._give(self._native.signal, "rejoin")

    def retire(self) -> None:
        """Between lives there is nothing to hand over. A later life ends at its start."""
        with self.lock:
            self._is_retiring = True
            if self._is_alive:
                self._give(self._native.signal, "retire")
            elif not self.ended.done():
                self.ended.set_result(None)

    def stop(self) -> None:
        self._give(self._native.signal, "stop")

    def stop_for_good(self) -> None:
        """No life follows, even if this one ends in a failure."""
        self.stop()
        self.retire()

    def transactional(self) -> None:
        self._give(self._native.signal, "transactional")

    def doubt(self) -> None:
        self._give(self._native.signal, "doubt")

    def timeout(self) -> None:
        """`Driver.reschedule` always follows, so an early timer is set again."""
        with self.lock:
            self._times = (None, -1)
            self._give_after_progress(self._native.signal, "timeout")

    def commit_finished(self, token: int | None) -> None:
        self._give_after_progress(self._native.commit_finished, token)

    def commit(self, token: int, offsets: Iterable[Position]) -> None:
        self._give(self._native.commit, token, offsets)

    def ends(self, ends: Iterable[Position]) -> None:
        self._give(self._native.ends, ends)

    def work(self, options: WorkerOptions, on_turn: Callable[[], None]) -> int:
        """Returns the concurrency. Workers may make the next four calls on their own threads."""
        concurrency = self._keep_books(self._native.work, options)
        self.has_workers, self._on_turn = True, on_turn
        return concurrency

    def add_records(self, topic: str, partition: int, rows: Iterable[Row]) -> list[int | None]:
        return self._keep_books(self._native.add_records, topic, partition, rows)

    def turn(self, finished: list[int]) -> Turn:
        return self._keep_books(self._native.turn, finished)

    def fail_record(self, id: int) -> bool:
        return self._keep_books(self._native.fail_record, id)

    def abandon_record(self, id: int) -> None:
        self._is_retiring = True
        self._keep_books(self._native.abandon_record, id)

    def drained(self, ticket: int) -> None:
        self._give_after_progress(self._native.drained, ticket)

    def told(self, ticket: int, succeeded: bool) -> None:
        self._give(self._native.told, ticket, succeeded)

    def failed(self, ticket: int, cause: str) -> None:
        self._give(self._native.failed, ticket, cause)

    def reply(self, ticket: int, code: int) -> None:
        """For Heartbeat and LeaveGroup, and for a refusal to name the coordinator or to log in."""
        self._give(self._native.reply, ticket, code)

    def reply_join(
        self,
        ticket: int,
        code: int,
        *,
        generation: int,
        member_id: str,
        leader: str,
        protocol: str,
        skip_assignment: bool,
        members: Iterable[Peer],
    ) -> None:
        joined = (generation, member_id, leader, protocol, skip_assignment)
        self._give(self._native.reply_join, ticket, code, joined, members)

    def reply_sync(self, ticket: int, code: int, assignment: bytes) -> None:
        self._give(self._native.reply_sync, ticket, code, assignment)

    def reply_offsets(
        self, ticket: int, code: int, offsets: Iterable[tuple[Position, int]]
    ) -> None:
        """For OffsetFetch and OffsetCommit: each partition, with its error code."""
        self._give(self._native.reply_offsets, ticket, code, offsets)

    def reply_metadata(
        self, ticket: int, racks: Iterable[tuple[int, str | None]], topics: Iterable[Topic]
    ) -> None:
        self._give(self._native.reply_metadata, ticket, racks, topics)

    def reply_group(self, ticket: int, code: int, is_stable: bool, members: Iterable[Peer]) -> None:
        self._give(self._native.reply_group, ticket, code, is_stable, members)

    def identity(self) -> tuple[str, int]:
        """The member id and the generation."""
        return self._native.identity()

    def is_joining(self) -> bool:
        return self._native.is_joining()

    def stats(self) -> dict[str, float]:
        return dict(self._native.stats(_now_ms()))

    def metrics(self) -> list[tuple[str, str, str | None, float]]:
        """Each has a name, a help text, the label `cause` or None, and a value."""
        return self._native.metrics(_now_ms())

    def _keep_books(self, call: Callable[..., Result], *arguments: object) -> Result:
        """Commands seldom follow, and are left to the driver's own thread."""
        with self.lock:
            result = call(_now_ms(), *arguments)
            if not (self._is_commanding or self._is_behind):
                self._polled = self._native.poll_command()
                if self._polled or self._native.times() != self._times:
                    self._is_behind = True
                    self.driver.post(lambda: self._give(lambda _: None))
            return result

    def _give_after_progress(self, event: Callable[..., None], *arguments: object) -> None:
        with self.lock:
            silent_s, finished = self.driver.progress()
            self._give(self._native.progress, max(0, int(silent_s * 1000)), finished)
            self._give(event, *arguments)

    def _give(self, event: Callable[..., None], *arguments: object) -> None:
        with self.lock:
            if self._is_broken:
                return
            try:
                event(_now_ms(), *arguments)
                if not self._is_commanding:
                    self._command()
            except InternalError as error:
                # Its state is unknown. Without heartbeats the coordinator passes its partitions on.
                self._is_broken = True
                self.driver.reschedule(None, 0.0)
                self._end((UNKNOWN_SERVER_ERROR, str(error)))

    def _command(self) -> None:
        self._is_commanding, self._is_behind = True, False
        try:
            while True:
                command, self._polled = self._polled or self._native.poll_command(), None
                if command:
                    self._carry_out(*command)
                elif (times := self._native.times()) != self._times:
                    deadline, deliver_until = self._times = times
                    due = None if deadline is None else deadline / 1000
                    self.driver.reschedule(due, deliver_until / 1000)
                else:
                    return
        finally:
            self._is_commanding = False

    def _carry_out(self, name: str, arguments: tuple[Any, ...]) -> None:
        match name:
            case "send":
                ticket, lane, kind, fields = arguments
                self.driver.send(ticket, lane, getattr(_requests, kind)(*fields))
            case "log":
                line, warns = arguments
                log_line(self.group_id, line, warns)
            case "end":
                self._end(*arguments)
            case "turn":
                self._on_turn()
            case "led":
                self._report()
            case "joined":
                log_joined(self.group_id, *arguments)
            case _:
                getattr(self.driver, name)(*arguments)

    def _end(self, failure: tuple[int, str] | None) -> None:
        """After a failure the driver may start another life."""
        self._is_alive = False
        self.driver.end(failure)
        if (failure is None or self._is_retiring) and not self.ended.done():
            self.ended.set_result(None)

    def _report(self) -> None:
        if report := self._native.report():
            line, warns = report
            log_line(self.group_id, line, warns)
        if self._group_file and (text := self._native.group_file()):
            write_group_file(self._group_file, text)


def _now_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def log_line(group_id: str, line: str, warns: bool) -> None:
    log.log(logging.WARNING if warns else logging.INFO, "group %r: %s", group_id, line)


def log_joined(group_id: str, member_id: str, generation: int, protocol: str) -> None:
    log.debug(
        "group %(group)r: joined generation %(generation)d as %(member_id)r under %(protocol)r",
        {"group": group_id, "member_id": member_id, "generation": generation, "protocol": protocol},
    )
