"""Carries out the member's commands, and leaves chores for the application's thread."""

import contextlib
import itertools
import queue
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from kafka import KafkaConsumer, errors
from kafka.future import Future
from kafka.structs import OffsetAndMetadata, TopicPartition

from .. import _requests
from .._member import Change, Lane, Member, Position
from .courier import Courier
from .ends import Ends
from .spell import Spell, as_position
from .stock_protocols import StockProtocols

_LEAST_COMMIT_GAP_S = 0.01
_JOIN_CHECK_S = 0.005
_OUT_OF_THE_GROUP = (errors.IllegalGenerationError, errors.UnknownMemberIdError)


@dataclass(eq=False)
class Chore:
    kind: Change | Literal["drain", "forget"]
    spells: list[Spell]
    ticket: int = 0
    is_begun: bool = False
    has_succeeded: bool = False


class Driver:
    """Its methods run on the IO thread, but for `post`, `call`, `wake` and `wait`."""

    def __init__(self, consumer: KafkaConsumer, member: Member, stock: StockProtocols) -> None:
        self.member = member
        self._config = consumer.config
        self._net = consumer._net
        self._coordinator = consumer._coordinator
        self._fetcher = consumer._fetcher
        self._stock = stock
        self._courier = Courier(member, consumer._coordinator, stock)
        self._ends = Ends(consumer._manager, self._courier.link, member)
        self._spells: dict[tuple[str, int], Spell] = {}
        self._timer: Any = None
        self._commit_timer: Any = None
        self._tokens = itertools.count()
        self._commits: dict[int, Future] = {}
        self._auto_committed: dict[TopicPartition, OffsetAndMetadata] = {}
        # The member commits whatever it hears of, at the latest when it ends. It hears only when
        # a commit is due, so that `close(autocommit=False)` can hold the rest back.
        self._to_report: list[Spell] = []
        self._sure_identity = ("", -1)
        self._wakings: queue.SimpleQueue[None] = queue.SimpleQueue()

        # For the application's thread to read.
        self.chores: deque[Chore] = deque()
        self.deliver_until = 0.0
        self.is_alive = False
        self.is_leaving = False
        self.failure: errors.KafkaError | None = None
        # For it to write: when the application last came for records, or None while it waits.
        self.seen_at: float | None = None

    def post(self, work: Callable[[], None]) -> None:
        """It takes no lock, so a signal handler may call it. A closed client has nothing to do."""
        with contextlib.suppress(RuntimeError):
            self._net.call_soon_threadsafe(work)

    def call(self, work: Callable[..., Any], *arguments: object) -> Any:
        return self._net.run(work, *arguments)

    def wake(self, *_: object) -> None:
        if self._wakings.empty():
            self._wakings.put(None)

    def wait(self, timeout_s: float) -> None:
        """It returns at once if there was a `wake` since the last time."""
        with contextlib.suppress(queue.Empty):
            self._wakings.get(timeout=max(0.0, timeout_s))

    def begin(self) -> None:
        config = self._config
        heartbeat_ms = config["heartbeat_interval_ms"]
        is_default = heartbeat_ms == KafkaConsumer.DEFAULT_CONFIG["heartbeat_interval_ms"]
        auto_commits = self._coordinator.config["enable_auto_commit"]
        self.is_alive = True
        try:
            self.member.start(
                instance_id=config["group_instance_id"],
                rack=config["client_rack"] or None,
                session_ms=config["session_timeout_ms"],
                rebalance_ms=config["max_poll_interval_ms"],
                heartbeat_ms=None if is_default else heartbeat_ms,
                request_ms=config["request_timeout_ms"],
                metadata_age_ms=config["metadata_max_age_ms"],
                stall_ms=config["max_poll_interval_ms"],
                # The client's schedule applies, as its commit callback is owed each result.
                auto_commit_ms=float("inf") if auto_commits else None,
                offers_eager=self._stock.has_eager,
            )
        except Exception:
            self.is_alive = False
            raise
        if auto_commits and self.is_alive:
            self._plan_auto_commit()

    def retire(self) -> None:
        self.member.retire()
        self.wake()

    def unsubscribe(self) -> None:
        self.is_leaving = self.is_alive
        self.member.subscribe([])

    def answer(self, chore: Chore, reports: bool) -> None:
        if chore.kind == "drain":
            self._to_report = chore.spells if reports else []
            self.member.drained(chore.ticket)
            return
        if chore.kind != "assigned":
            self._fetcher.discard({spell.partition for spell in chore.spells})
        if chore.kind != "forget":
            self.member.told(chore.ticket, chore.has_succeeded)

    def commit(self, offsets: Mapping[TopicPartition, OffsetAndMetadata]) -> Future:
        if self._commit_timer:
            # Else progress that the member hears of later could take this commit back.
            self._to_report = [self._spells[it] for it in offsets if it in self._spells]
            self.member.timeout()
        positions = list(itertools.starmap(as_position, offsets.items()))
        return self._ask_to_commit(lambda token: self.member.commit(token, positions))

    def identity(self) -> tuple[str, int]:
        """After a loss it is the old one, so the broker fences a transaction that uses it."""
        identity = self.member.identity()
        is_sure = identity[1] >= 0 and not any(spell.is_lost for spell in self._spells.values())
        return identity if is_sure else self._sure_identity

    async def hold_generation(self, waits: bool) -> None:
        """From now on it changes only while the application is inside `poll`."""
        self.member.transactional()
        while waits and self._spells and self.member.is_joining():
            await self._net.sleep(_JOIN_CHECK_S)

    def abandon(self) -> None:
        """The client is closing, whether or not the member has ended."""
        self.hang_up("join", False)
        self.hang_up("prompt", False)
        self.reschedule(None, 0.0)
        if not self.member.ended.done():
            self.member.ended.set_result(None)

    def _ask_to_commit(self, ask: Callable[[int], None]) -> Future:
        token = next(self._tokens) % 2**32
        future = self._commits[token] = Future()
        try:
            ask(token)
        except Exception as error:
            self._commits.pop(token).failure(error)
        return future

    def _plan_auto_commit(self) -> None:
        gap_s = max(self._coordinator.auto_commit_interval, _LEAST_COMMIT_GAP_S)
        self._commit_timer = self._net.call_later(gap_s, self._auto_commit)

    def _auto_commit(self) -> None:
        self._plan_auto_commit()
        if self.member.has_workers:
            return self.member.commit_finished(None)
        spells = [spell for spell in self._spells.values() if spell.is_reading]
        offsets = {spell.partition: at for spell in spells if (at := spell.finished)}
        if not offsets or offsets == self._auto_committed:
            return
        self._to_report, self._auto_committed = spells, offsets
        future = self._ask_to_commit(self.member.commit_finished)
        future.add_errback(lambda _: setattr(self, "_auto_committed", {}))
        self._coordinator.call_back_later(future, offsets, None)

    def _leave_chore(self, chore: Chore) -> None:
        self.chores.append(chore)
        self.wake()

    def _spells_of(self, partitions: list[Position]) -> list[Spell]:
        return [self._spells[position[:2]] for position in partitions]

    def _on_time(self) -> None:
        self._timer = None
        self.member.timeout()

    # The member's commands.

    def send(self, ticket: int, lane: Lane, request: _requests.Request) -> None:
        self._courier.send(ticket, lane, request)

    def hang_up(self, lane: Lane, find_again: bool) -> None:
        self._courier.link.hang_up(lane, find_again)

    def hold(self, partitions: list[Position]) -> None:
        spells = {spell.partition: spell for spell in map(Spell, partitions)}
        self._spells.update(spells)
        self._fetcher.expect(spells, self._courier.topic_ids)

    def tell(self, ticket: int, change: Change, partitions: list[Position]) -> None:
        spells = self._spells_of(partitions)
        for spell in spells:
            spell.is_lost |= change == "lost"
        self._leave_chore(Chore(change, spells, ticket))

    def start(self, partitions: list[Position]) -> None:
        spells = self._spells_of(partitions)
        for spell, position in zip(spells, partitions, strict=True):
            spell.start(position)
        self._fetcher.hurry([spell.partition for spell in spells])

    def halt(self, partitions: list[Position], is_lost: bool) -> None:
        for spell in self._spells_of(partitions):
            spell.is_reading, spell.is_lost = False, is_lost

    def drain(self, ticket: int, partitions: list[Position]) -> None:
        self._leave_chore(Chore("drain", self._spells_of(partitions), ticket))

    def forget(self, partitions: list[Position]) -> None:
        spells = [self._spells.pop(position[:2]) for position in partitions]
        self._leave_chore(Chore("forget", spells))

    def committed(self, token: int, code: int) -> None:
        future = self._commits.pop(token)
        if not code:
            future.success(None)
            return
        error = errors.for_code(code)()
        if isinstance(error, _OUT_OF_THE_GROUP):
            error = errors.CommitFailedError(error)
        future.failure(error)

    def rebalancing(self, reason: str) -> None:
        pass

    def measure(self, partitions: list[Position]) -> None:
        self._ends.measure(partitions)

    def settled(self) -> None:
        pass

    def left(self) -> None:
        self.is_leaving = False
        self.wake()

    def end(self, failure: tuple[int, str] | None) -> None:
        if failure:
            code, message = failure
            self.failure = errors.for_code(code)(message)
        if self._commit_timer:
            self._net.cancel(self._commit_timer)
            self._commit_timer = None
        self.is_alive = self.is_leaving = False
        # By then `Member.ended` is done.
        self._net.call_soon(self.wake)

    def progress(self) -> tuple[float, Iterable[Position]]:
        spells, self._to_report, seen_at = self._to_report, [], self.seen_at
        if self.member.has_workers:
            # For them this is only how far it has read, and the member knows what is finished.
            spells, seen_at = list(self._spells.values()), None
        finished = [as_position(it.partition, at) for it in spells if (at := it.finished)]
        return 0.0 if seen_at is None else time.monotonic() - seen_at, finished

    def reschedule(self, deadline: float | None, deliver_until: float) -> None:
        if self._timer:
            self._net.cancel(self._timer)
        self._timer = None if deadline is None else self._net.call_at(deadline, self._on_time)
        was_barred = self.deliver_until <= time.monotonic() < deliver_until
        self.deliver_until = deliver_until
        if deliver_until:
            self._sure_identity = self.identity()
        if was_barred:
            self.wake()
