"""The consumer's `poll`, iterator, `unsubscribe` and `close`, on the application's thread."""

import threading
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.structs import OffsetAndMetadata, TopicPartition
from kafka.util import Timer

from .._caller import is_exception_in_flight, is_interrupting
from .._errors import InvalidInputError
from .._workers.desk import READ_BY_WORKERS
from .chores import Chores, ListenerError
from .driver import Driver
from .spell import Spell
from .topics import Topics

Records = dict[TopicPartition, list[Any]]

# A poll that waits is woken by whatever it waits for. These are for what has no event, such as the
# end of a reconnection's back-off, and for a waking that went to a thread that polls.
_LONGEST_WAIT_S = 0.5
_CLOSING_WAIT_S = 0.02


class Reader:
    def __init__(self, consumer: KafkaConsumer, driver: Driver) -> None:
        self._consumer = consumer
        self._driver = driver
        self._subscription = consumer._subscription
        self._fetcher = consumer._fetcher
        self._chores = Chores(consumer, driver)
        self._topics = Topics(consumer, driver)
        self._stock_poll_once = consumer._poll_once
        self._stock_iterate = consumer._message_generator_v2
        self._stock_unsubscribe = consumer.unsubscribe
        self._stock_close = consumer.close
        # Keeps a `close` on another thread out of a poll's steps.
        self._turn = threading.RLock()
        self._thread: int | None = None
        self._workers_thread: int | None = None
        self._has_ended_a_poll = False
        # What an async listener asked for. It runs on the IO thread, which cannot wait.
        self._deferred: list[Callable[[], None]] = []
        self.has_records_in_hand = False
        # Records have been delivered since `group_metadata` was last called with none in hand.
        self.has_delivered = False

    @property
    def is_in_listener(self) -> bool:
        return self._chores.is_in_listener

    def poll_once(self, timer: Timer, max_records: int, update_offsets: bool = True) -> Records:
        consumer, driver = self._consumer, self._driver
        if self.is_in_listener and self._is_reading_thread():
            raise errors.IllegalStateError("a rebalance listener must not poll")
        if self._workers_thread not in (None, threading.get_ident()):
            raise errors.IllegalStateError(READ_BY_WORKERS)
        if self._workers_thread is None and not self._subscription.partitions_auto_assigned():
            self._chores.do()
            stock_records: Records = self._stock_poll_once(timer, max_records, update_offsets)
            return stock_records
        self._thread, driver.seen_at = threading.get_ident(), None
        try:
            records = self._step(max_records, update_offsets, fetches_ahead=True)
            if not records and not self._is_over(timer):
                is_fetching = self._fetcher.in_flight_fetches()
                limit_s = _LONGEST_WAIT_S if is_fetching else self._retry_s()
                driver.wait(min(timer.timeout_ms / 1000 + 0.001, limit_s))
                # The iterator has yet to move the positions, so it would fetch these again.
                records = self._step(max_records, update_offsets, fetches_ahead=update_offsets)
            return records
        except Exception as error:
            # Another thread, or a signal handler, has closed the client under this poll.
            if consumer._closed and not isinstance(error, ListenerError):
                return {}
            raise
        finally:
            driver.seen_at = monotonic()

    def begin_work(self, work: Callable[[], int]) -> int:
        """`work` runs on the IO thread, once the member lives. Only this thread reads after it."""
        driver = self._driver

        def begin() -> int:
            if not (driver.is_alive or driver.failure or driver.member.ended.done()):
                self._begin()
            return work()

        with self._turn:
            if self._thread and driver.seen_at is None and self._workers_thread is None:
                raise InvalidInputError("workers need a consumer that no other thread reads")
            concurrency: int = driver.call(begin)
            self._workers_thread = threading.get_ident()
        return concurrency

    def iterate(self) -> Iterator[Any]:
        """The records of one poll. Each is in hand until the application asks for the next."""
        consumer, driver = self._consumer, self._driver
        if self._workers_thread is None and not self._subscription.partitions_auto_assigned():
            yield from self._stock_iterate()
            return
        timeout_ms = 1000 * max(0, consumer._consumer_timeout - monotonic())
        batches = {} if self._has_retired() else consumer.poll(timeout_ms, update_offsets=False)
        chores = driver.chores
        spells = [(it, it._position, batches.get(it.partition, ())) for it in self._spells()]
        for spell, position, records in spells:
            for record in records:
                if chores:
                    with self._turn:
                        self._attend()
                now = driver.seen_at = monotonic()
                # What is left out is fetched again. A seek or a poll replaces the position.
                if now >= driver.deliver_until or consumer._closed:
                    break
                if spell._position is not position or not spell.is_fetchable():
                    break
                position = OffsetAndMetadata(record.offset + 1, "", record.leader_epoch)
                spell._position = position
                self.has_records_in_hand = self.has_delivered = True
                yield record
                spell.finished = spell._position
        if consumer._closed or self._has_retired():
            consumer._consumer_timeout = 0

    def unsubscribe(self) -> None:
        if self._defers(self.unsubscribe):
            return
        try:
            if self._subscription.partitions_auto_assigned() and not self._consumer._closed:
                self._hand_over_all()
        finally:
            self._stock_unsubscribe()

    def close(self, *arguments: Any, **keywords: Any) -> None:
        if not self._defers(lambda: self._stock_close(*arguments, **keywords)):
            self._stock_close(*arguments, **keywords)

    def stop(self, autocommit: bool, timeout_ms: float) -> None:
        """The member's part of `close`."""
        driver = self._driver
        # `with` turns `autocommit` off for an exception, for the sake of the records in hand.
        self._chores.reports = autocommit or is_exception_in_flight()
        try:
            self._give_up(driver.member.stop, lambda: not driver.is_alive, timeout_ms, autocommit)
        finally:
            driver.call(driver.abandon)
            driver.wake()

    def _defers(self, call: Callable[[], None]) -> bool:
        if threading.current_thread() is not self._consumer._net._io_thread:
            return False
        self._deferred.append(call)
        self._driver.wake()
        return True

    def _hand_over_all(self) -> None:
        driver = self._driver

        def leave() -> None:
            self._topics.forget()
            driver.unsubscribe()
            self._fetcher.forget_topics()

        timeout_ms = self._consumer.config["request_timeout_ms"]
        # As in the client, the listener does not hear of this.
        self._chores.calls_listener = False
        try:
            self._give_up(leave, lambda: not driver.is_leaving, timeout_ms, finishes=True)
        finally:
            self._chores.calls_listener = True

    def _give_up(
        self,
        begin: Callable[[], None],
        is_done: Callable[[], bool],
        timeout_ms: float,
        finishes: bool,
    ) -> None:
        """A listener's exception comes out when all has been handed over."""
        driver, deadline = self._driver, monotonic() + timeout_ms / 1000
        failure: ListenerError | None = None
        if not self._turn.acquire(timeout=min(timeout_ms / 1000, threading.TIMEOUT_MAX)):
            return
        try:
            if finishes and self._is_reader_done():
                self._come_back()
            self._take_back()
            driver.seen_at = None
            driver.call(begin)
            while (driver.chores or not is_done()) and monotonic() < deadline:
                try:
                    self._chores.do()
                except ListenerError as error:
                    failure = failure or error
                if not is_done():
                    driver.wait(_CLOSING_WAIT_S)
        finally:
            self._turn.release()
        if failure:
            raise failure

    def _is_reading_thread(self) -> bool:
        return self._thread == threading.get_ident()

    def _is_reader_done(self) -> bool:
        """Whether this call shows that the application is done with its records."""
        return self._is_reading_thread() and not is_exception_in_flight() and not is_interrupting()

    def _spells(self) -> list[Spell]:
        return [it for it in list(self._subscription.assignment.values()) if type(it) is Spell]

    def _come_back(self) -> None:
        self.has_records_in_hand = False
        for spell in self._spells():
            spell.finished = spell._position

    def _retry_s(self) -> float:
        return min(max(float(self._consumer.config["retry_backoff_ms"]), 1) / 1000, _LONGEST_WAIT_S)

    def _has_retired(self) -> bool:
        return self._driver.member.ended.done() and not self._driver.chores

    def _is_over(self, timer: Timer) -> bool:
        """Retiring ends the poll that it finds. Later ones take their time, as on a quiet topic."""
        if self._has_retired() and not self._has_ended_a_poll:
            self._has_ended_a_poll = True
            timer._expire_at = 0
        return bool(timer.expired or self._consumer._closed)

    def _attend(self) -> None:
        """Does all that waits for the application to have no record in hand."""
        consumer, driver = self._consumer, self._driver
        if consumer._closed:
            return
        self._come_back()
        self._chores.do()
        while self._deferred:
            self._deferred.pop(0)()
        if consumer._closed or not self._subscription.partitions_auto_assigned():
            return
        consumer._coordinator._invoke_completed_offset_commit_callbacks()
        if not driver.is_alive and (failure := driver.failure):
            # The next poll tries again, as in the client. But it would fence the successor.
            if not isinstance(failure, errors.FencedInstanceIdError):
                driver.failure = None
            raise failure.with_traceback(None)
        if not driver.is_alive and not driver.member.ended.done():
            driver.call(self._begin)
        elif self._topics.is_behind():
            driver.call(self._topics.follow)

    def _begin(self) -> None:
        self._driver.begin()
        self._topics.forget()
        self._topics.follow()

    def _step(self, max_records: int, update_offsets: bool, fetches_ahead: bool) -> Records:
        with self._turn:
            self._attend()
            if self._consumer._closed or not self._subscription.partitions_auto_assigned():
                return {}
            # Again, as a listener may have sought.
            self._come_back()
            try:
                records = self._take(max_records, update_offsets, fetches_ahead)
            except BaseException:
                self._fetcher.discard_unpacking()
                self._take_back()
                raise
            # Deserializers take their time, and a signal handler may have closed the consumer.
            if records and (monotonic() >= self._driver.deliver_until or self._consumer._closed):
                self._take_back()
                return {}
            if records:
                self.has_records_in_hand = self.has_delivered = True
            return records

    def _take(self, max_records: int, update_offsets: bool, fetches_ahead: bool) -> Records:
        fetcher = self._fetcher
        self._subscription.reset_missing_positions()
        fetcher.reset_offsets_if_needed()
        fetcher.maybe_validate_positions()
        fetcher.validate_offsets_if_needed()
        records: Records = {}
        has_more = False
        if monotonic() < self._driver.deliver_until:
            records, has_more = fetcher.fetched_records(max_records, update_offsets)
        if not has_more and (fetches_ahead or not records):
            fetcher.send_fetches()
        return records

    def _take_back(self) -> None:
        for spell in self._spells():
            spell.rewind()
