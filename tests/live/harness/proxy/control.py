"""The proxy as a test holds it."""

import asyncio
import contextlib
import functools
import itertools
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from harness.proxy.link import Conditions, Link, Network
from harness.proxy.messages import Change, Exchange, api_name, refuse

T = TypeVar("T")
HOST = "127.0.0.1"


def _spelt(port: int) -> bytes:
    return HOST.encode() + port.to_bytes(4, "big")


class Proxy:
    """A context manager. A client that starts from its `bootstrap` never learns a way round it.

    The `bootstrap` that it is given lists every broker. It runs on a thread of its own.
    """

    def __init__(self, bootstrap: str) -> None:
        self._brokers = [int(address.removeprefix(f"{HOST}:")) for address in bootstrap.split(",")]
        self._network = Network()
        self._numbers = itertools.count(1)
        self._servers: list[asyncio.Server] = []
        self._connections: set[asyncio.Task[Any]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> "Proxy":
        self._thread.start()
        self.bootstrap = ",".join(self._call(self._listen(port)) for port in self._brokers)
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            self._loop.call_soon_threadsafe(server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self) -> None:
        """Closes every connection, and each new one."""
        self._network.conditions.cut = True
        self._call(self._close_connections())

    def blackhole(self) -> None:
        """Nothing passes, and nothing closes. As with TCP, what was sent arrives after `heal`."""
        self._network.conditions.silent = True

    def delay(self, ms: float, api: str | None = None) -> None:
        """Adds to every round trip; or each request of `api` takes so long, and others queue."""
        if api is None:
            self._network.conditions.round_trip_s = ms / 1000
        else:
            self._network.conditions.service_s[api_name(api)] = ms / 1000

    def hold(self, api: str) -> None:
        """Such a request, and what follows it on its connection, waits for `heal`."""
        self._network.conditions.held.add(api_name(api))

    def drop_idle(self, ms: float) -> None:
        """A connection that has carried nothing for so long stays open, and never works again."""
        self._network.conditions.idle_limit_s = ms / 1000

    def rewrite(self, api: str, change: Change, times: int = 1) -> None:
        """Calls `change` on the next replies, decoded. The broker has acted on their requests."""
        self._network.conditions.changes[api_name(api)].extend([change] * times)

    def fail(self, api: str, error: int, times: int = 1) -> None:
        """Rewrites the next replies into a broker's refusal with this error code."""
        self.rewrite(api, functools.partial(refuse, error=error), times)

    def unspent(self) -> int:
        """How many replies `rewrite` and `fail` still wait for."""
        return sum(map(len, self._network.conditions.changes.values()))

    def heal(self) -> None:
        """Ends every fault."""
        self._network.conditions = Conditions()

    def requests(self, api: str, since: int = 0) -> list[Exchange]:
        """Those that clients have sent, whether or not they passed."""
        api_name(api)
        return [each for each in self._network.exchanges if each.api == api and each.t >= since]

    def forget(self) -> None:
        """Drops the record of requests, which a long run has no room for."""
        self._network.exchanges = []

    def _call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self, broker_port: int) -> str:
        server = await asyncio.start_server(functools.partial(self._accept, broker_port), HOST, 0)
        self._servers.append(server)
        port = server.sockets[0].getsockname()[1]
        self._network.addresses[_spelt(broker_port)] = _spelt(port)
        return f"{HOST}:{port}"

    def _accept(
        self, broker_port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        async def connect() -> None:
            with contextlib.suppress(ConnectionError):
                broker = await asyncio.open_connection(HOST, broker_port)
                await Link(self._network, next(self._numbers), (reader, writer), broker).run()

        if self._network.conditions.cut:
            writer.close()
            return
        connection = asyncio.create_task(connect())
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _close_connections(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for connection in self._connections:
            connection.cancel()
        if others:
            await asyncio.wait(others, timeout=1)
