"""stickyrack for confluent-kafka: import these classes in place of the client's own."""

from typing import Any

import confluent_kafka

from ._errors import InvalidInputError

__all__ = ["AIOConsumer", "Consumer", "DeserializingConsumer"]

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
