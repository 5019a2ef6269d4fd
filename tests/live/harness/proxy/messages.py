"""Kafka's messages as the proxy sees them. kafka-python's schemas decode them, when asked."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kafka.protocol import admin, consumer, metadata, producer  # type: ignore[import-untyped]
from kafka.protocol.api_key import ApiKey  # type: ignore[import-untyped]

from harness.base import now_ms

Change = Callable[[Any], None]


def api_name(name: str) -> str:
    """Refuses a misspelt name, with which a fault would never strike."""
    if name not in ApiKey.__members__:
        raise ValueError(f"{name!r} is not a Kafka API, such as 'OffsetCommit'")
    return name


def _decode(name: str, version: int, frame: bytes) -> Any:
    modules = (consumer, metadata, producer, admin)
    schema = next(getattr(module, name) for module in modules if hasattr(module, name))
    return schema.decode(frame, version=version, header=True)


@dataclass
class Exchange:
    """One request and its reply. Times are the wall clock at the proxy, in milliseconds."""

    api: str
    version: int
    correlation: int
    client_id: str
    connection: int
    t: int
    request_frame: bytes
    answered: int | None = None
    reply_frame: bytes | None = None

    @classmethod
    def begin(cls, frame: bytes, connection: int) -> "Exchange":
        key, version, correlation, length = struct.unpack_from(">hhih", frame)
        client_id = frame[10 : 10 + max(length, 0)].decode()
        return cls(ApiKey(key).name, version, correlation, client_id, connection, now_ms(), frame)

    @property
    def request(self) -> Any:
        return _decode(f"{self.api}Request", self.version, self.request_frame)

    @property
    def reply(self) -> Any:
        """None until it has passed, and for a Fetch, whose records are not kept."""
        return self.reply_frame and _decode(f"{self.api}Response", self.version, self.reply_frame)

    def changed(self, reply_frame: bytes, change: Change) -> bytes:
        reply = _decode(f"{self.api}Response", self.version, reply_frame)
        change(reply)
        return bytes(reply.encode(header=True))


def _partitions(reply: Any) -> list[Any]:
    topics = reply.responses if reply.name == "FetchResponse" else reply.topics
    return [partition for topic in topics for partition in topic.partitions]


def refuse(reply: Any, error: int) -> None:
    """Puts the error where a broker would, and takes out what a broker would then not send."""
    match reply.name.removesuffix("Response"):
        case "OffsetFetch":
            for part in reply.groups if reply.version >= 8 else [reply]:
                part.error_code, part.topics = error, []
        case "Fetch":
            for partition in _partitions(reply):
                partition.error_code, partition.records = error, b""
                partition.high_watermark = partition.last_stable_offset = -1
                partition.log_start_offset = partition.preferred_read_replica = -1
        case "ListOffsets":
            for partition in _partitions(reply):
                partition.error_code, partition.offset = error, -1
        case "OffsetCommit" | "TxnOffsetCommit":
            for partition in _partitions(reply):
                partition.error_code = error
        case "Metadata":
            for topic in reply.topics:
                topic.error_code, topic.partitions = error, []
        case "FindCoordinator":
            for part in reply.coordinators if reply.version >= 4 else [reply]:
                part.error_code, part.node_id, part.host, part.port = error, -1, "", -1
        case "SyncGroup":
            reply.error_code, reply.assignment = error, b""
        case "JoinGroup":
            reply.error_code, reply.generation_id, reply.members = error, -1, []
        case _:
            reply.error_code = error
