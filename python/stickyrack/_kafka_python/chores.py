"""What a handover needs of the application's thread: empty hands, and the listener's calls."""

import inspect
import time

from kafka import KafkaConsumer, errors

from .driver import Chore, Driver

# The listener's call follows a drain by one commit. If a batch of the kept partitions came between
# them, the handover would wait for all of it.
_LINGER_S = 0.1


class Chores:
    def __init__(self, consumer: KafkaConsumer, driver: Driver) -> None:
        self._driver = driver
        self._subscription = consumer._subscription
        self.is_in_listener = False
        # Whether a drain reports the finished records, which the member then commits.
        self.reports = True
        self.calls_listener = True

    def do(self) -> None:
        """Call it with no record in hand. A listener's exception leaves the rest for later.

        A chore stays in the queue until it is answered. So one that is interrupted, by an exception
        or by a `close` from within, is answered the next time round and not begun again.
        """
        driver = self._driver
        while driver.chores:
            chore = driver.chores[0]
            try:
                if not chore.is_begun:
                    chore.is_begun = True
                    self._begin(chore)
            finally:
                if driver.chores and driver.chores[0] is chore:
                    self._end(chore)
            if chore.kind == "drain" and not all(spell.is_reading for spell in chore.spells):
                until = time.monotonic() + _LINGER_S
                while not driver.chores and (left_s := until - time.monotonic()) > 0:
                    driver.wait(left_s)

    def _begin(self, chore: Chore) -> None:
        subscription = self._subscription
        if chore.kind == "assigned" and subscription.partitions_auto_assigned():
            with subscription._lock:
                subscription.assignment.update((it.partition, it) for it in chore.spells)
        partitions = self._shown(chore)
        if chore.kind not in ("drain", "forget") and partitions:
            self._call_listener(f"on_partitions_{chore.kind}", partitions)
        chore.has_succeeded = bool(partitions)

    def _end(self, chore: Chore) -> None:
        if chore.kind not in ("drain", "assigned"):
            # Not before: a bare `commit()` in the listener covers them.
            with self._subscription._lock:
                for partition in self._shown(chore):
                    del self._subscription.assignment[partition]
        self._driver.call(self._driver.answer, chore, self.reports)
        if self._driver.chores and self._driver.chores[0] is chore:
            self._driver.chores.popleft()

    def _shown(self, chore: Chore) -> set[object]:
        assignment = self._subscription.assignment
        return {it.partition for it in chore.spells if assignment.get(it.partition) is it}

    def _call_listener(self, name: str, partitions: set[object]) -> None:
        listener = self._subscription.rebalance_listener
        if listener is None or not self.calls_listener:
            return
        callback = getattr(listener, name)
        was_in_listener, self.is_in_listener = self.is_in_listener, True
        try:
            if inspect.iscoroutinefunction(callback):
                self._driver.call(callback, set(partitions))
            else:
                callback(set(partitions))
        except Exception as error:
            raise ListenerError(f"the rebalance listener failed: {error!r}") from error
        finally:
            self.is_in_listener = was_in_listener


class ListenerError(errors.KafkaError):
    """Its cause is the listener's own exception."""
