"""stickyrack for confluent-kafka: import these classes in place of the client's own."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import confluent_kafka

from ._errors import InvalidInputError
from ._options import WorkerOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["AIOConsumer", "Consumer", "DeserializingConsumer", "run_workers"]

# An older librdkafka can count the end of a partition as a record, so that the next one is skipped.
if any(
    tuple(map(int, version.split(".")[:2])) < (2, 14)
    for version in (str(confluent_kafka.__version__), confluent_kafka.libversion()[0])
):
    raise InvalidInputError(
        "stickyrack needs confluent-kafka and librdkafka 2.14 or newer, and these are "
        f"{confluent_kafka.__version__} and {confluent_kafka.libversion()[0]}"
    )

from ._confluent_kafka.aio import AIOConsumer
from ._confluent_kafka.consumer import Consumer


class DeserializingConsumer(confluent_kafka.DeserializingConsumer, Consumer):  # type: ignore[misc]
    """`confluent_kafka.DeserializingConsumer` as a stickyrack member."""

    def __class_getitem__(cls, _: Any) -> Any:
        """The client's class takes the types of its keys and values, in its newer releases."""
        return cls


def run_workers(
    consumer: Consumer,
    handler: Callable[[confluent_kafka.Message], object],
    *,
    stop: threading.Event | None = None,
    on_failure: Callable[[confluent_kafka.Message, Exception], object] | None = None,
    **options: Unpack[WorkerOptions],
) -> None:
    """Calls `handler` for many records at once, on threads, and in order for each key by default.

    The consumer must be one of this module's, and subscribed. Only finished records are committed.
    It returns when the member has retired, after `stop` is set or `retire()` is called. Ctrl-C
    retires too, and a second one gives up at once. A record whose retries are spent goes to
    `on_failure`; without one the workers stop, and its error is raised. Close the consumer next.
    """
    from ._confluent_kafka.intake import Intake
    from ._workers.threads import Crew

    Crew(Intake(consumer), handler, on_failure).run(stop, options)
