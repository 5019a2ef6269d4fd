"""Workers on threads.

The consumer is read on a thread too. A signal handler's exception lands in the caller, which only
waits, and so it can never come between a poll and the books.
"""

import inspect
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .._errors import InvalidInputError
from .._member import Row
from .._options import WorkerOptions
from .desk import Desk, Intake, Job, Key, batch_size, check_callables, is_async

Handler = Callable[[Any], object]
OnFailure = Callable[[Any, Exception], object]

# So soon a read returns, and `stop` is noticed.
READ_S = 0.1


class PolledIntake(Intake, Protocol):
    """But for `set_full` and `decode`, only the thread that reads calls it."""

    def begin(self, options: WorkerOptions, on_turn: Callable[[], None]) -> int:
        """Returns the concurrency. A refusal leaves the consumer as it was."""

    def read(self, crew: "Crew") -> None:
        """Does the member's chores, and gives the crew whatever records there are."""

    def retire(self) -> None: ...

    def stop(self) -> None:
        """For good. From its return on, the books take no more records."""

    def has_ended(self) -> bool: ...


class Crew:
    def __init__(
        self, intake: PolledIntake, handler: Handler, on_failure: OnFailure | None
    ) -> None:
        self.batch_size = 0
        self._concurrency = 0
        self._intake = intake
        self._desk = Desk(intake)
        self._handler = handler
        self._on_failure = on_failure
        self._started: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._is_to_retire = self._is_to_give_up = False
        self._is_done = threading.Event()

    def run(self, stop: threading.Event | None, options: WorkerOptions) -> None:
        check_callables(self._handler, self._on_failure)
        if is_async(self._handler) or is_async(self._on_failure):
            raise _async_refusal()
        if stop is not None and not callable(getattr(stop, "is_set", None)):
            raise InvalidInputError(f"stop must be a threading.Event, not {stop!r}")
        _start_thread("stickyrack-reader", self._lead, stop or threading.Event(), options)
        try:
            self._is_done.wait()
        except BaseException:
            self._is_to_retire = True
            try:
                self._is_done.wait()
            finally:
                self._is_to_give_up = True
                self._is_done.wait()
            if self._desk.failure is None:
                raise
        if self._desk.failure is not None:
            raise self._desk.failure

    def add(self, key: Key, spell: object, records: Sequence[Any], rows: Sequence[Row]) -> None:
        self._desk.add(key, spell, records, rows)
        self._turn()

    def is_busy(self) -> bool:
        return len(self._desk.running) >= self._concurrency

    def _turn(self) -> None:
        for job in self._desk.turn():
            self._started.put(job)

    def _lead(self, stop: threading.Event, options: WorkerOptions) -> None:
        try:
            self._concurrency = self._intake.begin(options, self._turn)
            try:
                self.batch_size = batch_size(options)
                for number in range(self._concurrency):
                    _start_thread(f"stickyrack-worker-{number}", self._work)
                self._read(stop)
            finally:
                for _ in range(self._concurrency):
                    self._started.put(None)
                self._intake.stop()
                self._desk.close()
        except BaseException as error:
            self._desk.fail(error)
        finally:
            self._is_done.set()

    def _read(self, stop: threading.Event) -> None:
        """It goes on after a failure, since the handover needs this thread."""
        intake, is_retiring = self._intake, False
        while not (self._is_to_give_up or intake.has_ended()):
            try:
                if not is_retiring and (self._is_to_retire or stop.is_set()):
                    is_retiring = True
                    intake.retire()
                intake.read(self)
            except BaseException as error:
                self._desk.fail(error)
                intake.stop()

    def _work(self) -> None:
        while job := self._started.get():
            # Going on with the next record itself saves a switch of threads.
            while job:
                try:
                    self._handle(job)
                except BaseException as error:
                    self._desk.abandon(job, error)
                started = self._desk.turn()
                for other in started[1:]:
                    self._started.put(other)
                job = started[0] if started else None

    def _handle(self, job: Job) -> None:
        try:
            result = self._handler(self._desk.record_of(job))
        except Exception as error:
            if self._desk.retries(job, error):
                return
            if self._on_failure is None:
                raise
            result = self._on_failure(job.record, error)
        # As from a lambda around an async function. The work has not been done.
        if inspect.iscoroutine(result):
            result.close()
            raise _async_refusal()
        self._desk.finished.append(job.id)


def _start_thread(name: str, target: Callable[..., None], *arguments: object) -> None:
    """A handler that is stuck must not keep the process from ending."""
    threading.Thread(target=target, args=arguments, name=name, daemon=True).start()


def _async_refusal() -> InvalidInputError:
    return InvalidInputError("these workers are threads, so handler and on_failure cannot be async")
