"""Where things are: brokers, leaders and the coordinator."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from . import apis
from .errors import RefusedError
from .line import Address, Line

# How long one broker has to answer before the next is asked too.
_HEAD_START_S = 0.25

Send = Callable[..., Awaitable[Any]]


class Directory:
    """It learns from the member's own metadata, so a new partition waits for no further request."""

    def __init__(self, client: Any, group_id: str) -> None:
        self._client = client
        self._group_id = group_id
        self._brokers: dict[int, Address] = {}
        self._coordinator: Address | None = None
        self.leaders: dict[tuple[str, int], int] = {}

    def line_to(self, node: int) -> Line:
        async def locate() -> Address:
            if node not in self._brokers:
                raise ConnectionError(f"broker {node} is not in the cluster's metadata")
            return self._brokers[node]

        return Line(self._client, locate)

    def line_to_coordinator(self, *, is_timed: bool) -> Line:
        return Line(self._client, self._find_coordinator, is_timed=is_timed)

    def forget_coordinator(self) -> None:
        self._coordinator = None

    async def describe(self, topics: Iterable[str], send: Send | None = None) -> Any:
        """Creates no topic."""
        reply = await (send or self._ask_any)(
            apis.METADATA,
            topics=[{"id": 0, "name": name} for name in topics],
            creates=False,
            wants_cluster_rights=False,
            wants_rights=False,
        )
        if not reply.brokers:
            raise ConnectionError("the broker knows no brokers yet")
        self._brokers = {broker.node: (broker.host, broker.port) for broker in reply.brokers}
        for topic in reply.topics:
            self.leaders.update(((topic.name, it.number), it.leader) for it in topic.partitions)
        return reply

    async def _find_coordinator(self) -> Address:
        if self._coordinator is None:
            found = await self._ask_any(apis.FIND_COORDINATOR, group=self._group_id, kind=0)
            if found.code:
                raise RefusedError(found.code)
            self._coordinator = (found.host, found.port)
        return self._coordinator

    async def _ask_any(self, api: apis.Api, **values: Any) -> Any:
        """The first answer. The bootstrap servers come last, in case every broker has moved."""
        known = {*self._brokers.values()}
        known = known or {(it.host, it.port) for it in self._client.cluster.brokers()}
        untried = [it[:2] for it in self._client.hosts if it[:2] not in known]
        untried += random.sample(sorted(known), len(known))
        asking: set[asyncio.Task[Any]] = set()
        try:
            while True:
                if untried:
                    asking.add(asyncio.create_task(self._ask(untried.pop(), api, values)))
                done, asking = await asyncio.wait(
                    asking,
                    timeout=_HEAD_START_S if untried else None,
                    return_when=asyncio.FIRST_COMPLETED,
                )
                answered = [task for task in done if not task.exception()]
                if answered or not (untried or asking):
                    return (answered or list(done))[0].result()
        finally:
            for task in asking:
                task.cancel()

    async def _ask(self, address: Address, api: apis.Api, values: dict[str, Any]) -> Any:
        async def locate() -> Address:
            return address

        line = Line(self._client, locate)
        try:
            return await line.send(api, **values)
        finally:
            line.close()
