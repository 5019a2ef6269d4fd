"""aiokafka's fetcher, changed so that a record is neither handed over early nor read twice."""

from collections.abc import Collection
from typing import Any

from aiokafka import errors
from aiokafka.consumer.fetcher import Fetcher, OffsetResetStrategy
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.structs import TopicPartition

from .state import CooperativeState
from .tasks import stop_task


class _DoubtingClient:
    """The fetcher's client, which takes "offset out of range" only from a partition's leader.

    A follower, or a broker that has just stopped leading, may have a shorter log. A reset on its
    word would repeat or skip records.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    async def send(self, node: int, request: Any) -> Any:
        response = await self._client.send(node, request)
        for topic, partitions in response.topics if isinstance(request, FetchRequest) else ():
            for place, (number, code, *rest) in enumerate(partitions):
                is_out_of_range = code == errors.OffsetOutOfRangeError.errno
                if is_out_of_range and not await self._leads(node, topic, number):
                    partitions[place] = (number, errors.NotLeaderForPartitionError.errno, *rest)
        return response

    async def _leads(self, node: int, topic: str, number: int) -> bool:
        """Only a leader lists offsets."""
        request = OffsetRequest(-1, 0, [(topic, [(number, OffsetResetStrategy.LATEST)])])
        [(_, [(_, code, *_)])] = (await self._client.send(node, request)).topics
        return bool(code == errors.NoError.errno)


class TrackingFetcher(Fetcher):
    """Notes which partitions the application is busy with."""

    _client: Any
    _subscriptions: CooperativeState

    def set_up(self) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self._client = _DoubtingClient(self._client)

    async def close(self) -> None:
        # The last revocation has just made the fetch task drop its requests. While it does, it
        # swallows the client's one cancellation, and `stop` would wait for ever.
        await stop_task(self._fetch_task)
        while self._pending_tasks:
            await stop_task(self._pending_tasks.pop())
        await super().close()

    async def next_record(self, partitions: Collection[TopicPartition]) -> Any:
        self._subscriptions.come_back(partitions)
        record = await super().next_record(partitions)
        self._subscriptions.in_hand.add((record.topic, record.partition))
        return record

    async def fetched_records(
        self,
        partitions: Collection[TopicPartition],
        timeout: float = 0,
        max_records: int | None = None,
    ) -> Any:
        self._subscriptions.come_back(partitions)
        batches = await super().fetched_records(partitions, timeout, max_records)
        self._subscriptions.in_hand.update(batches)
        return batches
