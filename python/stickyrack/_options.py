"""The keyword arguments. The core checks the values; `None` means the default."""

import os
import socket
from typing import TypedDict


class AssignOptions(TypedDict, total=False):
    strategy: str | None
    locality: str | None
    spread: str | None


class MemberOptions(AssignOptions, total=False):
    weight: int | None
    host: str | None
    group_file: str | os.PathLike[str] | None


def with_host(options: MemberOptions) -> MemberOptions:
    """A live member runs on this machine, unless its options name another host."""
    return {**options, "host": socket.gethostname()} if options.get("host") is None else options
