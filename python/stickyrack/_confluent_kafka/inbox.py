"""What waits for the thread that polls. It takes no lock, for the sake of signal handlers."""

import contextlib
import functools
import queue
from collections import deque
from collections.abc import Callable
from typing import Any


class Inbox:
    def __init__(self) -> None:
        # Until this time of `time.monotonic`, a poll may take from `buffer` without a lock.
        self.calm_until = 0.0
        # Messages that librdkafka has given and the application has not had. It stays one list.
        self.buffer: list[Any] = []
        # What the last poll returned: a message, a list of them, or None.
        self.in_hand: Any = None
        self.is_stirred = True
        self.has_ended = False
        self.calls: deque[Callable[[], object]] = deque()
        self.on_turn: Callable[[], None] = lambda: None
        self._wakings: queue.SimpleQueue[None] = queue.SimpleQueue()

    def stir(self) -> None:
        self.is_stirred = True
        self.calm_until = 0.0
        if self._wakings.empty():
            self._wakings.put(None)

    def calm(self, until: float) -> None:
        """In this order, and with `stir`'s, no stirring is overwritten."""
        self.calm_until = until
        if self.is_stirred:
            self.calm_until = 0.0

    def later(self, callback: Callable[..., object], *arguments: object) -> None:
        self.calls.append(functools.partial(callback, *arguments))
        self.stir()

    def wait(self, timeout_s: float) -> None:
        with contextlib.suppress(queue.Empty):
            self._wakings.get(timeout=timeout_s)
