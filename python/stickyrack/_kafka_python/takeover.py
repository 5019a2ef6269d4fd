"""Puts one consumer on the member. kafka-python's own classes stay untouched."""

from collections.abc import Callable

from kafka import KafkaConsumer
from kafka.protocol.consumer import FetchRequest

from .._attachment import check_shape
from .._errors import InvalidInputError
from .._member import Member
from .coordinator import MemberCoordinator
from .driver import Driver
from .fetcher import PromptFetcher
from .reader import Reader
from .stock_protocols import StockProtocols
from .versions import compile_codecs

# The private parts that this package calls or overrides, by the consumer's attribute that has them.
_PARTS = {
    "_coordinator": """
        _assignors _consumer_sensors _heartbeat_loop_future _sensors auto_commit_interval
        completed_offset_commits _invoke_completed_offset_commit_callbacks()
        close(autocommit,timeout_ms) commit_offsets_async(offsets,callback)
        commit_offsets_sync(offsets,timeout_ms) fetch_committed_offsets_async(partitions,timeout_ms)
        group_metadata() refresh_committed_offsets_if_needed(timeout_ms)
    """,
    "_fetcher": """
        _completed_fetches _next_partition_records _paused_completed_fetches
        _paused_partition_records _session_handlers _clear_pending_fetch_request(node_id,_)
        _create_fetch_requests() _handle_fetch_response(node_id,fetch_offsets,send_time,response)
        _reset_offsets_for_node(node_id,timestamps_and_epochs,partitions)
        _send_list_offsets_request(node_id,timestamps_and_epochs)
        _validate_offsets_for_node(node_id,partitions_to_positions)
        fetched_records(max_records,update_offsets)
    """,
    "_subscription": "_lock assignment rebalance_listener reset_missing_positions()",
    "_cluster": """
        _last_refresh_ms _last_successful_refresh_ms _refresh_loop_future failed_update(exception)
    """,
    "_manager": "_conns _connect(node,conn,reset_backoff_on_connect,timeout_at)",
    "_net": "_io_thread call_at(when,task) call_soon_threadsafe(callback) cancel(task)",
}
_CODECS = """
    compiled_encode_into(version,compact,tagged)
    compiled_decode_from(version,compact,tagged,data_class)
"""
_CONSUMER = """
    _closed _consumer_timeout _message_generator_v2() _poll_once(timer,max_records,update_offsets)
"""


def take_over(consumer: KafkaConsumer, member: Member, migrating: bool) -> Callable[[], None]:
    """Returns how to make the member retire, from anywhere."""
    check_shape("kafka-python", consumer, " ".join([*_PARTS, _CONSUMER]))
    coordinator, fetcher = consumer._coordinator, consumer._fetcher
    if isinstance(coordinator, MemberCoordinator):
        raise InvalidInputError("stickyrack is already attached to this consumer")
    for name, needs in _PARTS.items():
        check_shape("kafka-python", getattr(consumer, name), needs)
    check_shape("kafka-python", FetchRequest._struct, _CODECS)
    if consumer._closed:
        raise InvalidInputError("this consumer is closed")
    if coordinator._heartbeat_loop_future is not None:
        raise InvalidInputError("attach stickyrack before the consumer's first poll")

    compile_codecs(consumer._manager.broker_version_data)
    assignors = coordinator._assignors.values() if migrating else ()
    stock = StockProtocols(it for it in assignors if it.name != member.protocol)
    driver = member.driver = Driver(consumer, member, stock)
    reader = Reader(consumer, driver)
    fetcher.__class__, coordinator.__class__ = PromptFetcher, MemberCoordinator
    fetcher.set_up(driver.wake, member.doubt)
    coordinator.set_up(driver, reader, fetcher)
    consumer._poll_once = reader.poll_once
    consumer._message_generator_v2 = reader.iterate
    consumer.unsubscribe = reader.unsubscribe
    consumer.close = reader.close
    return lambda: driver.post(driver.retire)
