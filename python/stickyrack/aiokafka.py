"""stickyrack for aiokafka 0.14 and 0.15."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import aiokafka

from ._attachment import Attachment, check_version, make_member
from ._errors import InvalidInputError
from ._options import MemberOptions, WorkerOptions
from ._roster import enlist

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["attach", "run_workers"]


def attach(
    consumer: aiokafka.AIOKafkaConsumer,
    *,
    migrating: bool = False,
    **options: Unpack[MemberOptions],
) -> Attachment:
    """Makes this one consumer use stickyrack, and rebalance cooperatively. Call it before `start`.

    The rack is the consumer's `client_rack`. With `migrating`, the consumer's own
    `partition_assignment_strategy` stays on offer after stickyrack's.
    """
    check_version("aiokafka", aiokafka.__version__, ["0.14", "0.15"])
    if not isinstance(consumer, aiokafka.AIOKafkaConsumer):
        raise InvalidInputError(f"expected an AIOKafkaConsumer, not {type(consumer).__name__}")
    member = make_member(consumer._group_id, migrating, options)
    # This imports the client's private modules, so it comes after the version check.
    from ._aiokafka.takeover import take_over

    attachment = Attachment(member, take_over(consumer, member, migrating))
    enlist(member, consumer._client._client_id)
    return attachment


async def run_workers(
    consumer: aiokafka.AIOKafkaConsumer,
    handler: Callable[[Any], Awaitable[object]],
    *,
    on_failure: Callable[[Any, Exception], object] | None = None,
    **options: Unpack[WorkerOptions],
) -> None:
    """Awaits `handler` for many records at once, and in order for each key by default.

    The consumer must be attached, started and subscribed. Only finished records are committed.
    It returns when the member has retired. Cancelling it retires first, and a second cancellation
    gives up at once. A record whose retries are spent goes to `on_failure`, which may be async;
    without one the workers stop, and its error is raised. Stop the consumer next.
    """
    from ._aiokafka.workers import Workers

    await Workers(consumer, handler, on_failure).run(options)
