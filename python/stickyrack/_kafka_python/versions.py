"""The newest version of each request that the member sends, and the client's codecs for them."""

import contextlib
from typing import Any

from kafka import errors
from kafka.protocol import admin, consumer, metadata

NEWEST = {
    "DescribeGroups": 5,
    "Fetch": 13,
    "JoinGroup": 9,
    "Metadata": 12,
    "OffsetCommit": 8,
    "OffsetFetch": 8,
    "SyncGroup": 5,
}
_UNCAPPED = ("Heartbeat", "LeaveGroup", "ListOffsets")


def compile_codecs(broker_versions: Any) -> None:
    """The client compiles a codec at its first use, in up to 8 ms. In a new process several of
    those would fall between the last owner's last record and this member's first.
    """
    for name in (*NEWEST, *_UNCAPPED):
        module = next(it for it in (consumer, metadata, admin) if hasattr(it, f"{name}Request"))
        request, response = getattr(module, f"{name}Request"), getattr(module, f"{name}Response")
        with contextlib.suppress(errors.IncompatibleBrokerVersion):
            newest = NEWEST.get(name, request.max_version)
            version = broker_versions.api_version(request, max_version=newest)
            is_flexible = request.flexible_version_q(version)
            request._struct.compiled_encode_into(version, is_flexible, is_flexible)
            response._struct.compiled_decode_from(version, is_flexible, is_flexible, response[None])
