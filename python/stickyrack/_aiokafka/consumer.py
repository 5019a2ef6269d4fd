"""The class that an attached consumer gets: the calls for which it matters who makes them."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import IllegalStateError

from .._workers.desk import READ_BY_WORKERS
from .coordinator import Coordinator
from .driver import Driver
from .hands import Reader
from .line import IDLE_MS
from .source import ISOLATION_LEVELS

Function = TypeVar("Function", bound=Callable[..., Any])
Pending = Coroutine[Any, Any, Any]


def _seen_as_async(function: Function) -> Function:
    """For a plain function that notes its caller, and then returns a coroutine.

    `asyncio.wait_for` and `shield` run a coroutine in a task of their own. In there it could tell
    neither which task reads, nor whether that has an exception in flight.
    """
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(function)
    vars(function)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return function


def _running_task() -> Reader:
    task = asyncio.current_task()
    assert task is not None
    return task


class AttachedConsumer(AIOKafkaConsumer):
    _stickyrack_driver: Driver
    _stickyrack_coordinator: Coordinator
    _stickyrack_stop: "asyncio.Task[None] | None" = None
    _fetcher: Any

    async def start(self) -> None:
        assert self._loop is asyncio.get_running_loop(), "the consumer belongs to another loop"
        assert self._fetcher is None, "Did you call `start` twice?"
        if self._isolation_level not in ISOLATION_LEVELS:
            raise ValueError(f"Incorrect isolation level {self._isolation_level}")
        client = self._client
        # No fetch keeps the client's own connections busy any more.
        client._connections_max_idle_ms = min(client._connections_max_idle_ms or IDLE_MS, IDLE_MS)
        await client.bootstrap()
        await self._wait_topics()
        if self._stickyrack_stop is not None:
            await client.close()
            return
        self._fetcher = self._stickyrack_driver.delivery
        self._coordinator = self._stickyrack_coordinator
        await self._coordinator.open()

    async def __aenter__(self) -> Any:
        """Nobody else would stop a member whose start is cancelled."""
        try:
            return await super().__aenter__()
        except BaseException:
            await self.stop()
            raise

    async def __aexit__(self, exc_type: Any, exc: Any, tb: Any) -> Any:
        # An exit stack passes on exceptions that `sys.exc_info` does not show.
        if exc_type is not None:
            self._stickyrack_driver.delivery.hands.let_go(_running_task(), has_finished=False)
        return await super().__aexit__(exc_type, exc, tb)

    @_seen_as_async
    def getone(self, *partitions: Any) -> Pending:
        reader = self._stickyrack_driver.delivery.hands.come_back()
        return self._stickyrack_read(reader, AIOKafkaConsumer.getone, partitions, {})

    @_seen_as_async
    def getmany(self, *partitions: Any, timeout_ms: float = 0, max_records: Any = None) -> Pending:
        reader = self._stickyrack_driver.delivery.hands.come_back()
        limits = {"timeout_ms": timeout_ms, "max_records": max_records}
        return self._stickyrack_read(reader, AIOKafkaConsumer.getmany, partitions, limits)

    @_seen_as_async
    def commit(self, offsets: Any = None) -> Pending:
        return self._stickyrack_commit(self._stickyrack_driver.delivery.hands.caller(), offsets)

    @_seen_as_async
    def stop(self) -> Pending:
        caller = self._stickyrack_driver.delivery.hands.caller()
        return self._stickyrack_close(caller, is_failing=sys.exc_info()[1] is not None)

    async def _stickyrack_read(
        self, reader: Reader | None, read: Any, partitions: tuple[Any, ...], limits: dict[str, Any]
    ) -> Any:
        delivery = self._stickyrack_driver.delivery
        if delivery.has_workers:
            raise IllegalStateError(READ_BY_WORKERS)
        delivery.reader = reader or delivery.hands.come_back() or _running_task()
        return await read(self, *partitions, **limits)

    async def _stickyrack_commit(self, caller: Reader | None, offsets: Any) -> None:
        driver = self._stickyrack_driver
        trusted = driver.delivery.hands.vouched_for_by(caller)
        self._subscription.lasting.trusted = [] if driver.listening.is_calling() else trusted
        await super().commit(offsets)

    async def _stickyrack_close(self, caller: Reader | None, *, is_failing: bool) -> None:
        """The stop goes on if its caller is cancelled."""
        driver = self._stickyrack_driver
        # The stop raises only what goes wrong in it.
        driver.delivery.error = driver.delivery.after_error = None
        driver.stop()
        if driver.listening.is_calling():
            driver.listening.give_up()
        driver.delivery.hands.let_go(caller, has_finished=not is_failing)
        if self._stickyrack_stop is None:
            self._stickyrack_stop = asyncio.create_task(super().stop())
        await asyncio.shield(self._stickyrack_stop)
        if not is_failing and driver.delivery.after_error is None:
            driver.delivery.check_errors()
