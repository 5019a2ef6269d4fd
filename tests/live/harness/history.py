"""What happened in a run, read from its logs: who held each partition when, and what they read."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.base import Partition
from harness.events import JOURNAL, MEMBER_SUFFIX, Event, partitions_of, read_events


class Read(NamedTuple):
    t: int
    offset: int
    # Only workers tell these: the record's key, and when its handler was called.
    key: str | None = None
    began: int | None = None


@dataclass
class Tenure:
    """One member's unbroken hold on one partition.

    An ousted member cannot know at once that it is out. Its tenure ends when it is ousted, and
    keeps the reads that follow.
    """

    member: str
    start: int
    end: float = math.inf
    clean: bool = True
    # Until when a commit of its could have reached the broker.
    heard_until: float = math.inf
    reads: list[Read] = field(default_factory=list)

    @property
    def has_workers(self) -> bool:
        return any(read.began is not None for read in self.reads[:1])


class Commit(NamedTuple):
    """The broker had accepted this next offset by this time."""

    t: int
    offset: int
    witness: str


class History:
    def __init__(self, folder: Path) -> None:
        self.journal = read_events(folder / JOURNAL)
        self.deleted = {event["topic"]: event["t"] for event in self.noted("deleted")}
        self.tenures: dict[Partition, list[Tenure]] = defaultdict(list)
        self.commits: dict[Partition, list[Commit]] = defaultdict(list)
        # For each partition and member, what it read without holding the partition.
        self.strays: dict[tuple[Partition, str], list[Read]] = defaultdict(list)
        # The `lost` and `fatal` events of members that nobody had ousted.
        self.mishaps: list[tuple[str, Event]] = []
        for event in self.noted("committed"):
            self.note_commit(event, "the broker")
        for path in sorted(folder.glob(f"*{MEMBER_SUFFIX}")):
            replay = _Replay(self, path.stem)
            faults = [event for event in self.journal if event.get("member") == path.stem]
            # The sort is stable: within a millisecond the log keeps its order, and a fault is last.
            for event in sorted(read_events(path) + faults, key=lambda event: event["t"]):
                replay.apply(event)
        for tenures in self.tenures.values():
            tenures.sort(key=lambda tenure: (tenure.start, tenure.end))

    def noted(self, kind: str) -> list[Event]:
        return [event for event in self.journal if event["event"] == kind]

    def exists(self, partition: Partition, time: float) -> bool:
        return bool(time < self.deleted.get(partition[0], math.inf))

    def note_commit(self, event: Event, witness: str) -> None:
        for topic, number, offset in event["offsets"]:
            self.commits[topic, number].append(Commit(event["t"], offset, witness))


class _Replay:
    """Turns one member's log into tenures.

    When an ousted member joins under a new id, it starts anew on whatever it believes it holds.
    """

    def __init__(self, history: History, name: str) -> None:
        self.history = history
        self.name = name
        self.held: dict[Partition, Tenure] = {}
        # The tenure of each partition that it last lost, and when.
        self.lost: dict[Partition, tuple[Tenure, int]] = {}
        self.member_id: str | None = None
        self.ousted = False

    def begin(self, partitions: set[Partition], time: int) -> None:
        for partition in partitions - self.held.keys():
            tenure = self.held[partition] = Tenure(self.name, time)
            self.history.tenures[partition].append(tenure)
            if self.ousted:
                tenure.end, tenure.clean = time, False

    def release(self, partitions: set[Partition], time: int, *, clean: bool) -> None:
        for partition in partitions & self.held.keys():
            tenure = self.held.pop(partition)
            if not clean:
                self.lost[partition] = tenure, time
            if not self.ousted:
                tenure.end, tenure.clean = time, clean

    def oust(self, time: int, *, connected: bool) -> None:
        for tenure in self.held.values():
            tenure.end, tenure.clean = min(time, tenure.end), False
            if not connected:
                tenure.heard_until = min(time, tenure.heard_until)
        self.ousted = True

    def readmit(self, time: int) -> None:
        self.ousted = False
        for partition, tenure in list(self.held.items()):
            if tenure.start == tenure.end:
                # Assigned by the join that readmits it.
                tenure.end, tenure.clean = math.inf, True
            else:
                del self.held[partition]
                self.begin({partition}, time)

    def apply(self, event: Event) -> None:
        time, kind = event["t"], event["event"]
        if kind in ("lost", "fatal") and not self.ousted:
            self.history.mishaps.append((self.name, event))
        match kind:
            case "record":
                partition = (event["topic"], event["partition"])
                read = Read(time, event["offset"], event.get("key"), event.get("began"))
                lost, lost_at = self.lost.get(partition, (None, 0))
                # Nothing can stop a handler that is running when its partition is lost.
                if lost and read.began is not None and read.began < lost_at:
                    lost.reads.append(read)
                elif tenure := self.held.get(partition):
                    tenure.reads.append(read)
                else:
                    self.history.strays[partition, self.name].append(read)
            case "assigned":
                self.begin(partitions_of(event), time)
            case "revoked" | "lost":
                self.release(partitions_of(event), time, clean=kind == "revoked")
            case "stopped" | "killed" | "fatal":
                self.release(set(self.held), time, clean=kind == "stopped")
            case "ousted":
                self.oust(time, connected=event.get("connected", False))
            case "joined":
                if self.ousted and event["member_id"] != self.member_id:
                    self.readmit(time)
                self.member_id = event["member_id"]
            case "committed":
                self.history.note_commit(event, self.name)
