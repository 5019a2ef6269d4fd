"""The partitions that the consumer holds, and their commits through the member."""

import itertools
import queue
import threading
from collections.abc import Callable, Iterable

from confluent_kafka import KafkaError

from .. import _native
from .._errors import ClosedError
from .._member import Position
from .inbox import Inbox
from .settings import Settings
from .spell import Key, Spell, as_partition

Sent = list[tuple[Spell, int]]


class Ledger:
    """Any thread may call it. It does not refer to the consumer, so `Relay` keeps none alive."""

    def __init__(self, runner: _native.Runner, settings: Settings, inbox: Inbox) -> None:
        self.spells: dict[Key, Spell] = {}
        # False while the application assigns partitions by hand, and librdkafka sends the commits.
        self.is_subscribed = False
        # The member then knows what is finished, and commits it.
        self.has_workers = False
        # Held from choosing offsets until the member has them, so that none overtakes a later one.
        self.lock = threading.RLock()
        self._runner = runner
        self._inbox = inbox
        self._on_commit = settings.on_commit
        self._tokens = itertools.count()
        self._open: dict[int, tuple[Sent, Callable[[int], None]]] = {}

    def all(self) -> list[Spell]:
        return list(self.spells.values())

    def find(self, keys: Iterable[Key]) -> list[Spell]:
        return [spell for key in keys if (spell := self.spells.get(key))]

    def uncommitted(self, spells: Iterable[Spell]) -> list[Position]:
        kept = (it for it in spells if not (it.is_lost or self.has_workers))
        return [at for it in kept if (at := it.stored) and at[2] > it.committed]

    def unsent(self) -> list[Position]:
        return self.uncommitted(it for it in self.all() if it.stored and it.stored[2] > it.sent)

    def commit_on_time(self) -> None:
        """It must not wait for a thread that a signal handler has interrupted."""
        if self.lock.acquire(blocking=False):
            try:
                if self.is_subscribed and (offsets := self.unsent()):
                    self.commit(offsets)
            finally:
                self.lock.release()

    def commit_last(self, spells: list[Spell]) -> None:
        with self.lock:
            if offsets := self.uncommitted(spells):
                self.commit(offsets)

    def commit(self, offsets: list[Position]) -> None:
        self._send(offsets, lambda code: self.call_back(code, offsets))

    def commit_awaited(self, offsets: list[Position]) -> Callable[[], int]:
        """Returns how to wait for the error code."""
        codes: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._send(offsets, codes.put)
        return codes.get

    def call_back(self, code: int, offsets: list[Position]) -> None:
        if self._on_commit:
            error = KafkaError(code) if code else None
            self._inbox.later(self._on_commit, error, list(map(as_partition, offsets)))

    def note_sent(self, offsets: list[Position]) -> Sent:
        sent = [(spell, at[2]) for at in offsets if (spell := self.spells.get(at[:2]))]
        for spell, offset in sent:
            spell.sent = offset
        return sent

    def committed(self, token: int, code: int) -> None:
        if opened := self._open.pop(token, None):
            sent, then = opened
            for spell, offset in sent:
                if code:
                    spell.sent = -1
                elif spell.sent >= 0:
                    spell.committed = offset
            then(code)

    def fail_all(self) -> None:
        for token in list(self._open):
            self.committed(token, KafkaError.UNKNOWN_MEMBER_ID)

    def _send(self, offsets: list[Position], then: Callable[[int], None]) -> None:
        with self.lock:
            token = next(self._tokens) % 2**32
            self._open[token] = self.note_sent(offsets), then
            try:
                self._runner.commit(token, offsets)
            except ClosedError:
                self.committed(token, KafkaError.UNKNOWN_MEMBER_ID)
            except Exception:
                self._open.pop(token, None)
                raise
