"""The types of the keyword arguments. The core checks the values; `None` means the default."""

import os
from typing import TypedDict


class AssignOptions(TypedDict, total=False):
    strategy: str | None
    locality: str | None
    spread: str | None


class MemberOptions(AssignOptions, total=False):
    weight: int | None
    group_file: str | os.PathLike[str] | None
