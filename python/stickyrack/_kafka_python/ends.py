"""The end offsets that `balance=load` measures, over connections that last for one look-up.

The client's own would keep the request behind a fetch that the broker is holding.
"""

from collections import defaultdict
from typing import Any

from kafka.protocol.consumer import ListOffsetsRequest
from kafka.protocol.metadata import MetadataRequest

from .._member import MEASURING_S, Member, Position, log
from .link import Line, Link
from .versions import NEWEST

_LATEST = -1


class Ends:
    """Its methods run on the IO thread."""

    def __init__(self, manager: Any, link: Link, member: Member) -> None:
        self._manager = manager
        self._link = link
        self._member = member
        self._is_measuring = False

    def measure(self, partitions: list[Position]) -> None:
        if not self._is_measuring:
            self._is_measuring = True
            self._manager.call_soon(self._measure, {it[:2] for it in partitions})

    async def _measure(self, wanted: set[tuple[str, int]]) -> None:
        ends: list[Position] = []
        try:
            for asking in await self._ask_leaders(wanted):
                ends += [
                    (topic.name, it.partition_index, it.offset, -1, None)
                    for topic in getattr(await asking, "topics", ())
                    for it in topic.partitions
                    if not it.error_code and it.offset >= 0
                ]
        finally:
            self._is_measuring = False
        self._member.ends(ends)

    async def _ask_leaders(self, wanted: set[tuple[str, int]]) -> list[Any]:
        """Returns a future for each."""
        request = MetadataRequest(
            topics=[MetadataRequest.MetadataRequestTopic(name=it) for it in dict(wanted)],
            allow_auto_topic_creation=False,
            max_version=NEWEST["Metadata"],
        )
        for broker in self._link.brokers():
            if (metadata := await self._ask(broker, request)) is not None:
                break
        else:
            return []
        led: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for topic in metadata.topics:
            for it in topic.partitions:
                if (topic.name, it.partition_index) in wanted:
                    led[it.leader_id][topic.name].append(it.partition_index)
        return [
            self._manager.call_soon(self._ask, broker, _list_offsets(led[broker.node_id]))
            for broker in metadata.brokers
            if broker.node_id in led
        ]

    async def _ask(self, broker: Any, request: Any) -> Any:
        """None for no answer."""
        line, manager = Line(), self._manager
        try:
            asking = manager.call_soon(self._link.ask_broker, line, "ends", broker, request)
            return await manager.wait_for(asking, MEASURING_S * 1000)
        except Exception as error:
            log.debug("could not ask broker %s about end offsets: %r", broker.node_id, error)
            return None
        finally:
            line.hang_up()


def _list_offsets(topics: dict[str, list[int]]) -> Any:
    def entry(number: int) -> Any:
        kind = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition
        return kind(partition_index=number, current_leader_epoch=-1, timestamp=_LATEST)

    listed = [(name, list(map(entry, numbers))) for name, numbers in topics.items()]
    return ListOffsetsRequest(replica_id=-1, isolation_level=0, topics=listed, min_version=1)
