"""The keyword arguments. The core checks the values; `None` means the default."""

import os
import socket
from collections.abc import Mapping
from typing import Literal, TypedDict

from ._errors import InvalidOptionError


class AssignOptions(TypedDict, total=False):
    strategy: str | None
    locality: str | None
    spread: str | None
    balance: str | None
    costs: Mapping[str, float] | str | None
    load_window_ms: int | None


class MemberOptions(AssignOptions, total=False):
    weight: int | None
    host: str | None
    group_file: str | os.PathLike[str] | None


class WorkerOptions(TypedDict, total=False):
    concurrency: int | None
    order: Literal["key", "partition", "none"] | None
    retries: int | None
    max_records: int | None
    max_bytes: int | None


def for_core(options: Mapping[str, object]) -> Mapping[str, object]:
    """The core reads `costs` as text."""
    costs = options.get("costs")
    if not isinstance(costs, Mapping):
        return options
    for topic, cost in costs.items():
        if not isinstance(topic, str) or set(",:=") & set(f"{topic}{cost}"):
            raise InvalidOptionError(f"costs must map topics to numbers, not {topic!r} to {cost!r}")
    return {**options, "costs": ",".join(f"{topic}:{cost}" for topic, cost in costs.items())}


def for_member(options: MemberOptions) -> Mapping[str, object]:
    """A live member runs on this machine, unless its options name another host."""
    host = options.get("host")
    return for_core({**options, "host": socket.gethostname() if host is None else host})
