"""stickyrack for kafka-python 3.0."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import kafka

from ._attachment import Attachment, check_version, make_member
from ._errors import InvalidInputError
from ._options import MemberOptions, WorkerOptions
from ._roster import enlist

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["attach", "run_workers"]

# Their event loop cannot cancel a timer safely, and revives a connection that is closed too early.
_BROKEN_RELEASES = ("3.0.0", "3.0.1", "3.0.2", "3.0.3")


def attach(
    consumer: kafka.KafkaConsumer, *, migrating: bool = False, **options: Unpack[MemberOptions]
) -> Attachment:
    """Makes this one consumer use stickyrack. Call it before the first `poll`.

    The rack is the consumer's `client_rack`. With `migrating`, the consumer's own
    `partition_assignment_strategy` stays on offer after stickyrack's.
    """
    check_version("kafka-python", kafka.__version__, ["3.0"])
    if kafka.__version__ in _BROKEN_RELEASES:
        raise InvalidInputError(
            f"stickyrack supports kafka-python from 3.0.4 on, and this is {kafka.__version__}"
        )
    if not isinstance(consumer, kafka.KafkaConsumer):
        raise InvalidInputError(f"expected a KafkaConsumer, not {type(consumer).__name__}")
    member = make_member(consumer.config["group_id"], migrating, options)
    # This imports the client's private modules, so it comes after the version check.
    from ._kafka_python.takeover import take_over

    attachment = Attachment(member, take_over(consumer, member, migrating))
    enlist(member, consumer.config["client_id"])
    return attachment


def run_workers(
    consumer: kafka.KafkaConsumer,
    handler: Callable[[Any], object],
    *,
    stop: threading.Event | None = None,
    on_failure: Callable[[Any, Exception], object] | None = None,
    **options: Unpack[WorkerOptions],
) -> None:
    """Calls `handler` for many records at once, on threads, and in order for each key by default.

    The consumer must be attached and subscribed. Only finished records are committed.
    It returns when the member has retired, after `stop` is set or `retire()` is called. Ctrl-C
    retires too, and a second one gives up at once. A record whose retries are spent goes to
    `on_failure`; without one the workers stop, and its error is raised. Close the consumer next.
    """
    from ._kafka_python.intake import Intake
    from ._workers.threads import Crew

    Crew(Intake(consumer), handler, on_failure).run(stop, options)
