"""Optimal, rack-aware, cooperative partition assignment for Kafka consumers.

To use it in a consumer, see `stickyrack.kafka_python.attach`, `stickyrack.aiokafka.attach` and
`stickyrack.confluent_kafka.Consumer`.
"""

from . import _native
from . import metrics as metrics
from ._assign import Result, assign
from ._assignor import Assignor
from ._attachment import Attachment
from ._errors import (
    ClosedError,
    InternalError,
    InvalidInputError,
    InvalidOptionError,
    LimitExceededError,
    StickyrackError,
)

__version__: str = _native.VERSION

__all__ = [
    "Assignor",
    "Attachment",
    "ClosedError",
    "InternalError",
    "InvalidInputError",
    "InvalidOptionError",
    "LimitExceededError",
    "Result",
    "StickyrackError",
    "assign",
]
