"""The plain assignment: a group in, a result out, and no Kafka client."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from ._errors import InvalidInputError
from ._options import AssignOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Result(TypedDict):
    """`target`, `assignment` and `revoke` are each `{member: {topic: [partitions]}}`."""

    target: dict[str, dict[str, list[int]]]
    assignment: dict[str, dict[str, list[int]]]
    revoke: dict[str, dict[str, list[int]]]
    score: dict[str, Any]
    warnings: list[str]


def assign(group: Mapping[str, Any], **options: Unpack[AssignOptions]) -> Result:
    """Assigns a group that has the shape of a group file, as `stickyrack assign --json` does."""
    try:
        text = json.dumps(dict(group) if isinstance(group, Mapping) else group, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"group: {error}") from error
    result: Result = json.loads(_native.assign_json(text, options))
    return result
