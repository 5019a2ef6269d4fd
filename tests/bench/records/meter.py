"""What both Python readers share: their arguments, and the processor time between two counts."""

import json
import sys
import time


class Meter:
    """A reader counts its records, and calls `is_done` when the count reaches `mark`."""

    def __init__(self) -> None:
        self.bootstrap, self.topic, self._group, side, mode, warm, count = sys.argv[1:]
        self.is_stock = side == "stock"
        self.in_batches = mode == "batch"
        self.mark = int(warm)
        self._last_mark = int(warm) + int(count)
        self._start: tuple[int, float] | None = None

    def settings(self) -> dict[str, str]:
        return {
            "bootstrap_servers": self.bootstrap,
            "group_id": self._group,
            "auto_offset_reset": "earliest",
            "client_rack": "az-a",
        }

    def is_done(self, count: int) -> bool:
        if self._start is None:
            self._start, self.mark = (count, time.process_time()), self._last_mark
            return False
        records, seconds = count - self._start[0], time.process_time() - self._start[1]
        print(json.dumps({"records": records, "cpu_seconds": seconds}))
        return True
