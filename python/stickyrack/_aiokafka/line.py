"""One connection of aiokafka's, with its TLS and SASL, that carries our requests."""

import asyncio
import struct
from collections.abc import Awaitable, Callable, Mapping
from io import BytesIO
from typing import Any

from aiokafka.conn import create_conn

from .apis import Api
from .codec import Reader, Writer, parse
from .errors import UNSUPPORTED_VERSION, RefusedError

Address = tuple[str, int]

# A firewall may drop an idle connection without a word, so it is closed first.
IDLE_MS = 3000
_CLIENT_SETTINGS = """
    client_id request_timeout_ms ssl_context security_protocol sasl_mechanism sasl_plain_username
    sasl_plain_password sasl_kerberos_service_name sasl_kerberos_domain_name
    sasl_oauth_token_provider
"""
_REQUEST_HEADER = parse("client_id:str")
_REPLY_HEADER = parse("correlation_id:i32")


class _Exchange:
    """Plays every part that `AIOKafkaConnection.send` asks of a request and its reply."""

    def __init__(self, api: Api, values: Mapping[str, Any]) -> None:
        self._api = api
        self._values = values

    def __repr__(self) -> str:
        return f"{self._api.name}({self._values})"

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> "_Exchange":
        oldest, newest = versions.get(self._api.key, (0, -1))
        self._version = min(newest, self._api.newest)
        if self._version < max(oldest, self._api.oldest):
            raise RefusedError(UNSUPPORTED_VERSION)
        self._is_flexible = self._version >= self._api.flexible_from
        return self

    def build_request_header(self, correlation_id: int, client_id: str | None) -> "_Header":
        header = _Header(0, False)
        header.extend(struct.pack(">hhi", self._api.key, self._version, correlation_id))
        header.structure(_REQUEST_HEADER, {"client_id": client_id})
        if self._is_flexible:
            header.append(0)
        return header

    def encode(self) -> bytes:
        body = Writer(self._version, self._is_flexible)
        body.structure(self._api.request, self._values)
        return bytes(body)

    def parse_response_header(self, data: BytesIO) -> Any:
        return Reader(data, 0, self._is_flexible).structure(_REPLY_HEADER)

    @property
    def RESPONSE_TYPE(self) -> "_Exchange":
        return self

    def decode(self, data: BytesIO) -> Any:
        return Reader(data, self._version, self._is_flexible).structure(self._api.reply)


class _Header(Writer):
    def encode(self) -> bytes:
        return bytes(self)


class Line:
    """It connects when it is needed. Requests go out in the order of the calls."""

    def __init__(
        self, client: Any, locate: Callable[[], Awaitable[Address]], *, is_timed: bool = True
    ) -> None:
        """Without `is_timed`, the caller keeps the deadlines and closes the line when idle."""
        self._client = client
        self._locate = locate
        self._is_timed = is_timed
        self._connection: Any = None
        self._turn = asyncio.Lock()

    async def open(self) -> Any:
        async with self._turn:
            known = self._connection
            # An application that cancels every task also ends the one that reads replies.
            if known is None or not known.connected() or known._read_task.done():
                self.close()
                names = _CLIENT_SETTINGS.split()
                self._connection = await create_conn(
                    *await self._locate(),
                    max_idle_ms=IDLE_MS if self._is_timed else None,
                    **{name: getattr(self._client, f"_{name}") for name in names},
                )
                if not self._is_timed:
                    self._connection._request_timeout = None
            return self._connection

    async def send(self, api: Api, **values: Any) -> Any:
        connection = await self.open()
        try:
            return await connection.send(_Exchange(api, values))
        except asyncio.TimeoutError:
            connection.close()
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
