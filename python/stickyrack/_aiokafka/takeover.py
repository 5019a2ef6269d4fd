"""Changes the classes of one consumer's parts. aiokafka's own classes stay untouched."""

from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import Assignment, Subscription, TopicPartitionState

from .._assignor import Assignor
from .._attachment import check_shape
from .._errors import InvalidInputError
from .._standing import Standing
from .fetcher import TrackingFetcher
from .handover import HandoverCoordinator
from .state import CooperativeState

# The private parts that this package calls or overrides.
_CLASSES = {
    GroupCoordinator: """
        _do_commit_offsets(assignment,offsets) _maybe_do_last_autocommit(assignment)
        _maybe_leave_group() _send_req(request) _start_heartbeat_task()
        _stop_commit_offsets_refresh_task() _stop_heartbeat_task() close()
        commit_offsets(assignment,offsets) ensure_active_group(subscription,prev_assignment)
        reset_generation() start_commit_offsets_refresh_task(assignment)
    """,
    Fetcher: "close() fetched_records(partitions,timeout,max_records) next_record(partitions)",
    Subscription: "assignment active _unsubscribe()",
    Assignment: "_unassign() state_value(tp) tps",
    TopicPartitionState: "pause() paused resume_fut",
}
_CONSUMER = """
    _client _client_rack _coordinator _fetcher _partition_assignment_strategy _session_timeout_ms
    _subscription
"""
_STATE = "_change_subscription(subscription) _notify_assignment_waiters() reassignment_in_progress"


def take_over(consumer: AIOKafkaConsumer, assignor: Assignor, migrating: bool) -> None:
    check_shape("aiokafka", consumer, _CONSUMER)
    state = consumer._subscription
    if isinstance(state, CooperativeState):
        raise InvalidInputError("stickyrack is already attached to this consumer")
    if consumer._fetcher is not None:
        raise InvalidInputError("attach stickyrack before the consumer starts")
    check_shape("aiokafka", state, _STATE)
    check_shape("aiokafka", consumer._client.cluster, "_partitions")
    for owner, needs in _CLASSES.items():
        check_shape("aiokafka", owner, needs)

    state.__class__ = CooperativeState
    state.set_up(Standing(consumer._session_timeout_ms))
    offered = consumer._partition_assignment_strategy if migrating else ()
    stock = [other for other in offered if other.name != assignor.name]
    original = type(consumer)

    def adopt(consumer: AIOKafkaConsumer, coordinator: Any) -> None:
        consumer.__class__ = original
        consumer._coordinator = coordinator
        consumer._fetcher.__class__ = TrackingFetcher
        consumer._fetcher.set_up()
        coordinator.__class__ = HandoverCoordinator
        coordinator.set_up(assignor, consumer._client_rack, stock)

    # `start` makes the coordinator and, without a pause, waits for its first join. So until then
    # the consumer has a class that notices when the coordinator is stored.
    trap = {"_coordinator": property(lambda _: None, adopt), "__slots__": ()}
    consumer.__class__ = type(original.__name__, (original,), trap)
