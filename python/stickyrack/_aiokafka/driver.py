"""Carries out the member's commands on one aiokafka consumer."""

import asyncio
import itertools
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from aiokafka.structs import TopicPartition

from .. import _requests
from .._member import Change, Lane, Member, Position
from .delivery import Delivery
from .directory import Directory
from .ends import look_up_ends
from .errors import FENCED_INSTANCE_ID, client_error, commit_error
from .fetching import Fetching
from .link import Link
from .listener import Listening
from .partition import Partition
from .stock import StockAssignors
from .tasks import Tasks

_DEFAULT_HEARTBEAT_MS = 3000


class Driver:
    """See `_member.Driver`. Everything here runs on the consumer's event loop."""

    def __init__(self, consumer: Any, member: Member, stock: StockAssignors) -> None:
        self._consumer = consumer
        self._loop: asyncio.AbstractEventLoop = consumer._loop
        self._offers_eager = bool(stock)
        self.member = member
        self.directory = Directory(consumer._client, member.group_id)
        self.delivery = Delivery(consumer)
        self.fetching = Fetching(consumer, self.directory, self.delivery, member.doubt)
        self.link = Link(consumer, member, self.directory, stock, self.delivery.fail)
        self.listening = Listening(member, self._interrupt)
        self.measuring = Tasks(self.delivery.fail)
        self.delivery.plan_fetches = self.fetching.plan_soon
        self.delivery.close = self.fetching.close
        # After `unsubscribe` the member still has partitions that the application has not.
        self._held: dict[tuple[str, int], Partition] = {}
        self._topics: frozenset[str] = frozenset()
        self._commits: dict[int, asyncio.Future[int]] = {}
        self._tokens = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        self._deliver_until = 0.0
        self._is_by_hand = False
        self._is_stopping = False
        self.is_alive = False
        # It has its share, or the application has something else to see to first.
        self.has_arrived = asyncio.Event()
        self.has_left = asyncio.Event()
        self.has_ended = asyncio.Event()
        self.has_left.set()
        self.has_ended.set()

    def begin(self) -> None:
        consumer = self._consumer
        if self._is_stopping:
            return
        heartbeat_ms = consumer._heartbeat_interval_ms
        self.member.start(
            instance_id=consumer._group_instance_id,
            rack=consumer._client_rack or None,
            session_ms=consumer._session_timeout_ms,
            rebalance_ms=consumer._rebalance_timeout_ms,
            heartbeat_ms=None if heartbeat_ms == _DEFAULT_HEARTBEAT_MS else heartbeat_ms,
            request_ms=consumer._request_timeout_ms,
            metadata_age_ms=consumer._client._metadata_max_age_ms,
            stall_ms=consumer._max_poll_interval_ms,
            auto_commit_ms=(
                consumer._auto_commit_interval_ms if consumer._enable_auto_commit else None
            ),
            offers_eager=self._offers_eager,
        )
        # It may have been retired already.
        if not self.delivery.is_over:
            self.is_alive = True
            self.has_ended.clear()
            topics, self._topics = self._topics, frozenset()
            self.subscribe(topics, is_by_hand=self._is_by_hand)

    def subscribe(self, topics: frozenset[str], *, is_by_hand: bool = False) -> None:
        if self.is_alive and topics != self._topics:
            self.has_left.clear()
            self.member.subscribe(topics)
        if not topics:
            self._arrive()
        elif not self._topics:
            self.has_arrived.clear()
            self.delivery.awaits_assignment = True
        self._topics, self._is_by_hand = topics, is_by_hand
        self.delivery.deliver_until(math.inf if is_by_hand else self._deliver_until)

    def disown(self) -> None:
        """The application hears no more of the member's partitions."""
        for partition in self._held.values():
            self.delivery.remove(partition)

    def stop(self) -> None:
        self._is_stopping = self.delivery.is_over = True
        self._arrive()
        if self.is_alive:
            self.member.stop()
        else:
            self.member.retire()

    async def commit(self, offsets: Mapping[TopicPartition, Any]) -> None:
        token = next(self._tokens) % 2**32
        answer = self._commits[token] = self._loop.create_future()
        try:
            rows = [
                (topic, number, at, -1, note) for (topic, number), (at, note) in offsets.items()
            ]
            self.member.commit(token, rows)
            if code := await answer:
                raise commit_error(code)
        finally:
            del self._commits[token]

    def post(self, work: Callable[[], None]) -> None:
        self._loop.call_soon(work)

    def send(self, ticket: int, lane: Lane, request: _requests.Request) -> None:
        self.link.send(ticket, lane, request)

    def hang_up(self, lane: Lane, find_again: bool) -> None:
        self.link.hang_up(lane, find_again)

    def hold(self, partitions: list[Position]) -> None:
        for topic, number, offset, *_ in partitions:
            key = TopicPartition(topic, number)
            partition = Partition(key, self.link.topic_ids.get(topic, 0))
            partition.reported = offset
            self._held[key] = self.delivery.assigned[key] = partition
            if offset >= 0:
                partition.move(offset)
            else:
                self.delivery.move(partition, None, self.fetching.default_reset)
        self.delivery.awaits_assignment = False
        self.delivery.wake()

    def tell(self, ticket: int, change: Change, partitions: list[Position]) -> None:
        assigned = self.delivery.assigned
        keys = {it.key for it in self._find(partitions) if assigned.get(it.key) is it}
        self.listening.tell(ticket, self._consumer._subscription.listener, change, keys)

    def start(self, partitions: list[Position]) -> None:
        for topic, number, offset, *_ in partitions:
            partition = self._held[topic, number]
            if offset != partition.reported and not partition.was_sought:
                partition.move(offset)
            self.delivery.begin(partition)

    def halt(self, partitions: list[Position], is_lost: bool) -> None:
        for partition in self._find(partitions):
            self.delivery.halt(partition)

    def drain(self, ticket: int, partitions: list[Position]) -> None:
        self.delivery.hands.drain(self._find(partitions), lambda: self.member.drained(ticket))

    def forget(self, partitions: list[Position]) -> None:
        for partition in self._find(partitions):
            self.delivery.remove(self._held.pop(partition.key))

    def committed(self, token: int, code: int) -> None:
        if (answer := self._commits.get(token)) and not answer.done():
            answer.set_result(code)

    def rebalancing(self, reason: str) -> None:
        # The cause may be a topic that another member's pattern has found.
        if self._consumer._subscription.subscribed_pattern:
            self._consumer._client.force_metadata_update()

    def measure(self, partitions: list[Position]) -> None:
        async def measure() -> None:
            self.member.ends(await look_up_ends(self.directory, partitions))

        if not self.measuring:
            self.measuring.spawn(measure())

    def settled(self) -> None:
        self._arrive()

    def left(self) -> None:
        self.has_left.set()

    def end(self, failure: tuple[int, str] | None) -> None:
        self.is_alive = False
        self.disown()
        self._held.clear()
        if failure is None:
            self.delivery.is_over = True
        else:
            for token in self._commits:
                self.committed(token, failure[0])
            self._fail(*failure)
        self._arrive()
        self.has_left.set()
        self.has_ended.set()

    def progress(self) -> tuple[float, Iterable[Position]]:
        hands, moved = self.delivery.hands, []
        for partition in self._held.values():
            offset = hands.finished(partition)
            if offset is not None and offset != partition.reported:
                partition.reported = offset
                moved.append((partition.key.topic, partition.key.partition, offset, -1, None))
        return max(self.delivery.silent_s(), hands.awaited_s()), moved

    def reschedule(self, deadline: float | None, deliver_until: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if deadline is not None:
            self._timer = self._loop.call_later(deadline - time.monotonic(), self._ring)
        if deliver_until != self._deliver_until:
            self._deliver_until = deliver_until
            self.delivery.deliver_until(math.inf if self._is_by_hand else deliver_until)

    def _ring(self) -> None:
        hands, limit_s = self.delivery.hands, self._consumer._max_poll_interval_ms / 1000
        hands.sweep()
        is_one_stuck = self.delivery.silent_s() < limit_s <= hands.awaited_s()
        self.member.timeout()
        # The partitions are lost by now. That reader must not keep the others out for ever.
        if is_one_stuck:
            hands.abandon_all()

    def _find(self, partitions: list[Position]) -> list[Partition]:
        return [self._held[topic, number] for topic, number, *_ in partitions]

    def _arrive(self) -> None:
        self.has_arrived.set()
        self.delivery.awaits_assignment = False
        self.delivery.wake()

    def _interrupt(self, error: BaseException) -> None:
        self.delivery.fail(error)
        self.has_arrived.set()

    def _fail(self, code: int, message: str) -> None:
        """As in aiokafka, to read on after the error is to try again, unless it is fenced."""

        def try_again() -> None:
            if code == FENCED_INSTANCE_ID or code < 0:
                self._fail(code, message)
            else:
                self._loop.call_later(self._consumer._retry_backoff_ms / 1000, self.begin)

        self.delivery.error = client_error(code, f"group {self.member.group_id!r}: {message}")
        self.delivery.after_error = try_again
