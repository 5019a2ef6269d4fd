"""stickyrack for kafka-python 3.0."""

from __future__ import annotations

from typing import TYPE_CHECKING

import kafka

from ._attachment import Attachment, check_version, make_member
from ._errors import InvalidInputError
from ._options import MemberOptions
from ._roster import enlist

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["attach"]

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
