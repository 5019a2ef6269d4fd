"""Which records each reader has in hand, and so which are finished. A reader is a task."""

import asyncio
import time
import weakref
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from .partition import Partition

Reader = asyncio.Task[Any]


class _Drain(NamedTuple):
    partitions: Collection[Partition]
    since: float
    on_drained: Callable[[], None]


class Hands:
    def __init__(
        self, loop: asyncio.AbstractEventLoop, rewind: Callable[[Partition, int], None]
    ) -> None:
        self._loop = loop
        self._rewind = rewind
        # For each reader, the first unfinished offset of each partition.
        self.held: dict[Reader, dict[Partition, int]] = {}
        # Those that read batches, and so may be readers with nothing in hand.
        self.batch_readers: weakref.WeakSet[Reader] = weakref.WeakSet()
        self._drains: list[_Drain] = []

    def caller(self) -> Reader | None:
        """None for a call from another thread, or from a callback."""
        is_ours = asyncio._get_running_loop() is self._loop
        return asyncio.current_task(self._loop) if is_ours else None

    def come_back(self) -> Reader | None:
        """The caller asks for more."""
        reader = self.caller()
        if reader is not None:
            self.held.pop(reader, None)
            if self.held or self._drains:
                self.let_go(reader, has_finished=True)
        return reader

    def let_go(self, reader: Reader | None, *, has_finished: bool) -> None:
        """A task that has returned may have passed its records on: they count as the caller's."""
        self._drop_failed()
        for holder in [it for it in self.held if it is reader or it.done()]:
            if has_finished:
                del self.held[holder]
            else:
                self._abandon(holder)
        self._end_drains()

    def abandon_all(self) -> None:
        for holder in list(self.held):
            self._abandon(holder)
        self._end_drains()

    def finished(self, partition: Partition, trusted: Collection[Reader] = ()) -> int | None:
        """Where a successor should start, if the `trusted` readers have finished."""
        firsts = (hand.get(partition) for it, hand in self.held.items() if it not in trusted)
        return min((it for it in (partition.position, *firsts) if it is not None), default=None)

    def vouched_for_by(self, committer: Reader | None) -> list[Reader]:
        """A reader commits its own records. Another task commits everyone's, as in aiokafka."""
        self._drop_failed()
        speaks_for_all = committer not in self.held and committer not in self.batch_readers
        return [it for it in self.held if speaks_for_all or it is committer or it.done()]

    def note_committed(self, partition: Partition, offset: int) -> None:
        """What the application commits is finished, so no later commit of ours takes it back."""
        for hand in self.held.values():
            if partition in hand:
                hand[partition] = max(hand[partition], offset)

    def drain(self, partitions: Collection[Partition], on_drained: Callable[[], None]) -> None:
        self._drains.append(_Drain(set(partitions), time.monotonic(), on_drained))
        for holder in self.held:
            holder.remove_done_callback(self.sweep)
            holder.add_done_callback(self.sweep)
        self.sweep()

    def sweep(self, _: object = None) -> None:
        self._drop_failed()
        self._end_drains()

    def awaited_s(self) -> float:
        """For how long a handover has been waiting for a reader."""
        return time.monotonic() - self._drains[0].since if self._drains else 0.0

    def _drop_failed(self) -> None:
        for holder in [it for it in self.held if it.done() and _has_failed(it)]:
            self._abandon(holder)

    def _abandon(self, holder: Reader) -> None:
        """Its records are delivered again, here or by the next owner."""
        for partition, first in self.held.pop(holder).items():
            if partition.position is not None and first < partition.position:
                self._rewind(partition, first)

    def _end_drains(self) -> None:
        def is_clear(drain: _Drain) -> bool:
            return not any(it in drain.partitions for hand in self.held.values() for it in hand)

        while drain := next(filter(is_clear, self._drains), None):
            self._drains.remove(drain)
            drain.on_drained()


def _has_failed(task: Any) -> bool:
    """Also if it swallowed a cancellation. `exception()` would silence asyncio's own report."""
    was_cancelled = task.cancelled() or (hasattr(task, "cancelling") and task.cancelling())
    return bool(was_cancelled or task._exception)
