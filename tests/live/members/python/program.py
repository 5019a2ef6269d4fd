"""What the three clients' members share: arguments, events, commands and processed offsets."""

import json
import logging
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass


def now_ms():
    return time.time_ns() // 1_000_000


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
    host: str | None = None
    group_file: str | None = None
    balance: str | None = None
    costs: str | None = None
    load_window_ms: int | None = None
    workers: int | None = None
    order: str | None = None
    stuck_key: str | None = None
    isolation: str | None = None
    protocol: str = "classic"
    remote_assignor: str | None = None
    session_ms: int = 30000
    heartbeat_ms: int | None = None
    rebalance_ms: int = 60000
    metadata_ms: int = 2000
    fetch_wait_ms: int = 200
    commit: str = "auto"
    commit_ms: int | None = None
    read: str = "batch"
    process_ms: int = 0
    revoke_ms: int = 0

    def __post_init__(self):
        if self.commit not in ("auto", "manual") or self.read not in ("batch", "record"):
            raise ValueError(f"there is no commit={self.commit} with read={self.read}")
        if self.workers is None and (self.order or self.stuck_key):
            raise ValueError("order and stuck_key need workers")

    @classmethod
    def parse(cls, arguments):
        readers = {int: int, int | None: int, bool: {"true": True, "false": False}.__getitem__}
        pairs = (argument.split("=", 1) for argument in arguments)
        return cls(**{key: readers.get(cls.__annotations__[key], str)(text) for key, text in pairs})

    def stickyrack_options(self):
        keys = ("strategy", "locality", "spread", "weight", "host", "group_file", "migrating")
        return {key: getattr(self, key) for key in (*keys, "balance", "costs", "load_window_ms")}

    def worker_options(self):
        return {"concurrency": self.workers, "order": self.order}

    def handling_s(self, key):
        """How long the workers' handler takes. `None` is for ever."""
        is_stuck = self.stuck_key is not None and key == self.stuck_key.encode()
        return None if is_stuck else self.process_ms / 1000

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
            "enable_auto_commit": self.commit == "auto",
            "auto_commit_interval_ms": self.commit_ms,
            "session_timeout_ms": self.session_ms,
            "heartbeat_interval_ms": self.heartbeat_ms,
            "max_poll_interval_ms": self.rebalance_ms,
            "metadata_max_age_ms": self.metadata_ms,
            "isolation_level": self.isolation,
            "fetch_max_wait_ms": self.fetch_wait_ms,
        }
        if names := self.strategy if self.stock else self.stock_strategy:
            chosen = [assignors[name.removeprefix("stock:")] for name in names.split(",")]
            options["partition_assignment_strategy"] = chosen
        return {key: value for key, value in options.items() if value is not None}


class Program:
    def __init__(self):
        self.stop = threading.Event()
        self._attachment = None
        self._stall_ms = 0
        self._uncommitted = {}
        self._committed_at = time.monotonic()

    def start(self, arguments):
        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s")
        logging.getLogger("stickyrack").setLevel(logging.DEBUG)
        logging.getLogger("stickyrack").addFilter(self._overhear)
        self.settings = Settings.parse(arguments)
        signal.signal(signal.SIGTERM, self._stop)
        threading.Thread(target=self._obey, daemon=True).start()

    def attached(self, attachment):
        """The `stats` and `retire` commands go to what `attach` returned."""
        self._attachment = attachment

    @property
    def stopping(self):
        return self.stop.is_set()

    def _stop(self, *_):
        self.stop.set()

    def _overhear(self, record):
        """Only stickyrack's log tells of the leader's step, and of a join that changes nothing."""
        if "joined generation" in record.msg:
            self.joined(*(record.args[key] for key in ("generation", "member_id", "protocol")))
        elif ": members=" in record.getMessage():
            self.emit("led", line=record.getMessage())
        return True

    def _obey(self):
        for line in sys.stdin:
            match line.split():
                case ["stats"]:
                    self.emit("stats", stats=self._attachment.stats() if self._attachment else {})
                case ["retire"]:
                    self._attachment.retire().add_done_callback(self._stop)
                case ["stall", value]:
                    self._stall_ms = int(value)
                case ["revoke_ms" | "process_ms" as key, value]:
                    setattr(self.settings, key, int(value))
        self._stop()

    def emit(self, event, **fields):
        """One write, so that the lines of several threads do not mix."""
        line = json.dumps({"event": event, "t": now_ms(), **fields})
        os.write(sys.stdout.fileno(), f"{line}\n".encode())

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

    def handle(self, topic, partition, offset, key):
        """The handler of workers on threads."""
        began = now_ms()
        if (seconds := self.settings.handling_s(key)) is None:
            threading.Event().wait()
        elif seconds:
            time.sleep(seconds)
        self.handled(topic, partition, offset, key, began)

    def handled(self, topic, partition, offset, key, began):
        text = None if key is None else key.decode(errors="replace")
        self.emit("record", topic=topic, partition=partition, offset=offset, key=text, began=began)

    def take_stall_s(self):
        stall_ms, self._stall_ms = self._stall_ms, 0
        return stall_ms / 1000

    def commit_is_due(self):
        return time.monotonic() - self._committed_at >= (self.settings.commit_ms or 1000) / 1000

    def offsets_to_commit(self):
        self._committed_at = time.monotonic()
        return dict(self._uncommitted)

    def committed(self, offsets):
        for pair, offset in offsets.items():
            if self._uncommitted.get(pair) == offset:
                del self._uncommitted[pair]
        self.emit("committed", offsets=[[*pair, offset] for pair, offset in offsets.items()])
