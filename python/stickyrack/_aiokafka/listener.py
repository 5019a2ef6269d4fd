"""Calls the application's rebalance listener."""

import asyncio
import contextvars
import inspect
import logging
from collections.abc import Callable
from typing import Any

from aiokafka import errors
from aiokafka.structs import TopicPartition

from .._member import Change, Member

log = logging.getLogger("stickyrack")

# The call that this task belongs to. Tasks that a callback makes inherit it.
_call: contextvars.ContextVar[object] = contextvars.ContextVar("stickyrack_call", default=None)


class Listening:
    def __init__(self, member: Member, report: Callable[[BaseException], None]) -> None:
        self._member = member
        self._report = report
        # The call that the member waits for, and its ticket.
        self._open: tuple[object, int] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def is_calling(self) -> bool:
        """Whether the caller is the callback that the member waits for."""
        return self._open is not None and self._open[0] is _call.get()

    def tell(self, ticket: int, listener: Any, change: Change, keys: set[TopicPartition]) -> None:
        """Never of an empty set, which `seek_to_beginning(*keys)` takes to mean all."""
        if listener is None or not keys:
            return self._member.told(ticket, True)
        call = object()
        self._open = (call, ticket)

        def ended(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._report(error)
            if self._open is not None and self._open[0] is call:
                self._open = None
                self._member.told(ticket, not task.cancelled() and not task.exception())

        task = asyncio.create_task(self._run(call, listener, change, keys))
        self._tasks.add(task)
        task.add_done_callback(ended)

    def give_up(self) -> bool:
        """The member waits no longer for the callback, if there is one. It runs on."""
        if self._open is None:
            return False
        (_, ticket), self._open = self._open, None
        self._member.told(ticket, False)
        return True

    async def _run(
        self, call: object, listener: Any, change: Change, keys: set[TopicPartition]
    ) -> None:
        _call.set(call)
        # aiokafka's listener class has no `on_partitions_lost`.
        method = getattr(listener, f"on_partitions_{change}", listener.on_partitions_revoked)
        try:
            if inspect.isawaitable(result := method(keys)):
                await result
        except Exception as error:
            group = self._member.group_id
            log.error("group %r: the listener of %s partitions raised %r", group, change, error)
            # A listener that was written for aiokafka cannot know that its commit is too late.
            if change == "assigned" or not isinstance(error, errors.CommitFailedError):
                raise
