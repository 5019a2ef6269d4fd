"""Optimal, rack-aware, cooperative partition assignment for Kafka consumers.

To use it in a consumer, see `stickyrack.kafka_python.attach` and `stickyrack.aiokafka.attach`.
"""

from ._errors import (
    ClosedError,
    InternalError,
    InvalidInputError,
    InvalidOptionError,
    LimitExceededError,
    StickyrackError,
)

__all__ = [
    "ClosedError",
    "InternalError",
    "InvalidInputError",
    "InvalidOptionError",
    "LimitExceededError",
    "StickyrackError",
]
