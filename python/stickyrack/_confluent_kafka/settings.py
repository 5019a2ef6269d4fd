"""One configuration, split between librdkafka and the member."""

import math
from collections.abc import Callable, Mapping
from typing import Any, cast

from .._errors import InvalidOptionError
from .._group_file import group_file_path
from .._member import Settings as MemberSettings
from .._options import MemberOptions, for_member

_PREFIX = "stickyrack."
_DEFAULT_HEARTBEAT_MS = 3000
# librdkafka keeps a failed fetch to itself, so only a look shows that a topic was made again.
_LONGEST_METADATA_AGE_MS = 5000
_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_ONLY = {"group.protocol": "classic", "group.protocol.type": "consumer"}
_MEMBERS_OWN = ("session.timeout.ms", "heartbeat.interval.ms", "max.poll.interval.ms")
_POLLED_CALLBACKS = ("error_cb", "stats_cb", "throttle_cb", "on_commit")


class Settings:
    def __init__(self, given: Mapping[str, Any]) -> None:
        values = {**given, **given.get("default.topic.config", {})}
        values.pop("default.topic.config", None)
        self._values = dict(values)
        if values.get("group.id") is None:
            raise ValueError("Failed to create consumer: group.id must be set")
        for key, only in _ONLY.items():
            if (self._text(key) or only).lower() != only:
                raise InvalidOptionError(f"{key}={values[key]} is not supported: expected {only}")

        ours = {key: values.pop(key) for key in list(values) if key.startswith(_PREFIX)}
        options = {
            key.removeprefix(_PREFIX).replace(".", "_"): value for key, value in ours.items()
        }
        self.group_file = group_file_path(options.pop("group_file", None))
        options.pop("migrating", None)
        self.options = for_member(cast(MemberOptions, options))
        strategies = self._text("partition.assignment.strategy") or "range,roundrobin"
        is_migrating = self._flag("stickyrack.migrating", False)
        self.stock_protocols = _items(strategies) if is_migrating else []

        self.group_id = str(values["group.id"])
        self.instance_id = self._text("group.instance.id")
        self.client_id = self._text("client.id") or "rdkafka"
        self.stores = self._flag("enable.auto.offset.store", True)
        self.commits = self._flag("enable.auto.commit", True)
        interval_s = self._time("auto.commit.interval.ms", 5000) / 1000
        self.commit_gap_s = interval_s if self.commits and interval_s > 0 else math.inf
        self.on_commit: Callable[..., object] | None = values.get("on_commit")
        reset = self._text("auto.offset.reset") or self._text("topic.auto.offset.reset")
        self.reset = (reset or "latest").lower()
        self.reads_committed = (self._text("isolation.level") or "").lower() != "read_uncommitted"
        self.fetch_wait_s = self._time("fetch.wait.max.ms", 500) / 1000
        self.stall_s = self._time("max.poll.interval.ms", 300_000) / 1000
        refresh_s = self._time("topic.metadata.refresh.interval.ms", 300_000) / 1000
        self.refresh_s = refresh_s if refresh_s > 0 else 300.0
        self.creates_topics = self._flag("allow.auto.create.topics", False)
        self.ignored_topics = _items(self._text("topic.blacklist") or "")
        for key in _MEMBERS_OWN:
            values.pop(key, None)
        self.client = {**values, "enable.auto.commit": False, "enable.auto.offset.store": False}

    def member(self) -> MemberSettings:
        heartbeat_ms = self._time("heartbeat.interval.ms", _DEFAULT_HEARTBEAT_MS)
        return {
            "instance_id": self.instance_id,
            "rack": self._text("client.rack"),
            "session_ms": self._time("session.timeout.ms", 45_000),
            "rebalance_ms": round(self.stall_s * 1000),
            "heartbeat_ms": None if heartbeat_ms == _DEFAULT_HEARTBEAT_MS else heartbeat_ms,
            "request_ms": self._time("socket.timeout.ms", 60_000),
            "metadata_age_ms": min(self.refresh_s * 1000, _LONGEST_METADATA_AGE_MS),
            "stall_ms": round(self.stall_s * 1000),
            # `Ledger` names the offsets, since stored ones have metadata and `on_commit` is owed.
            "auto_commit_ms": None,
            "offers_eager": False,
        }

    def connection(self) -> dict[str, Any]:
        return {**self.client, "client.id": self.client_id}

    def fetching(self, later: Callable[..., None]) -> dict[str, Any]:
        """An exception from a callback inside librdkafka's `consume` would drop its records."""

        def deferred(callback: Any) -> Any:
            return (lambda *given: later(callback, *given)) if callable(callback) else callback

        polled = {
            key: deferred(self.client[key]) for key in _POLLED_CALLBACKS if key in self.client
        }
        return {**self.client, **polled}

    def scouting(self) -> dict[str, Any]:
        """For a client that only fetches, and says nothing."""
        silent = (*_POLLED_CALLBACKS, "logger", "debug", "statistics.interval.ms")
        kept = {key: value for key, value in self.client.items() if key not in silent}
        return {**kept, "log_level": 0, "auto.offset.reset": "error", "enable.partition.eof": False}

    def token_source(self) -> Callable[[], tuple[str, float, list[tuple[str, str]]]] | None:
        callback, config = self.client.get("oauth_cb"), self._text("sasl.oauthbearer.config")
        if callback is None:
            return None

        def get_token() -> tuple[str, float, list[tuple[str, str]]]:
            token, expiry, *rest = callback(config)
            return token, expiry, list(rest[1].items()) if len(rest) > 1 else []

        return get_token

    def _text(self, key: str) -> str | None:
        value = self._values.get(key)
        return None if value is None else str(value).strip() or None

    def _flag(self, key: str, default: bool) -> bool:
        if (flag := _FLAGS.get((self._text(key) or str(default)).lower())) is None:
            raise InvalidOptionError(f"{key} must be true or false, not {self._values[key]!r}")
        return flag

    def _time(self, key: str, default: int) -> int:
        try:
            return int(float(self._text(key) or default))
        except (ValueError, OverflowError):
            message = f"{key} must be a number of milliseconds, not {self._values[key]!r}"
            raise InvalidOptionError(message) from None


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
