"""Changes one consumer, and the class of its state. aiokafka's own classes stay untouched."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer.fetcher import Fetcher, PartitionRecords

from .._attachment import check_shape
from .._errors import InvalidInputError
from .._member import Member
from .consumer import AttachedConsumer
from .coordinator import Coordinator
from .driver import Driver
from .state import CooperativeState
from .stock import StockAssignors

# The private parts that this package calls or overrides.
_CLASSES = {
    AIOKafkaConnection: "connected() send(request,expect_response)",
    Fetcher: """
        fetched_records(partitions,timeout,max_records) next_record(partitions)
        request_offset_reset(tps,strategy) seek_to(tp,offset)
    """,
    PartitionRecords: """
        __init__(tp,records,aborted_transactions,fetch_offset,key_deserializer,value_deserializer,\
check_crcs,isolation_level)
    """,
}
_CONSUMER = """
    _client _client_rack _coordinator _fetcher _partition_assignment_strategy _session_timeout_ms
    _subscription _wait_topics()
"""
_STATE = "_change_subscription(subscription) fetch_context() subscribe_from_pattern(topics)"


def take_over(consumer: AIOKafkaConsumer, member: Member, migrating: bool) -> Callable[[], None]:
    """Returns what makes the member retire, from anywhere."""
    check_shape("aiokafka", consumer, _CONSUMER)
    state = consumer._subscription
    if isinstance(state, CooperativeState):
        raise InvalidInputError("stickyrack is already attached to this consumer")
    if consumer._fetcher is not None:
        raise InvalidInputError("attach stickyrack before the consumer starts")
    check_shape("aiokafka", state, _STATE)
    for owner, needs in _CLASSES.items():
        check_shape("aiokafka", owner, needs)

    offered = consumer._partition_assignment_strategy if migrating else ()
    stock = StockAssignors(other for other in offered if other.name != member.protocol)
    member.driver = driver = Driver(consumer, member, stock)
    coordinator = Coordinator(consumer, driver)
    paused = state.paused_partitions()
    state.__class__ = CooperativeState
    state.set_up(driver.delivery, coordinator.follow)
    consumer.pause(*paused)
    consumer.__class__ = _attached_class(consumer.__class__)
    consumer._stickyrack_driver, consumer._stickyrack_coordinator = driver, coordinator

    loop, hands = consumer._loop, driver.delivery.hands

    def retire() -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(member.retire)

    def await_end() -> None:
        """A reader that waits for the end has closed the consumer, and will not come back."""
        if caller := hands.caller():
            hands.let_go(caller, has_finished=sys.exc_info()[1] is None)

    member.ended.on_await = await_end
    return retire


@functools.cache
def _attached_class(original: Any) -> Any:
    """Ours goes below the application's own subclass, whose methods stay in force."""
    if original is AIOKafkaConsumer:
        return AttachedConsumer
    return type(original.__name__, (original, AttachedConsumer), {"__slots__": ()})
