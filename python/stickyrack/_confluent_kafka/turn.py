"""A lock that a thread which polls without a break does not keep from the others."""

import threading
import time

from .inbox import Inbox

_YIELD_S = 0.001


class Turn:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self.lock = threading.RLock()
        self._waiting: set[int] = set()

    def give_way(self) -> None:
        if self._waiting:
            time.sleep(_YIELD_S)

    def __enter__(self) -> None:
        self._waiting.add(threading.get_ident())
        try:
            self.lock.acquire()
        finally:
            self._waiting.discard(threading.get_ident())
        # From here on the buffer is this thread's.
        self._inbox.calm_until = 0.0

    def __exit__(self, *_: object) -> None:
        self.lock.release()
