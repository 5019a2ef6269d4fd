"""aiokafka's subscription state, with one assignment that outlives every rebalance."""

import contextlib
from collections.abc import Callable
from typing import Any

from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from .delivery import Delivery
from .hands import Reader
from .partition import Partition

_NO_CONTEXT = contextlib.nullcontext()


class LastingAssignment:
    """What `AIOKafkaConsumer` asks of an `Assignment`."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        # A partition that goes ends the waits for it by itself.
        self.unassign_future = delivery._loop.create_future()
        # Whose records in hand the next `commit()` covers.
        self.trusted: list[Reader] = []

    @property
    def tps(self) -> frozenset[TopicPartition]:
        return frozenset(self._delivery.assigned)

    def state_value(self, key: TopicPartition) -> Partition | None:
        return self._delivery.assigned.get(key)

    def all_consumed_offsets(self) -> dict[TopicPartition, Any]:
        finished = self._delivery.hands.finished
        return {
            key: OffsetAndMetadata(offset, "")
            for key, partition in self._delivery.assigned.items()
            if (offset := finished(partition, self.trusted)) is not None
        }

    def _unassign(self) -> None:
        """A new subscription takes partitions away only through the member."""


class CooperativeState(SubscriptionState):
    def set_up(self, delivery: Delivery, follow: Callable[[Any], None]) -> None:
        """Stands in for `__init__`. `follow` gets each new subscription, or None."""
        self._delivery = delivery
        self._follow = follow
        self.lasting = LastingAssignment(delivery)
        if self.subscription is not None:
            self._adopt(self.subscription)

    def _adopt(self, subscription: Any) -> None:
        self._follow(subscription)
        subscription._assignment = self.lasting

    def _change_subscription(self, subscription: Any) -> None:
        self._adopt(subscription)
        super()._change_subscription(subscription)

    def subscribe_pattern(self, pattern: Any, listener: Any = None) -> None:
        super().subscribe_pattern(pattern, listener)
        self._delivery.awaits_assignment |= self.subscription is None

    def unsubscribe(self) -> None:
        super().unsubscribe()
        self._follow(None)

    def is_assigned(self, tp: TopicPartition) -> bool:
        return tp in self._delivery.assigned

    def pause(self, tp: TopicPartition) -> None:
        self._set_paused(tp, True)

    def resume(self, tp: TopicPartition) -> None:
        self._set_paused(tp, False)

    def _set_paused(self, key: TopicPartition, paused: bool) -> None:
        partition = self._delivery.find(key)
        partition.paused = paused
        self._delivery.update(partition)

    def fetch_context(self) -> contextlib.nullcontext[None]:
        """`Delivery` times the application's silence, at less cost for each record."""
        return _NO_CONTEXT
