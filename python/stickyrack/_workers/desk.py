"""The records that the core's books know by number."""

import inspect
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from .._errors import InvalidInputError
from .._member import Row, Turn, log
from .._options import WorkerOptions

Key = tuple[str, int]

READ_BY_WORKERS = "this consumer's records go to its workers, so nothing else may read it"
# Records from before the seek may be anywhere between the client and the books.
SOUGHT_UNDER_WORKERS = "with workers, a partition can be sought only in the listener that gets it"
_LARGEST_BATCH = 250


class Books(Protocol):
    """The calls of core/src/member/work.rs."""

    def add_records(self, topic: str, partition: int, rows: Iterable[Row]) -> list[int | None]: ...
    def turn(self, finished: list[int]) -> Turn: ...
    def fail_record(self, id: int) -> bool: ...
    def abandon_record(self, id: int) -> None: ...


class Intake(Protocol):
    """One client's side of the workers."""

    group_id: str
    # Held around every call of the books, and until its result has been applied.
    lock: AbstractContextManager[Any]
    # Runs the consumer's deserializers, if it has any. The books see the raw record, so equal keys
    # are equal whatever becomes of them, and a record that cannot be read fails like any other.
    decode: Callable[[Any], Any] | None

    @property
    def books(self) -> Books: ...

    def set_full(self, spell: Any, is_full: bool) -> None:
        """No more of this spell's records are wanted for now, or they are again."""


@dataclass(slots=True)
class Job:
    id: int
    key: Key
    offset: int
    record: Any
    is_decoded: bool = False


class Desk:
    """Any thread may call it."""

    def __init__(self, intake: Intake) -> None:
        # Those whose handlers have returned. The next turn reports them.
        self.finished: deque[int] = deque()
        self.running: set[int] = set()
        # What ends the workers, for `run_workers` to raise.
        self.failure: BaseException | None = None
        self._intake = intake
        self._books = intake.books
        self._lock = intake.lock
        self._jobs: dict[int, Job] = {}
        # A pause is meant for the spell that the records came from, and never for a later one.
        self._spells: dict[Key, object] = {}
        self._is_closed = False

    def add(self, key: Key, spell: object, records: Sequence[Any], rows: Sequence[Row]) -> None:
        """Take a turn afterwards."""
        with self._lock:
            self._spells[key] = spell
            ids = self._books.add_records(*key, rows)
            for id, record, row in zip(ids, records, rows, strict=True):
                if id is not None:
                    self._jobs[id] = Job(id, key, row[0], record)

    def turn(self) -> list[Job]:
        """Returns what to start. Each must end as finished, retried or abandoned."""
        with self._lock:
            if self._is_closed:
                return []
            jobs, finished = (
                self._jobs,
                [self.finished.popleft() for _ in range(len(self.finished))],
            )
            start, discard, pauses = self._books.turn(finished)
            self.running.difference_update(finished)
            self.running.update(start)
            for id in finished + discard:
                del jobs[id]
            for topic, number, is_full in pauses:
                self._intake.set_full(self._spells[topic, number], is_full)
            return [jobs[id] for id in start]

    def record_of(self, job: Job) -> Any:
        if self._intake.decode and not job.is_decoded:
            job.record, job.is_decoded = self._intake.decode(job.record), True
        return job.record

    def retries(self, job: Job, error: Exception) -> bool:
        """The handler has raised. False if the record's retries are spent."""
        with self._lock:
            if self._is_closed:
                return True
            if is_seen_to := self._books.fail_record(job.id):
                self.running.remove(job.id)
        log.warning(
            "group %r: offset %d of %r partition %d failed%s: %r",
            *(self._intake.group_id, job.offset, *job.key),
            *(", and will be tried again" if is_seen_to else " for the last time", error),
        )
        return is_seen_to

    def abandon(self, job: Job, error: BaseException) -> None:
        """The record stays unfinished, and the member stops."""
        with self._lock:
            if not self._is_closed:
                self.fail(error)
                self.running.discard(job.id)
                self._books.abandon_record(job.id)

    def fail(self, error: BaseException) -> None:
        if self.failure is None:
            self.failure = error

    def close(self) -> None:
        """Whatever is still running stays unfinished, so that the member need not wait for it."""
        with self._lock:
            try:
                self.turn()
                while self.running:
                    self._books.abandon_record(self.running.pop())
            finally:
                self._is_closed = True
                self._jobs.clear()


def batch_size(options: WorkerOptions) -> int:
    """A partition is found to be full only after a batch, so that is small beside the bound."""
    bound = options.get("max_records")
    return _LARGEST_BATCH if bound is None else max(1, min(int(bound) // 4, _LARGEST_BATCH))


def is_async(function: object) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def check_callables(handler: object, on_failure: object) -> None:
    for name, function in (("handler", handler), ("on_failure", on_failure)):
        if not callable(function) and (function is not None or name == "handler"):
            raise InvalidInputError(f"{name} must be a function, not {function!r}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidInputError(f"{name} must not be a generator: a call would not run it")


def not_subscribed() -> InvalidInputError:
    return InvalidInputError(
        "workers need a consumer that has subscribed, and has no partitions assigned by hand"
    )
