"""One client connection through the proxy, and the conditions that it runs under."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from harness.base import now_ms
from harness.proxy.messages import Change, Exchange

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
HELD_POLL_S = 0.005


@dataclass
class Conditions:
    cut: bool = False
    silent: bool = False
    round_trip_s: float = 0
    idle_limit_s: float = float("inf")
    service_s: dict[str, float] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)
    changes: dict[str, deque[Change]] = field(default_factory=lambda: defaultdict(deque))


@dataclass
class Network:
    """What the connections of one proxy share."""

    conditions: Conditions = field(default_factory=Conditions)
    exchanges: list[Exchange] = field(default_factory=list)
    # Each broker's host and port as a reply spells them, and ours for it. The two are equally
    # long, so they can be swapped in any version of any reply, without decoding it.
    addresses: dict[bytes, bytes] = field(default_factory=dict)


class Link:
    def __init__(self, network: Network, number: int, client: Stream, broker: Stream) -> None:
        self._network = network
        self._number = number
        self._client, self._broker = client, broker
        self._unanswered: dict[int, Exchange] = {}
        self._last_active = time.monotonic()
        self._forgotten = False

    async def run(self) -> None:
        """Returns when either side has closed."""
        directions = [
            asyncio.create_task(self._carry(self._client[0], self._broker[1], self._request)),
            asyncio.create_task(self._carry(self._broker[0], self._client[1], self._reply)),
        ]
        try:
            ended, _ = await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            for direction in directions:
                direction.cancel()
            self._broker[1].close()

    def _passes(self) -> bool:
        """A firewall forgets an idle connection for good, and tells neither side."""
        now = time.monotonic()
        self._forgotten |= now - self._last_active > self._network.conditions.idle_limit_s
        self._last_active = now
        return not self._forgotten

    async def _carry(
        self,
        source: asyncio.StreamReader,
        sink: asyncio.StreamWriter,
        receive: Callable[[bytes], Callable[[], Awaitable[bytes]]],
    ) -> None:
        """Frames keep their order, and are read on arrival, so that their latencies overlap."""
        flight: asyncio.Queue[tuple[float, Callable[[], Awaitable[bytes]]] | None] = asyncio.Queue()

        async def read() -> None:
            try:
                while True:
                    size = int.from_bytes(await source.readexactly(4), "big")
                    deliver = receive(await source.readexactly(size))
                    if self._passes():
                        due = time.monotonic() + self._network.conditions.round_trip_s / 2
                        flight.put_nowait((due, deliver))
            except (asyncio.IncompleteReadError, ConnectionError):
                flight.put_nowait(None)

        reader = asyncio.create_task(read())
        try:
            while next_frame := await flight.get():
                due, deliver = next_frame
                if due > time.monotonic():
                    await asyncio.sleep(due - time.monotonic())
                await self._while(lambda conditions: conditions.silent)
                frame = await deliver()
                if not sink.is_closing():
                    sink.write(len(frame).to_bytes(4, "big") + frame)
            await self._while(lambda conditions: conditions.silent)
        finally:
            reader.cancel()

    async def _while(self, holds: Callable[[Conditions], bool]) -> None:
        while holds(self._network.conditions):
            await asyncio.sleep(HELD_POLL_S)

    def _request(self, frame: bytes) -> Callable[[], Awaitable[bytes]]:
        exchange = Exchange.begin(frame, self._number)
        self._unanswered[exchange.correlation] = exchange
        self._network.exchanges.append(exchange)

        async def deliver() -> bytes:
            await self._while(lambda conditions: exchange.api in conditions.held)
            if service_s := self._network.conditions.service_s.get(exchange.api):
                await asyncio.sleep(service_s)
            return frame

        return deliver

    def _reply(self, frame: bytes) -> Callable[[], Awaitable[bytes]]:
        async def deliver() -> bytes:
            exchange = self._unanswered.pop(int.from_bytes(frame[:4], "big", signed=True))
            reply = frame
            if changes := self._network.conditions.changes.get(exchange.api):
                reply = exchange.changed(reply, changes.popleft())
            for theirs, ours in self._network.addresses.items():
                reply = reply.replace(theirs, ours)
            exchange.reply_frame = None if exchange.api == "Fetch" else reply
            exchange.answered = now_ms()
            return reply

        return deliver
