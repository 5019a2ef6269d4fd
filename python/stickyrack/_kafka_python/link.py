"""The member's connections to its coordinator, made with the client's own security settings."""

import contextlib
import random
import time
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.connection import KafkaConnection
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataResponse

from .._member import Lane

# The member keeps every deadline, and hangs up.
_NO_TIMEOUT_MS = 2**31
# How long one broker is given to name the coordinator before the next is asked too.
_HEAD_START_MS = 500
_THROTTLE_CHECK_S = 0.01
# The member has at most one request of each kind in flight.
_MAX_IN_FLIGHT = 16


class Line:
    """One lane's connection, from the search for the coordinator until it is hung up."""

    def __init__(self) -> None:
        self.is_hung_up = False
        self.connections: list[KafkaConnection] = []
        self.ready = Future()

    def is_dead(self) -> bool:
        return bool(self.ready.is_done and (self.ready.failed() or self.ready.value.closed))

    def hang_up(self) -> None:
        self.is_hung_up = True
        self.close_connections()

    def close_connections(self) -> None:
        while self.connections:
            self.connections.pop().close()


class Link:
    """It keeps out of the client's pool, whose back-off would outlast a session."""

    def __init__(self, manager: Any, group_id: str) -> None:
        self._manager = manager
        self._group_id = group_id
        self._address: tuple[str, int] | None = None
        self._lines: dict[Lane, Line] = {}

    def line(self, lane: Lane) -> Line:
        line = self._lines.get(lane)
        if line is None or line.is_dead():
            line = self._lines[lane] = Line()
            line.ready = self._manager.call_soon(self._dial, line, lane)
        return line

    def hang_up(self, lane: Lane, find_again: bool) -> None:
        if find_again:
            self._address = None
        if line := self._lines.pop(lane, None):
            line.hang_up()

    async def ask(self, line: Line, request: Any) -> Any:
        connection = await line.ready
        while connection.paused and not connection.closed:
            await self._manager._net.sleep(_THROTTLE_CHECK_S)
        return await connection.send_request(request, _NO_TIMEOUT_MS)

    async def ask_broker(self, line: Line, name: str, broker: Any, request: Any) -> Any:
        """On a new connection, which is closed with `line`."""
        connection = await self._connect(line, name, broker.host, broker.port)
        return await connection.send_request(request)

    async def _dial(self, line: Line, lane: Lane) -> KafkaConnection:
        address = self._address = self._address or await self._find(line)
        return await self._connect(line, f"coordinator-{lane}", *address)

    async def _connect(self, line: Line, name: str, host: str, port: int) -> KafkaConnection:
        manager = self._manager
        if line.is_hung_up:
            raise errors.Cancelled
        settings = {**manager.config, "max_in_flight_requests_per_connection": _MAX_IN_FLIGHT}
        connection = KafkaConnection(manager._net, name, manager.broker_version_data, **settings)
        line.connections.append(connection)
        node = MetadataResponse.MetadataResponseBroker(name, host, port, None)
        timeout_at = time.monotonic() + settings["request_timeout_ms"] / 1000
        await manager._connect(node, connection, timeout_at=timeout_at)
        return await connection

    async def _find(self, line: Line) -> tuple[str, int]:
        """The first answer counts, so a broker that is silent holds nothing up."""
        found = Future()
        attempts = []
        try:
            for broker in self.brokers():
                attempt = self._manager.call_soon(self._ask_for_coordinator, line, broker)
                attempt.add_callback(lambda answer: found.is_done or found.success(answer))
                attempts.append(attempt)
                await self._wait(attempt, _HEAD_START_MS)
                if found.is_done:
                    break
            while not found.is_done and not all(attempt.is_done for attempt in attempts):
                await self._wait(found, _HEAD_START_MS)
        finally:
            line.close_connections()
        if not found.is_done:
            raise attempts[0].exception
        if found.value.error_code:
            raise errors.for_code(found.value.error_code)
        return found.value.host, found.value.port

    def brokers(self) -> list[Any]:
        """Those that the client is connected to come first, and the bootstrap servers last."""
        cluster, pool = self._manager.cluster, self._manager._conns
        brokers = cluster.brokers()
        random.shuffle(brokers)
        brokers.sort(key=lambda it: not (it.node_id in pool and pool[it.node_id].connected))
        return [*brokers, *cluster.bootstrap_brokers()]

    async def _ask_for_coordinator(self, line: Line, broker: Any) -> Any:
        request = FindCoordinatorRequest(
            key=self._group_id, key_type=0, coordinator_keys=[self._group_id]
        )
        response = await self.ask_broker(line, "coordinator-search", broker, request)
        return response.coordinators[0] if response.coordinators else response

    async def _wait(self, future: Future, timeout_ms: int) -> None:
        """Until it has ended, in whatever way, or the time is up."""
        with contextlib.suppress(Exception):
            await self._manager.wait_for(future, timeout_ms)
