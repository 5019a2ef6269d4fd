"""The client's fetcher, made to start a new partition at once and to fetch by topic id."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import Any
from uuid import UUID

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.structs import TopicPartition

from .versions import NEWEST

# A new partition cannot join a fetch that the broker is holding, and its offset lookup would queue
# behind it. So no fetch is held for longer than this until the partition has been in one, and for
# _HURRY_S more, in which its leader may name a nearer replica.
_HURRIED_WAIT_MS = 10
_HURRY_S = 0.5
# Nor can one that the workers have paused, when its records run out. They have more in hand.
_SHORT_WAIT_MS = 50
# A partition may stay without a leader for long.
_LONGEST_HURRY_S = 10.0
# A firewall may have dropped a connection that has been idle for this long.
_IDLE_S = 3.0
_FIRST_VERSION_WITH_TOPIC_IDS = 13
_SIGNS_OF_A_CHANGED_TOPIC = {
    errors.OffsetOutOfRangeError.errno,
    errors.UnknownTopicOrPartitionError.errno,
    errors.UnknownTopicIdError.errno,
    errors.InconsistentTopicIdError.errno,
}


class PromptFetcher(Fetcher):
    _completed_fetches: deque[Any]
    _next_partition_records: Any

    def set_up(self, wake: Callable[..., None], doubt: Callable[[], None]) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self._wake = wake
        self._doubt = doubt
        self._hurry_until = self._short_until = 0.0
        # The new partitions that no fetch has had yet, each with the end of its hurry.
        self._unfetched: dict[TopicPartition, float] = {}
        self._topic_ids: dict[str, UUID | None] = {}
        # For each broker, the topics of the fetch in flight, if that names them by id.
        self._topic_names: dict[int, dict[UUID | None, str]] = {}
        # For each broker, when the fetch in flight was sent, if it may be held for long.
        self._held_since: dict[int, float] = {}
        cluster = self._manager.cluster
        self._fail_refresh, cluster.failed_update = cluster.failed_update, self._note_failed_refresh

    def expect(
        self, partitions: Collection[TopicPartition], ids: Mapping[str, UUID | None]
    ) -> None:
        """Clears the way for new partitions, whose positions belong to these topic ids."""
        for topic in {partition.topic for partition in partitions}:
            if self._topic_ids.get(topic, ids.get(topic)) != ids.get(topic):
                self._end_sessions()
            self._topic_ids[topic] = ids.get(topic)
        self.close_idle_connections()
        self.hurry(partitions)

    def hurry(self, partitions: Collection[TopicPartition]) -> None:
        self._unfetched.update(dict.fromkeys(partitions, time.monotonic() + _LONGEST_HURRY_S))
        cluster = self._manager.cluster
        is_any_unknown = any(cluster.leader_for_partition(it) in (None, -1) for it in partitions)
        if is_any_unknown:
            # The client would wait for 100 ms after its last refresh.
            cluster._last_refresh_ms = 0
            cluster.request_update()
        for node, since in self._held_since.items():
            if is_any_unknown or any(cluster.is_replica_node(it, node) for it in partitions):
                self._cut_short(node, since)

    def keep_fetches_short(self) -> None:
        """Any thread may call it."""
        self._short_until = time.monotonic() + _HURRY_S

    def fetched_records(self, max_records: Any = None, update_offsets: bool = True) -> Any:
        """The client goes back to a resumed partition's records only if it has none in line.

        Those in line take their turn behind them, or they could keep it waiting for ever.
        """
        if self._paused_partition_records:
            records, self._next_partition_records = self._next_partition_records, None
            if records:
                self._paused_partition_records[records.topic_partition] = records
        return super().fetched_records(max_records, update_offsets)

    def close_idle_connections(self) -> None:
        for connection in self._manager.least_used_connections():
            is_idle = connection.transport.last_activity + _IDLE_S < time.monotonic()
            if is_idle and not connection.in_flight_requests:
                connection.close()

    def discard(self, partitions: Collection[TopicPartition]) -> None:
        """The application's thread must be waiting for this, as it reads the buffers."""
        kept = (it for it in self._completed_fetches if it.topic_partition not in partitions)
        self._completed_fetches = deque(kept)
        records = self._next_partition_records
        if records and records.topic_partition in partitions:
            self._next_partition_records = None
        for partition in partitions:
            self._paused_completed_fetches.pop(partition, None)
            self._paused_partition_records.pop(partition, None)

    def discard_unpacking(self) -> None:
        """An exception ends the generator that unpacks records. The client would spin on it."""
        if self._next_partition_records:
            self._next_partition_records.drain()

    def forget_topics(self) -> None:
        self._topic_ids.clear()
        self._end_sessions()

    def _end_sessions(self) -> None:
        """A session is bound to the ids that it began with."""
        for session in self._session_handlers.values():
            session.handle_error(None)

    def _cut_short(self, node: int, since: float) -> None:
        """Only closing its connection ends a fetch. On a busy topic the answer comes sooner."""

        def cut() -> None:
            if self._held_since.get(node) == since:
                self._manager.close(node)

        self._net.call_at(since + _HURRIED_WAIT_MS / 1000, cut)

    def _note_failed_refresh(self, error: Exception) -> None:
        """One that queued behind a fetch that was cut short is sent again, and its callers wait."""
        if not isinstance(error, errors.Cancelled):
            self._fail_refresh(error)

    def _create_fetch_requests(self) -> Any:
        requests, now = super()._create_fetch_requests(), time.monotonic()
        if self._unfetched:
            self._hurry_until, subscription = now + _HURRY_S, self._subscriptions
            fetched = {partition for _, offsets in requests.values() for partition in offsets}
            awaited = (
                subscription.assigned_partitions() - subscription.paused_partitions() - fetched
            )
            self._unfetched = {
                it: until for it, until in self._unfetched.items() if it in awaited and now < until
            }
        for node, (request, offsets) in requests.items():
            if now < self._short_until:
                request.max_wait_ms = min(request.max_wait_ms, _SHORT_WAIT_MS)
            if now < self._hurry_until:
                request.max_wait_ms = min(request.max_wait_ms, _HURRIED_WAIT_MS)
            elif request.max_wait_ms > _HURRIED_WAIT_MS:
                self._held_since[node] = now
            self._name_by_id(node, request, {partition.topic for partition in offsets})
        return requests

    def _name_by_id(self, node: int, request: Any, topics: set[str]) -> None:
        """By name, a topic that was made again would be read from the old one's position."""
        entries = [*request.topics, *request.forgotten_topics_data]
        names = {self._topic_ids.get(it): it for it in topics.union(it.topic for it in entries)}
        if None not in names:
            self._topic_names[node] = names
            request._max_version = NEWEST["Fetch"]
            for entry in entries:
                entry.topic_id = self._topic_ids[entry.topic]

    def _handle_fetch_response(
        self, node_id: int, fetch_offsets: Any, send_time: float, response: Any
    ) -> None:
        for topic in response.responses:
            if response.API_VERSION >= _FIRST_VERSION_WITH_TOPIC_IDS:
                topic.topic = self._topic_names[node_id].get(topic.topic_id, "")
            if any(it.error_code in _SIGNS_OF_A_CHANGED_TOPIC for it in topic.partitions):
                self._doubt()
        super()._handle_fetch_response(node_id, fetch_offsets, send_time, response)

    def _clear_pending_fetch_request(self, node_id: int, result: object) -> None:
        super()._clear_pending_fetch_request(node_id, result)
        self._held_since.pop(node_id, None)
        if isinstance(result, Exception) and not isinstance(result, errors.Cancelled):
            # The client has no back-off of its own for a login that fails.
            with contextlib.suppress(RuntimeError):
                self._net.call_later(self.config["retry_backoff_ms"] / 1000, self._wake)
        else:
            self._wake()

    async def _send_list_offsets_request(self, *arguments: Any) -> Any:
        """The client would not try again after an exception from a token provider."""
        try:
            return await super()._send_list_offsets_request(*arguments)
        except errors.KafkaError:
            raise
        except Exception as error:
            raise errors.KafkaConnectionError(error) from error

    async def _reset_offsets_for_node(self, *arguments: Any) -> None:
        await super()._reset_offsets_for_node(*arguments)
        self._wake()

    async def _validate_offsets_for_node(self, *arguments: Any) -> None:
        await super()._validate_offsets_for_node(*arguments)
        self._wake()
