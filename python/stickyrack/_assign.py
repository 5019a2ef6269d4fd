"""The plain assignment: a group in, a result out, and no Kafka client."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from ._errors import InvalidInputError
from ._options import AssignOptions, for_core

if TYPE_CHECKING:
    from typing_extensions import Unpack


_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))


class Result(TypedDict):
    """`target`, `assignment` and `revoke` are each `{member: {topic: [partitions]}}`."""

    target: dict[str, dict[str, list[int]]]
    assignment: dict[str, dict[str, list[int]]]
    revoke: dict[str, dict[str, list[int]]]
    score: dict[str, Any]
    current: dict[str, Any]
    warnings: list[str]


def assign(group: Mapping[str, Any], **options: Unpack[AssignOptions]) -> Result:
    """Assigns a group that has the shape of a group file, as `stickyrack assign --json` does."""
    # A group that is over a limit could fill the memory as text. The core explains a wrong shape.
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        members, topics = group["members"], group["topics"].values()
        _native.check_limits(
            len(members),
            sum(len(topic) for topic in topics if not isinstance(topic, int)),
            sum(len(member["topics"]) for member in members),
        )
    try:
        text = _ENCODER.encode(dict(group) if isinstance(group, Mapping) else group)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"group: {error}") from error
    result: Result = json.loads(_native.assign_json(text, for_core(options)))
    return result
