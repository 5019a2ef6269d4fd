"""What the three clients' members share: arguments, events, commands and processed offsets."""

import json
import logging
import signal
import sys
import threading
import time
from dataclasses import dataclass


@dataclass
class Settings:
    client: str
    bootstrap: str
    group: str
    topics: str
    name: str
    strategy: str | None = None
    stock: bool = False
    migrating: bool = False
    stock_strategy: str | None = None
    rack: str | None = None
    instance_id: str | None = None
    locality: str | None = None
    spread: str | None = None
    weight: str | None = None
    group_file: str | None = None
    protocol: str = "classic"
    remote_assignor: str | None = None
    session_ms: int = 30000
    heartbeat_ms: int = 500
    rebalance_ms: int = 60000
    metadata_ms: int = 2000
    fetch_wait_ms: int = 200
    commit: str = "manual"
    commit_ms: int = 1000
    process_ms: int = 0
    revoke_ms: int = 0

    @classmethod
    def parse(cls, arguments):
        readers = {int: int, bool: {"true": True, "false": False}.__getitem__}
        pairs = (argument.split("=", 1) for argument in arguments)
        return cls(**{key: readers.get(cls.__annotations__[key], str)(text) for key, text in pairs})

    def stickyrack_options(self):
        keys = ("strategy", "locality", "spread", "weight", "group_file", "migrating")
        return {key: getattr(self, key) for key in keys}

    def client_options(self, assignors):
        """The keyword arguments that kafka-python and aiokafka have in common."""
        if self.protocol != "classic":
            raise ValueError(f"{self.client} has no protocol {self.protocol}")
        options = {
            "bootstrap_servers": self.bootstrap.split(","),
            "client_id": self.name,
            "group_id": self.group,
            "group_instance_id": self.instance_id,
            "client_rack": self.rack or "",
            "auto_offset_reset": "earliest",
            "enable_auto_commit": {"auto": True, "manual": False}[self.commit],
            "auto_commit_interval_ms": self.commit_ms,
            "session_timeout_ms": self.session_ms,
            "heartbeat_interval_ms": self.heartbeat_ms,
            "max_poll_interval_ms": self.rebalance_ms,
            "metadata_max_age_ms": self.metadata_ms,
            "fetch_max_wait_ms": self.fetch_wait_ms,
        }
        if names := self.strategy if self.stock else self.stock_strategy:
            chosen = [assignors[name.removeprefix("stock:")] for name in names.split(",")]
            options["partition_assignment_strategy"] = chosen
        return options


class Program:
    def __init__(self):
        self.stopping = False
        self.stats = dict
        self._stall_ms = 0
        self._uncommitted = {}
        self._committed_at = time.monotonic()
        self._output = threading.Lock()

    def start(self, arguments):
        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
        logging.getLogger("stickyrack").setLevel(logging.DEBUG)
        logging.getLogger("stickyrack").addFilter(self._overhear)
        self.settings = Settings.parse(arguments)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "stopping", True))
        threading.Thread(target=self._obey, daemon=True).start()

    def _overhear(self, record):
        """Only stickyrack's log tells of the leader's step, and of a join that changes nothing."""
        if record.funcName == "log_joined":
            self.joined(*(record.args[key] for key in ("generation", "member_id", "protocol")))
        elif record.funcName == "assign":
            self.emit("led", line=record.getMessage())
        return True

    def _obey(self):
        for line in sys.stdin:
            match line.split():
                case ["stats"]:
                    self.emit("stats", stats=self.stats())
                case ["stall", value]:
                    self._stall_ms = int(value)
                case ["revoke_ms" | "process_ms" as key, value]:
                    setattr(self.settings, key, int(value))
        self.stopping = True

    def emit(self, event, **fields):
        with self._output:
            line = json.dumps({"event": event, "t": time.time_ns() // 1_000_000, **fields})
            sys.stdout.write(f"{line}\n")
            sys.stdout.flush()

    def joined(self, generation, member_id, protocol=None):
        self.emit("joined", generation=generation, member_id=member_id, protocol=protocol)

    def changed(self, event, partitions):
        """An `assigned`, `revoking`, `revoked` or `lost` event."""
        pairs = sorted((partition.topic, partition.partition) for partition in partitions)
        if event in ("revoked", "lost"):
            for pair in pairs:
                self._uncommitted.pop(pair, None)
        if pairs:
            self.emit(event, partitions=pairs)

    def processed(self, topic, partition, offset):
        self.emit("record", topic=topic, partition=partition, offset=offset)
        if self.settings.commit == "manual":
            self._uncommitted[topic, partition] = offset + 1

    def take_stall_s(self):
        stall_ms, self._stall_ms = self._stall_ms, 0
        return stall_ms / 1000

    def commit_is_due(self):
        return time.monotonic() - self._committed_at >= self.settings.commit_ms / 1000

    def offsets_to_commit(self):
        self._committed_at = time.monotonic()
        return dict(self._uncommitted)

    def committed(self, offsets):
        for pair, offset in offsets.items():
            if self._uncommitted.get(pair) == offset:
                del self._uncommitted[pair]
        self.emit("committed", offsets=[[*pair, offset] for pair, offset in offsets.items()])
