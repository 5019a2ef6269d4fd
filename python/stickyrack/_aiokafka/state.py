"""aiokafka's subscription state, changed so that an assignment can outlive a rebalance."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from aiokafka.consumer.subscription_state import (
    Assignment,
    Subscription,
    SubscriptionState,
    TopicPartitionState,
)
from aiokafka.structs import TopicPartition

from .._standing import Standing


class _HaltedPartition(TopicPartitionState):
    """One that is on its way out. Its position can be committed, but `resume` cannot restart it."""

    @property
    def paused(self) -> bool:
        return True

    @property
    def resume_fut(self) -> Any:
        return self._assignment.unassign_future


class _ArrivingPartition(TopicPartitionState):
    """One whose listener is still running, and may yet seek. Nothing is read from it."""

    arrived: "asyncio.Future[None]"

    @property
    def paused(self) -> bool:
        return True

    @property
    def resume_fut(self) -> Any:
        return self.arrived


class CooperativeState(SubscriptionState):
    def set_up(self, standing: Standing) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self.standing = standing
        # The partitions whose records the application was given, and has not come back from.
        self.in_hand: set[tuple[str, int]] = set()
        self.came_back = asyncio.Event()

    @property
    def reassignment_in_progress(self) -> bool:
        """The fetcher delivers nothing while this is true."""
        return bool(super().reassignment_in_progress or (self.standing.lapsed and self.held()))

    def held(self) -> set[TopicPartition]:
        """What the group gave this member."""
        return set(self.assigned_partitions()) if self.partitions_auto_assigned() else set()

    def halt(self, partitions: Iterable[TopicPartition]) -> None:
        for partition in partitions:
            self._assigned_state(partition).__class__ = _HaltedPartition

    @contextlib.contextmanager
    def arriving(self, partitions: Iterable[TopicPartition]) -> Iterator[None]:
        """Holds back the records of these new partitions until the block ends."""
        arrived = asyncio.get_running_loop().create_future()
        states = [self._assigned_state(partition) for partition in partitions]
        for state in states:
            state.__class__, state.arrived = _ArrivingPartition, arrived
        try:
            yield
        finally:
            for state in states:
                if isinstance(state, _ArrivingPartition):
                    state.__class__ = TopicPartitionState
            arrived.set_result(None)

    def paused_partitions(self) -> set[TopicPartition]:
        """Only those that the application has paused."""
        return {tp for tp in self.assigned_partitions() if self._assigned_state(tp)._paused}

    def halted(self) -> set[TopicPartition]:
        return {tp for tp in self.held() if not self.is_kept(*tp)}

    def is_kept(self, topic: str, number: int) -> bool:
        partition = TopicPartition(topic, number)
        return bool(self.is_assigned(partition)) and not isinstance(
            self._assigned_state(partition), _HaltedPartition
        )

    def hold(self, partitions: set[TopicPartition]) -> bool:
        """Makes this the assignment, and tells whether that is a change.

        A partition that stays keeps its position, pending seek and pause state.
        """
        subscription = self.subscription
        old = subscription.assignment
        changed = old is None or old.tps != partitions
        if changed:
            subscription._assignment = new = Assignment(partitions)
            if old is not None:
                for partition in old.tps & partitions:
                    new._tp_state[partition] = kept = old.state_value(partition)
                    kept._assignment = new
                old._unassign()
        subscription._reassignment_in_progress = False
        self._notify_assignment_waiters()
        return bool(changed)

    def _change_subscription(self, subscription: Subscription) -> None:
        """The client would drop the whole assignment here, before anyone could commit it."""
        old = self.subscription
        if self.partitions_auto_assigned() and old is not None and old.assignment is not None:
            self.halt(tp for tp in self.held() if tp.topic not in subscription.topics)
            subscription._assignment, old._assignment = old.assignment, None
            subscription._reassignment_in_progress = False
        super()._change_subscription(subscription)

    def come_back(self, partitions: Collection[TopicPartition]) -> None:
        """The application asks for more of these partitions, or of all if there are none."""
        if partitions:
            self.in_hand.difference_update(partitions)
        else:
            self.in_hand.clear()
        self.came_back.set()
