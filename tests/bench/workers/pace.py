"""What the Python programs share: their arguments, their handlers, and the count."""

import asyncio
import itertools
import json
import sys
import threading
import time

SERIAL_CALLS = 25
WARM_S = 1


class Pace:
    """A program calls `time_serial`, and then runs its workers until it is killed."""

    def __init__(self) -> None:
        self.bootstrap, self.topic, self._group, keys, handler_ms, seconds, backlog = sys.argv[1:]
        self.concurrency = int(keys)
        self._handler_s, self._seconds = int(handler_ms) / 1000, float(seconds)
        self._backlog = int(backlog)
        self._counter, self._count = itertools.count(1), 0

    def settings(self) -> dict[str, str]:
        return {
            "bootstrap_servers": self.bootstrap,
            "group_id": self._group,
            "auto_offset_reset": "earliest",
            "client_rack": "az-a",
        }

    def handle(self, _record: object) -> None:
        time.sleep(self._handler_s)
        self._count = next(self._counter)

    async def handle_async(self, _record: object) -> None:
        await asyncio.sleep(self._handler_s)
        self._count = next(self._counter)

    def time_serial(self) -> None:
        began = time.monotonic()
        for _ in range(SERIAL_CALLS):
            self.handle(None)
        self._watch(began)

    async def time_serial_async(self) -> None:
        began = time.monotonic()
        for _ in range(SERIAL_CALLS):
            await self.handle_async(None)
        self._watch(began)

    def _watch(self, serial_began: float) -> None:
        serial = SERIAL_CALLS / (time.monotonic() - serial_began)
        self._counter, self._count = itertools.count(1), 0
        threading.Thread(target=self._report, args=(serial,), daemon=True).start()

    def _wait(self, seconds: float, count: int) -> tuple[int, float]:
        until = time.monotonic() + seconds
        while time.monotonic() < until and self._count < count:
            time.sleep(0.01)
        return self._count, time.monotonic()

    def _report(self, serial: float) -> None:
        self._wait(float("inf"), 1)
        first, began = self._wait(WARM_S, self._backlog // 4)
        last, ended = self._wait(self._seconds, self._backlog)
        rate = (last - first) / (ended - began)
        print(json.dumps({"records_a_second": rate, "serial_a_second": serial}), flush=True)
