"""The member's commands that wait for the application to have no record in hand."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any

from confluent_kafka import OFFSET_INVALID, OFFSET_STORED, KafkaError, Message, TopicPartition

from .. import _native
from .._member import Change, Position
from .fetcher import Fetcher
from .inbox import Inbox
from .ledger import Ledger
from .settings import Settings
from .spell import Spell, key_of
from .turn import Turn

Listener = Callable[[Any, list[TopicPartition]], object]

_RETRY_S = 1.0


class Chores:
    """Each may be done twice, if a signal handler raises in the middle of it."""

    def __init__(
        self,
        consumer: object,
        runner: _native.Runner,
        settings: Settings,
        inbox: Inbox,
        ledger: Ledger,
        fetcher: Fetcher,
    ) -> None:
        self.turn = Turn(inbox)
        self.listeners: dict[Change, Listener | None] = {}
        # The thread that is in one of the application's callbacks. It does not have the turn.
        self.calling_thread: int | None = None
        # What the listener is being told.
        self.telling: tuple[Change, list[Spell]] | None = None
        # For `poll` to return, as librdkafka does with its own.
        self.errors: deque[Message] = deque()
        self.fatal: Message | None = None
        self.retry_at: float | None = None
        self.has_left = False
        self._consumer = weakref.ref(consumer)
        self._runner = runner
        self._settings = settings
        self._inbox = inbox
        self._ledger = ledger
        self._fetcher = fetcher
        self._has_chosen = False
        self._raised = 0

    def are_due(self) -> bool:
        return bool(self._inbox.calls) or self._runner.next_chore() is not None

    def do(self) -> None:
        """Call it with the turn, after `Fetcher.finish`. It may raise a callback's error."""
        while self.calling_thread is None:
            if chore := self._runner.next_chore():
                name, arguments = chore
                error = getattr(self, f"_{name}")(*arguments)
                self._runner.end_chore()
            elif self._inbox.calls:
                error = self._call(self._inbox.calls.popleft())
            else:
                return
            if error:
                self._raised = id(error)
                raise error

    def is_callbacks(self, error: BaseException) -> bool:
        """Whether `do` has raised this for a callback, and not for being interrupted."""
        return id(error) == self._raised

    def choose(self, partitions: list[TopicPartition], announced: list[Spell]) -> None:
        """`on_assign` says which of its partitions to read, and from where."""
        for spell in () if self._has_chosen else announced:
            spell.is_wanted = False
        self._has_chosen = True
        for given in partitions:
            spell = self._ledger.spells[key_of(given)]
            spell.is_wanted = True
            if given.offset in (OFFSET_INVALID, OFFSET_STORED):
                continue
            if spell.is_fetching:
                self._fetcher.seek(spell, given)
            else:
                spell.start_at(given)

    def report(self, code: int, reason: str) -> None:
        self.errors.append(Message(error=KafkaError(code, reason)))

    def _call(self, callback: Callable[[], object]) -> BaseException | None:
        """Without the turn, since the callback may wait for another thread's call."""
        self.calling_thread = threading.get_ident()
        self.turn.lock.release()
        try:
            callback()
        except BaseException as error:
            return error
        finally:
            self.turn.lock.acquire()
            self.calling_thread = None
        return None

    def _find(self, partitions: list[Position]) -> list[Spell]:
        return self._ledger.find(at[:2] for at in partitions)

    def _hold(self, partitions: list[Position]) -> None:
        for at in partitions:
            spell = Spell(at[:2], committed=at[2])
            # This may be the start of a topic that was made again, with an old one's commit.
            if at[2] == 0 and self._settings.commits:
                spell.stored, spell.committed = at, -1
            self._ledger.spells[spell.key] = spell

    def _tell(
        self, ticket: int, change: Change, partitions: list[Position]
    ) -> BaseException | None:
        spells, error = self._find(partitions), None
        for spell in spells:
            spell.is_lost |= change == "lost"
        listener = self.listeners.get(change)
        if listener is not None:
            consumer, named = self._consumer(), [it.partition() for it in spells]
            self.telling, self._has_chosen = (change, spells), False
            error = self._call(lambda: listener(consumer, named))
            self.telling = None
        # As in librdkafka it follows the listener, which may store offsets. `Forget` waits for it.
        if change == "revoked" and self._settings.commits:
            self._ledger.commit_last(spells)
        self._runner.told(ticket, error is None)
        return error

    def _start(self, partitions: list[Position]) -> None:
        spells = [it for it in self._find(partitions) if it.is_wanted and not it.is_fetching]
        offsets = {at[:2]: at for at in partitions}
        for spell in spells:
            at = offsets[spell.key]
            if spell.start == OFFSET_INVALID and at[2] >= 0:
                spell.start, spell.start_epoch = at[2:4]
        self._fetcher.start(spells)

    def _halt(self, partitions: list[Position], is_lost: bool) -> None:
        spells = self._find(partitions)
        for spell in spells:
            spell.is_lost |= is_lost
        self._fetcher.stop(spells)

    def _drain(self, ticket: int, _: list[Position]) -> None:
        self._runner.drained(ticket)

    def _forget(self, partitions: list[Position]) -> None:
        self._fetcher.stop(self._find(partitions))
        with self._ledger.lock:
            for at in partitions:
                self._ledger.spells.pop(at[:2], None)

    def _left(self) -> None:
        self.has_left = True

    def _end(self, failure: tuple[int, str] | None) -> None:
        self._forget([it.at(-1) for it in self._ledger.all()])
        self.has_left = True
        if failure is None:
            return
        code, reason = failure
        if code in (KafkaError.FENCED_INSTANCE_ID, KafkaError.UNKNOWN):
            self.fatal = Message(error=KafkaError(code, reason, fatal=True))
            self.errors.append(self.fatal)
        else:
            self.report(code, reason)
        self.retry_at = monotonic() + _RETRY_S
