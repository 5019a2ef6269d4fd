"""Talks to a runner: a process that holds one assignor and one group, in any language.

A runner is started as `COMMAND ASSIGNOR GROUP_FILE`, and answers lines of JSON with lines of JSON.

`{"generation": 5, "owned": {member: {topic: [partitions]}}}` plays one round among the members
named. Those that own nothing are new, with generation -1. There are three answers: `{}` as the
call starts; `{"ms": ..., "load_ms": ...}` as it ends, where `load_ms` is what loading and
constructing the assignor took; and the assignment, in the shape of `owned`.

`{"seconds": 2}` warms up for that long, repeats the last round for as long again, and answers
`{"ms": the median}`. Every call gets freshly decoded subscriptions, as a leader does.
"""

import json
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Assignment = dict[str, dict[str, list[int]]]


class TooSlowError(Exception):
    """The assignor was still in its call at the time limit, and its runner was ended."""


@dataclass(frozen=True)
class Round:
    ms: float
    load_ms: float
    assignment: Assignment


class Runner:
    def __init__(self, command: list[str], assignor: str, group_file: Path) -> None:
        self._assignor = assignor
        self._process = subprocess.Popen(
            [*command, assignor, str(group_file)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def play(self, owned: Assignment, generation: int, limit_seconds: float) -> Round:
        self._send({"generation": generation, "owned": owned})
        self._receive()
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(limit_seconds, expire)
        timer.start()
        try:
            times = self._receive()
            timer.cancel()
            return Round(times["ms"], times["load_ms"], self._receive())
        except EOFError:
            if expired.is_set():
                raise TooSlowError from None
            raise
        finally:
            timer.cancel()

    def median_ms(self, seconds: float) -> float:
        self._send({"seconds": seconds})
        return float(self._receive()["ms"])

    def _send(self, request: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(request, separators=(",", ":")).encode() + b"\n")
        self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line.endswith(b"\n"):
            raise EOFError(f"the runner of {self._assignor} ended without an answer")
        return json.loads(line)
