"""Taking and giving up partitions in kafka-python, on the thread that polls.

Only that thread changes the assignment, and only inside `poll` or `close`: by then the application
has finished with the records that it was given. It never waits for a join, so kept partitions flow.
"""

import inspect
import time
from collections.abc import Sequence

from kafka import errors
from kafka.consumer.subscription_state import TopicPartitionState
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.coordinator.base import MemberState
from kafka.future import Future
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment
from kafka.structs import TopicPartition
from kafka.util import Timer

from .._standing import fenced_message, log_joined
from .assignor import PartitionAssignor
from .membership import MembershipCoordinator

# How often a waiting poll looks whether the join has ended.
_TICK_S = 0.02
# The client has already reset whatever these call for, and the join is simply tried again.
_RETRIED = (
    errors.RetriableError,
    errors.IllegalGenerationError,
    errors.RebalanceInProgressError,
    errors.UnknownMemberIdError,
)


class HandoverCoordinator(MembershipCoordinator):
    def set_up(self, ours: PartitionAssignor, stock: Sequence[AbstractPartitionAssignor]) -> None:
        super().set_up(ours, stock)
        self._join_task: Future | None = None
        self._listener_error: Exception | None = None
        self._topic_check = Future().success(None)
        self._refresh_checked = 0.0

    def poll(self, timeout_ms: float | None = None) -> bool:
        """Whether the consumer may fetch and deliver now."""
        if not self._subscription.partitions_auto_assigned():
            return bool(super().poll(timeout_ms))
        timer = Timer(timeout_ms)
        self.poll_heartbeat()
        self._follow_group()
        self._raise_listener_error()
        self._invoke_completed_offset_commit_callbacks()
        if not self.ensure_coordinator_ready(timer.timeout_ms):
            return False
        if self._join_task is None and self.need_rejoin():
            self._begin_join()
            self._raise_listener_error()
        if self._lost or self._standing.lapsed or (self._join_task and not self._owned()):
            time.sleep(_TICK_S if timeout_ms is None else min(_TICK_S, timer.timeout_secs))
            return False
        self._watch_topics()
        self._maybe_auto_commit_offsets_async()
        return True

    def time_to_next_poll(self) -> float:
        return _TICK_S if self._join_task else float(super().time_to_next_poll())

    def close(self, autocommit: bool = True, timeout_ms: float | None = None) -> None:
        try:
            if self._subscription.partitions_auto_assigned():
                self._drop_lost()
                if autocommit:
                    self._leaving = self._owned()
                    self._maybe_auto_commit_offsets_sync(timeout_ms)
                self._give_up(self._owned(), "on_partitions_revoked")
                commits = self._manager.call_soon(self._commits_done)
                self._net.run(self._manager.wait_for, commits, timeout_ms)
                self._raise_listener_error()
        except errors.KafkaTimeoutError:
            pass
        finally:
            super().close(autocommit, timeout_ms)

    def _owned(self) -> set[TopicPartition]:
        return set(self._subscription.assigned_partitions())

    def _follow_group(self) -> None:
        """Acts on what the IO thread has learnt since the last poll."""
        if self._join_task and self._join_task.is_done:
            task, self._join_task = self._join_task, None
            if task.succeeded():
                self._apply(task.value)
            elif not self._fenced and not isinstance(task.exception, _RETRIED):
                raise task.exception
        self._drop_lost()
        if self._fenced:
            message = fenced_message(self.group_id, self.group_instance_id)
            raise errors.FencedInstanceIdError(message)

    def _drop_lost(self) -> None:
        if self._lost:
            self._give_up(self._owned(), "on_partitions_lost")
            # A join under way still claims them. The flag makes it fail.
            if self._join_task is None:
                self._lost = False

    def _begin_join(self) -> None:
        self.request_rejoin()
        topics = self._subscription.subscription
        self._revoke({tp for tp in self._owned() if self._eager or tp.topic not in topics})
        self._maybe_start_heartbeat_loop()
        self._join_task = self._manager.call_soon(self._join)

    def _apply(self, assignment: bytes) -> None:
        with self._lock:
            if self._lost:
                return
            generation = self._generation
            self.state = MemberState.STABLE
        try:
            partitions = self._ours.on_assignment(assignment, generation.generation_id)
            if assignment and generation.protocol in self._stock:
                decoded = ConsumerProtocolAssignment.decode(assignment)
                self._stock[generation.protocol].on_assignment(decoded, generation.generation_id)
            # A static member that restarts gets its old assignment, whatever it subscribes to now.
            topics = self._subscription.subscription
            wanted = {TopicPartition(*pair) for pair in partitions if pair[0] in topics}
            revoked = self._owned() - wanted
            self._revoke(revoked)
            if not self._lost:
                self._take(wanted - self._owned())
        except BaseException:
            self.request_rejoin()
            raise
        log_joined(
            self.group_id, generation.generation_id, generation.member_id, generation.protocol
        )
        if revoked or len(wanted) < len(partitions) or self._ours.core.must_rejoin():
            self.request_rejoin()

    def _revoke(self, partitions: set[TopicPartition]) -> None:
        if partitions:
            self._leaving = partitions
            self._maybe_auto_commit_offsets_sync()
            self._give_up(
                partitions, "on_partitions_lost" if self._lost else "on_partitions_revoked"
            )

    def _give_up(self, partitions: set[TopicPartition], callback: str) -> None:
        """They stay assigned during the callback, so that a commit there covers them."""
        if partitions:
            self._leaving = partitions
            self._subscription.mark_pending_revocation(partitions)
            try:
                self._call_listener(callback, partitions)
            finally:
                self._net.run(self._change_assignment, partitions, set())

    def _take(self, partitions: set[TopicPartition]) -> None:
        if partitions:
            self._net.run(self._change_assignment, set(), partitions)
            self._call_listener("on_partitions_assigned", partitions)

    def _change_assignment(self, gone: set[TopicPartition], new: set[TopicPartition]) -> None:
        """Runs on the IO thread, between the client's own uses of the assignment."""
        self._leaving = self._leaving - new
        # An answer from before a partition went away and came back would be out of date.
        self._offset_fetch_futures.clear()
        with self._subscription._lock:
            for partition in gone:
                self._subscription.assignment.pop(partition, None)
            for partition in new:
                self._subscription.assignment[partition] = TopicPartitionState()

    def _call_listener(self, callback: str, partitions: set[TopicPartition]) -> None:
        """A plain listener runs on this thread, where it may block and call `commit`."""
        listener = self._subscription.rebalance_listener
        if listener is None:
            return
        method = getattr(listener, callback)
        try:
            if inspect.iscoroutinefunction(method):
                self._net.run(self._invoke_rebalance_listener_async, callback, set(partitions))
            else:
                method(set(partitions))
        except Exception as error:
            self._listener_error = self._listener_error or error

    def _raise_listener_error(self) -> None:
        """As in the client, a listener's exception comes out after the handover is complete."""
        error, self._listener_error = self._listener_error, None
        if error:
            raise errors.KafkaError(f"the rebalance listener failed: {error!r}") from error

    def _watch_topics(self) -> None:
        """The leader looks at the whole group's topics whenever the client refreshes its own."""
        refreshed = self._cluster._last_successful_refresh_ms
        if self._join_task or not self._watched or not self._topic_check.is_done:
            return
        if refreshed != self._refresh_checked or self._topic_check.failed():
            self._refresh_checked = refreshed
            self._topic_check = self._manager.call_soon(self._rejoin_if_topics_changed)
