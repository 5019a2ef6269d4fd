"""The polls that cannot just take from the buffer, and the ends of a subscription."""

import math
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message

from .. import _native
from .._caller import is_exception_in_flight, is_interrupting
from .._member import log_line
from .._workers.desk import READ_BY_WORKERS
from .chores import Chores
from .fetcher import Fetcher
from .inbox import Inbox
from .ledger import Ledger
from .settings import Settings
from .spell import Spell, as_partition
from .subscription import Subscription

# So often a poll shows the member that the application is alive, and notes what it has finished.
_CHECK_IN_S = 0.1
# Noting takes time for each partition, so with very many it is done less often.
_NOTING_GAP_S = 0.0002
# Nothing can wake librdkafka's poll, so a chore waits for this at most.
_SLICE_S = 0.01
# While no record is wanted of librdkafka, it is polled this often for the sake of its callbacks.
_SPARE_POLL_S = 1.0
_RETRY_S = 1.0


class Reader:
    def __init__(
        self,
        consumer: Consumer,
        runner: _native.Runner,
        settings: Settings,
        inbox: Inbox,
        ledger: Ledger,
    ) -> None:
        self.fetcher = Fetcher(consumer, settings, ledger, inbox.buffer)
        self.chores = Chores(consumer, runner, settings, inbox, ledger, self.fetcher)
        self.turn = self.chores.turn
        self.subscription: Subscription | None = None
        self.is_closed = False
        # For the asyncio consumer's `close`: whether its task has finished the records in hand.
        self.is_task_done: bool | None = None
        # The task that waits for this poll has been cancelled.
        self.is_unwanted = False
        self.runner = runner
        self.settings = settings
        self.inbox = inbox
        self.ledger = ledger
        # Once there are workers, only this thread reads.
        self.workers_thread: int | None = None
        self._thread: int | None = None
        self.is_polling = False
        self.is_closing = False
        self._has_seen_the_end = False
        # What a callback asked for, to be done when it has returned.
        self._deferred: list[Callable[[], None]] = []
        self._lease_until = 0.0
        self._seen_at = self._note_at = self._poll_at = self._commit_at = 0.0

    def check_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("Consumer closed")

    def read(self, count: int, timeout: float) -> list[Any]:
        inbox, fetcher, turn = self.inbox, self.fetcher, self.turn
        deadline = math.inf if timeout < 0 else monotonic() + timeout
        self.check_open()
        if self.chores.calling_thread == threading.get_ident():
            raise RuntimeError("a callback must not poll")
        with turn.lock:
            if self.workers_thread not in (None, threading.get_ident()):
                raise RuntimeError(READ_BY_WORKERS)
            inbox.calm_until = 0.0
            self._thread, self.is_polling = threading.get_ident(), True
        try:
            while True:
                with turn.lock:
                    if (messages := self._step(count, deadline)) is not None:
                        if not (fetcher.scouts or self.chores.errors or self.workers_thread):
                            inbox.calm(self._lease_until)
                        return messages
                turn.give_way()
        finally:
            self.is_polling = False
            self._do_deferred()

    def recover(self) -> None:
        """The last poll has delivered nothing: it raised, or nobody waited for it any more."""
        with self.turn:
            inbox = self.inbox
            inbox.buffer[:0], inbox.in_hand = self._in_hand(), None
            if not self.is_closing:
                self.fetcher.recover()

    def unsubscribe(self) -> None:
        if self.chores.calling_thread is not None:
            self._deferred.append(self.unsubscribe)
        elif self.subscription and not self.is_closing:
            self.subscription.end()
            self.subscription = None
            self.note_finished()
            self.chores.has_left = False
            self.runner.subscribe([])
            try:
                self._serve(lambda: self.chores.has_left and not self.ledger.spells)
            finally:
                self.ledger.is_subscribed = bool(self.ledger.spells)
                self._do_deferred()

    def close(self) -> None:
        if self.chores.calling_thread == threading.get_ident():
            self._deferred.append(self.close)
            return
        if self.is_closed:
            return
        is_inside_poll = self.is_polling and self._thread == threading.get_ident()
        self.note_finished()
        self.is_closing = True
        self.inbox.stir()
        try:
            if self.subscription:
                self.subscription.end()
            if self.ledger.is_subscribed:
                # The last commit must not land on a topic that has just been made again.
                self.runner.doubt()
                self.runner.stop()
                self._serve(lambda: False)
            else:
                with self.turn:
                    self.unassign(self.ledger.all())
        finally:
            self.runner.abandon()
            # A signal handler's: librdkafka cannot end while its own poll is on the stack.
            if is_inside_poll:
                self._deferred.append(self._close_client)
            else:
                self._close_client()

    def unassign(self, spells: list[Spell]) -> None:
        """For partitions that the application assigned by hand."""
        self.fetcher.stop(spells)
        offsets = self.ledger.uncommitted(spells) if self.settings.commits else []
        for spell in spells:
            self.ledger.spells.pop(spell.key, None)
        if offsets:
            try:
                named = list(map(as_partition, offsets))
                self.fetcher.stock("commit", offsets=named, asynchronous=True)
            except KafkaException as error:
                log_line(self.settings.group_id, f"stickyrack: {error}", warns=True)

    def finish_all(self) -> None:
        """For a commit that names no offsets, which vouches for the records in hand too."""
        with self.turn:
            if not self.is_closing:
                self.fetcher.finish()

    def note_finished(self) -> None:
        """For a call that gives partitions up, and is no poll."""
        with self.turn:
            self.inbox.stir()
            is_done = self.is_task_done
            if is_done is None:
                is_reader = self._thread == threading.get_ident()
                is_done = is_reader and not is_exception_in_flight() and not is_interrupting()
            if not self.is_closing:
                self.fetcher.finish([] if is_done else self._in_hand())

    def _in_hand(self) -> list[Any]:
        held = self.inbox.in_hand
        return [held] if isinstance(held, Message) else held or []

    def _do_deferred(self) -> None:
        while self._deferred and self.chores.calling_thread is None:
            self._deferred.pop(0)()

    def _close_client(self) -> None:
        with self.turn:
            if self.is_closed:
                return
            self.is_closed = True
            self.fetcher.close()
            self.fetcher.stock("close")
        while self.inbox.calls:
            self.inbox.calls.popleft()()

    def _serve(self, is_done: Callable[[], bool]) -> None:
        """A callback's exception comes out when all has been handed over."""
        failure: BaseException | None = None
        while True:
            has_ended = self.inbox.has_ended
            try:
                with self.turn:
                    self.runner.lease(_CHECK_IN_S)
                    self.chores.do()
            except BaseException as error:
                if not self.chores.is_callbacks(error):
                    raise
                failure = failure or error
                continue
            if has_ended or is_done():
                break
            self.inbox.wait(_SLICE_S)
        if failure:
            raise failure

    def _step(self, count: int, deadline: float) -> list[Any] | None:
        inbox, fetcher, errors = self.inbox, self.fetcher, self.chores.errors
        if not self.is_closing and not self._has_lease():
            self._attend()
        if self.is_closing or self._deferred or self.is_unwanted:
            return []
        if errors:
            return [errors.popleft()]
        if inbox.has_ended and not self._has_seen_the_end:
            # Retiring ends the poll that it finds. Later ones take their time, as on a quiet topic.
            self._has_seen_the_end = True
            return []
        now = monotonic()
        wait_s = min(max(deadline - now, 0), _SLICE_S)
        if now >= self._poll_at:
            self._poll_at = now + _SPARE_POLL_S
            fetcher.pull(1, 0)
        if now >= self._lease_until:
            inbox.wait(wait_s)
            return [] if now >= deadline else None
        if len(fetcher.buffer) < count:
            # librdkafka rounds down to milliseconds, and the last of them would be spent spinning.
            fetcher.fill(count, wait_s and max(wait_s, 0.001))
        is_late = monotonic() >= deadline
        if len(fetcher.buffer) < count and not is_late:
            return None
        if fetcher.buffer and not self.is_closing and not self._has_lease():
            self._attend()
        may_deliver = monotonic() < self._lease_until and not (self.is_closing or self._deferred)
        if may_deliver and (is_late or len(fetcher.buffer) >= count):
            inbox.in_hand, messages = inbox.buffer[:count], inbox.buffer[:count]
            del inbox.buffer[:count]
            return messages
        return [] if is_late else None

    def _has_lease(self) -> bool:
        return not self.inbox.is_stirred and monotonic() < self._lease_until

    def _attend(self) -> None:
        chores, ledger, now = self.chores, self.ledger, monotonic()
        self.inbox.is_stirred, self._lease_until = False, 0.0
        silent_s, self._seen_at = now - self._seen_at, now
        is_due = chores.are_due()
        if is_due and ledger.is_subscribed and silent_s > self.settings.stall_s and ledger.spells:
            limit_ms = round(self.settings.stall_s * 1000)
            reason = f"Application maximum poll interval ({limit_ms}ms) exceeded"
            chores.report(KafkaError._MAX_POLL_EXCEEDED, reason)
        if is_due or now >= self._note_at:
            self._note_at = now + _NOTING_GAP_S * len(ledger.spells)
            self.fetcher.finish()
        if is_due:
            chores.do()
        if self.is_closing:
            return
        if chores.retry_at is not None and now >= chores.retry_at:
            self._retry(now)
        if not ledger.is_subscribed and now >= self._commit_at:
            self._commit_by_hand(now)
        asked_at = monotonic()
        lease_s = self.runner.lease(_CHECK_IN_S)
        needs_none = not (ledger.is_subscribed and ledger.spells)
        self._lease_until = asked_at + (_CHECK_IN_S if needs_none else lease_s)

    def _retry(self, now: float) -> None:
        """As in librdkafka, a refused member tries again. A fenced one keeps saying so."""
        chores = self.chores
        chores.retry_at = None
        if chores.fatal is not None:
            chores.errors.append(chores.fatal)
            chores.retry_at = now + _RETRY_S
        elif self.subscription:
            self.subscription.renew()

    def _commit_by_hand(self, now: float) -> None:
        if math.isfinite(self.settings.commit_gap_s):
            self._commit_at = now + self.settings.commit_gap_s
            if offsets := self.ledger.unsent():
                self.ledger.note_sent(offsets)
                self.fetcher.stock("commit", offsets=list(map(as_partition, offsets)))
