"""Changes the class of one consumer's coordinator. kafka-python's own classes stay untouched."""

from kafka import KafkaConsumer

from .._assignor import Assignor
from .._attachment import check_shape
from .._errors import InvalidInputError
from .assignor import PartitionAssignor
from .handover import HandoverCoordinator

# The private parts that this package calls or overrides.
_COORDINATOR = """
    _assignors _cluster _generation _heartbeat_enabled _heartbeat_loop_future _joined_subscription
    _lock _manager _net _offset_fetch_futures _subscription
    _enable_heartbeat() _failed_request(node_id,request,error)
    _handle_heartbeat_response(response,send_time)
    _handle_offset_commit_response(offsets,send_time,response)
    _invoke_completed_offset_commit_callbacks() _invoke_rebalance_listener_async(method_name,arg)
    _maybe_auto_commit_offsets_async() _maybe_auto_commit_offsets_sync(timeout_ms)
    _maybe_start_heartbeat_loop() _process_join_group_response(response,send_time)
    _process_sync_group_response(response,send_time) _send_offset_commit_request(offsets)
    close(autocommit,timeout_ms) generation_if_stable() poll(timeout_ms)
    reset_generation(member_id) stable() time_to_next_poll()
"""
_CLUSTER = "_coordinator_brokers _last_successful_refresh_ms _partitions"
_SUBSCRIPTION = "_lock assignment mark_pending_revocation(partitions) rebalance_listener"


def take_over(consumer: KafkaConsumer, assignor: Assignor, migrating: bool) -> None:
    check_shape("kafka-python", consumer, "_coordinator")
    coordinator = consumer._coordinator
    if isinstance(coordinator, HandoverCoordinator):
        raise InvalidInputError("stickyrack is already attached to this consumer")
    check_shape("kafka-python", coordinator, _COORDINATOR)
    check_shape("kafka-python", coordinator._cluster, _CLUSTER)
    check_shape("kafka-python", coordinator._subscription, _SUBSCRIPTION)
    if coordinator._heartbeat_loop_future is not None:
        raise InvalidInputError("attach stickyrack before the consumer's first poll")
    stock = coordinator._assignors.values() if migrating else ()
    coordinator.__class__ = HandoverCoordinator
    coordinator.set_up(
        PartitionAssignor(assignor, consumer.config["client_rack"]),
        [other for other in stock if other.name != assignor.name],
    )
