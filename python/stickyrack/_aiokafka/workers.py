"""Ordered workers as tasks. The caller's own task reads."""

import asyncio
import contextlib
import contextvars
import dataclasses
import inspect
import math
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka.errors import ConsumerStoppedError

from .._errors import InvalidInputError
from .._member import Member
from .._options import WorkerOptions
from .._workers.desk import Desk, Job, batch_size, check_callables, is_async, not_subscribed
from .driver import Driver
from .partition import Partition


class Intake:
    """See `desk.Intake`."""

    def __init__(self, consumer: Any) -> None:
        if not isinstance(driver := getattr(consumer, "_stickyrack_driver", None), Driver):
            raise InvalidInputError("workers need an AIOKafkaConsumer with stickyrack attached")
        self.driver: Driver = driver
        self.books: Member = driver.member
        self.group_id = driver.member.group_id
        self.lock: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        self.decode: Callable[[Any], Any] | None = None
        self._consumer = consumer
        self._delivery = driver.delivery

    def begin(self, options: WorkerOptions, on_turn: Callable[[], None]) -> None:
        consumer, delivery, state = self._consumer, self._delivery, self._consumer._subscription
        if consumer._fetcher is None or consumer._loop is not asyncio.get_running_loop():
            raise InvalidInputError("workers need a consumer that has started, on their event loop")
        if not state.partitions_auto_assigned():
            raise not_subscribed()
        caller = delivery.hands.caller()
        is_held = any(it is not caller and not it.done() for it in delivery.hands.held)
        if not self.books.has_workers and (is_held or delivery.is_awaited()):
            raise InvalidInputError("workers need a consumer that no other task reads")
        self.books.work(options, on_turn)
        delivery.has_workers = True
        delivery.hands.come_back()
        if consumer._key_deserializer or consumer._value_deserializer:
            self.decode = _decoder(consumer._key_deserializer, consumer._value_deserializer)
            consumer._key_deserializer = consumer._value_deserializer = None
            # What has been fetched is bound to the deserializers.
            for partition in delivery.assigned.values():
                if partition.records is not None:
                    delivery.move(partition, partition.position)

    async def read(self, desk: Desk, most: int) -> None:
        delivery, reader = self._delivery, asyncio.current_task()
        assert reader is not None
        delivery.reader, is_added = reader, False
        batches = await delivery.fetched_records((), math.inf, most)
        try:
            if batches and not self._consumer._subscription.partitions_auto_assigned():
                raise not_subscribed()
            for key, records in batches.items():
                rows = [
                    (it.offset, hash(it.key), len(it.key or b"") + len(it.value or b""))
                    for it in records
                ]
                desk.add(key, delivery.assigned[key], records, rows)
            is_added = True
        finally:
            delivery.hands.let_go(reader, has_finished=is_added)

    def set_full(self, spell: Partition, is_full: bool) -> None:
        spell.is_full = is_full
        # The others have gone on without it, perhaps into a long poll.
        spell.is_urgent |= not is_full and not spell.is_fetching
        self._delivery.update(spell)


class Workers:
    def __init__(
        self,
        consumer: Any,
        handler: Callable[[Any], Awaitable[object]],
        on_failure: Callable[[Any, Exception], object] | None,
    ) -> None:
        check_callables(handler, on_failure)
        if not is_async(handler):
            raise InvalidInputError(
                "the handler must be an async function; functools.partial can give it arguments"
            )
        self._intake = Intake(consumer)
        self._driver = self._intake.driver
        self._desk = Desk(self._intake)
        self._handler = handler
        self._on_failure = on_failure
        self._jobs: dict[asyncio.Task[None], Job] = {}
        # Tasks start from the caller's variables, and not from a listener's or another task's.
        self._context = contextvars.copy_context()
        self._is_turn_due = False
        self._ticks = 0

    async def run(self, options: WorkerOptions) -> None:
        self._intake.begin(options, self._turn_soon)
        try:
            await self._read(batch_size(options))
        except asyncio.CancelledError:
            self._driver.member.retire()
            await self._read(batch_size(options))
            if self._desk.failure is None:
                raise
        finally:
            self._driver.stop()
            self._desk.close()
            for task in self._jobs:
                task.cancel()
        if self._desk.failure is not None:
            raise self._desk.failure

    async def _read(self, most: int) -> None:
        """Until the member has ended."""
        driver = self._driver
        try:
            with contextlib.suppress(ConsumerStoppedError):
                while True:
                    await self._intake.read(self._desk, most)
                    # At once, since the turn says which partitions are full.
                    self._start(self._desk.turn())
            await driver.has_ended.wait()
            driver.delivery.check_errors()
        except Exception as error:
            self._desk.fail(error)
            driver.stop()
            await driver.has_ended.wait()

    def _turn_soon(self) -> None:
        def tick() -> None:
            self._is_turn_due, self._ticks = False, self._ticks + 1
            self._start(self._desk.turn())

        if not self._is_turn_due:
            self._is_turn_due = True
            self._driver.post(tick)

    def _start(self, jobs: list[Job]) -> None:
        for job in jobs:
            task = self._context.run(asyncio.create_task, self._work(job))
            self._jobs[task] = job
            task.add_done_callback(self._ended)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        """Here, since a task that is cancelled before its first step runs none of its code."""
        job = self._jobs.pop(task)
        if task.cancelled():
            self._desk.abandon(job, asyncio.CancelledError("a handler was cancelled"))
        elif error := task.exception():
            self._desk.abandon(job, error)

    async def _work(self, job: Job) -> None:
        """It goes straight on with another record, unless its handler never let the loop run."""
        task = asyncio.current_task()
        assert task is not None
        while True:
            ticks = self._ticks
            self._turn_soon()
            await self._handle(job)
            if ticks == self._ticks or not (started := self._desk.turn()):
                return
            job = self._jobs[task] = started[0]
            self._start(started[1:])

    async def _handle(self, job: Job) -> None:
        try:
            await self._handler(self._desk.record_of(job))
        except Exception as error:
            if self._desk.retries(job, error):
                return
            if self._on_failure is None:
                raise
            if inspect.isawaitable(result := self._on_failure(job.record, error)):
                await result
        self._desk.finished.append(job.id)


def _decoder(key_deserializer: Any, value_deserializer: Any) -> Callable[[Any], Any]:
    def decode(record: Any) -> Any:
        key = key_deserializer(record.key) if key_deserializer else record.key
        value = value_deserializer(record.value) if value_deserializer else record.value
        return dataclasses.replace(record, key=key, value=value)

    return decode
