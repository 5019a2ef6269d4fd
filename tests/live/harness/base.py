"""Paths, names and waiting: what every other part of the harness uses."""

import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"

# Generous, because it is only ever spent by a test that fails.
DEADLINE_S = 120.0

T = TypeVar("T")
Partition = tuple[str, int]


def now_ms() -> int:
    """The wall clock, which the harness shares with the member programs."""
    return time.time_ns() // 1_000_000


def unique(prefix: str) -> str:
    """A topic or group name that no other test on the cluster uses."""
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def wait_for(
    condition: Callable[[], T | None], what: str | Callable[[], str], timeout_s: float = DEADLINE_S
) -> T:
    """Returns the first true value of `condition`, or fails naming `what` was awaited."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s:g} s for {what() if callable(what) else what}")
        time.sleep(0.1)
    return value
