"""Judges a run from its logs alone: python -m harness.checker FOLDER.

It knows nothing of stickyrack. The kinds of violation are:

overlap    two live members held one partition at once
stray      a member processed a record of a partition that it did not hold
missed     a record was never processed
duplicate  a record was processed again, though its last reader had committed it or ended cleanly
unowned    a partition had no holder while the group was stable
dropped    a member lost partitions, or died, though nothing was done to it
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.base import Partition
from harness.events import JOURNAL, MEMBER_SUFFIX, Event, partitions_of, read_events


@dataclass(frozen=True)
class Violation:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass
class Tenure:
    """One live member's unbroken hold on one partition."""

    member: str
    start: int
    end: float = math.inf
    clean: bool = True
    committed: int = 0
    reads: list[int] = field(default_factory=list)


@dataclass
class Verdict:
    violations: list[Violation] = field(default_factory=list)
    records: int = 0
    tenures: int = 0
    # Not violations where a kill, an eviction or fencing explains them.
    repeated_records: int = 0

    def __str__(self) -> str:
        return (
            f"{self.records} records ({self.repeated_records} repeated), "
            f"{self.tenures} tenures, {len(self.violations)} violations"
        )


def _label(partition: Partition) -> str:
    return f"{partition[0]}-{partition[1]}"


class _Run:
    def __init__(self, journal: list[Event]) -> None:
        self.journal = journal
        self.deleted = {e["topic"]: e["t"] for e in journal if e["event"] == "deleted"}
        self.tenures: dict[Partition, list[Tenure]] = defaultdict(list)
        self.read: dict[Partition, set[int]] = defaultdict(set)
        self.verdict = Verdict()

    def report(self, kind: str, detail: str) -> None:
        self.verdict.violations.append(Violation(kind, detail))

    def exists(self, partition: Partition, time: float) -> bool:
        return bool(time < self.deleted.get(partition[0], math.inf))

    def check_overlaps(self) -> None:
        for partition, tenures in self.tenures.items():
            latest = tenures[0]
            for tenure in tenures[1:]:
                if tenure.start < latest.end and self.exists(partition, tenure.start):
                    self.report(
                        "overlap",
                        f"{tenure.member} took {_label(partition)} at {tenure.start}, "
                        f"and {latest.member} held it until {latest.end}",
                    )
                latest = max(latest, tenure, key=lambda candidate: candidate.end)

    def check_duplicates(self) -> None:
        for partition, tenures in self.tenures.items():
            last_reader: dict[int, Tenure] = {}
            for tenure in tenures:
                wrong = []
                for offset in tenure.reads:
                    before = last_reader.get(offset)
                    if before and (before is tenure or before.clean or offset < before.committed):
                        wrong.append((offset, before.member))
                    last_reader[offset] = tenure
                if wrong:
                    first, reader = wrong[0]
                    self.report(
                        "duplicate",
                        f"{tenure.member}, holding {_label(partition)} from {tenure.start}, "
                        f"repeated {len(wrong)} records from offset {first} after {reader}",
                    )

    def check_missed(self) -> None:
        ends = {partition: max(offsets) + 1 for partition, offsets in self.read.items()}
        for event in self._noted("produced"):
            for topic, number, end in event["ends"]:
                if topic not in self.deleted:
                    ends[topic, number] = max(end, ends.get((topic, number), 0))
        for partition, end in ends.items():
            if missed := set(range(end)) - self.read.get(partition, set()):
                self.report(
                    "missed",
                    f"{len(missed)} records of {_label(partition)}, from offset {min(missed)}",
                )

    def check_unowned(self) -> None:
        for event in self._noted("stable"):
            for partition in sorted(partitions_of(event)):
                if not any(t.start <= event["t"] <= t.end for t in self.tenures.get(partition, ())):
                    self.report("unowned", f"{_label(partition)} at {event['t']}")

    def _noted(self, kind: str) -> Iterator[Event]:
        return (event for event in self.journal if event["event"] == kind)


class _Replay:
    """Turns one member's log into tenures.

    An ousted member cannot know that it is out, under any assignor. Its tenures end there, and
    start again when it joins under a new member id, with whatever it still believes that it holds.
    """

    def __init__(self, run: _Run, name: str) -> None:
        self.run = run
        self.name = name
        self.held: set[Partition] = set()
        self.open: dict[Partition, Tenure] = {}
        self.strays: set[Partition] = set()
        self.member_id: str | None = None
        self.ousted = False

    def begin(self, partitions: set[Partition], time: int) -> None:
        self.held |= partitions
        if not self.ousted:
            for partition in partitions - self.open.keys():
                self.open[partition] = Tenure(self.name, time)
                self.run.tenures[partition].append(self.open[partition])

    def end(self, partitions: set[Partition], time: int, *, clean: bool) -> None:
        for partition in partitions & self.open.keys():
            tenure = self.open.pop(partition)
            tenure.end, tenure.clean = time, clean

    def release(self, partitions: set[Partition], time: int, *, clean: bool) -> None:
        self.end(partitions, time, clean=clean)
        self.held = self.held - partitions

    def record(self, partition: Partition, offset: int, time: int) -> None:
        self.run.verdict.records += 1
        self.run.verdict.repeated_records += offset in self.run.read[partition]
        self.run.read[partition].add(offset)
        if partition in self.open:
            self.open[partition].reads.append(offset)
        elif partition not in self.held and partition not in self.strays:
            self.strays.add(partition)
            self.run.report("stray", f"{self.name} processed {_label(partition)} at {time}")

    def apply(self, event: Event) -> None:
        time = event["t"]
        match event["event"]:
            case "assigned":
                self.begin(partitions_of(event), time)
            case "revoked":
                self.release(partitions_of(event), time, clean=True)
            case "stopped":
                self.release(self.held, time, clean=True)
            case "killed":
                self.release(self.held, time, clean=False)
            case "lost":
                partitions = partitions_of(event)
                if not self.ousted and any(self.run.exists(p, time) for p in partitions):
                    self.run.report("dropped", f"{self.name} lost its partitions at {time}")
                self.release(partitions, time, clean=False)
            case "fatal":
                if not self.ousted:
                    self.run.report("dropped", f"{self.name} died at {time}: {event['error']}")
                self.release(self.held, time, clean=False)
            case "ousted":
                self.end(self.held, time, clean=False)
                self.ousted = True
            case "joined":
                if self.ousted and event["member_id"] != self.member_id:
                    self.ousted = False
                    self.begin(self.held, time)
                self.member_id = event["member_id"]
            case "record":
                self.record((event["topic"], event["partition"]), event["offset"], time)
            case "committed":
                for topic, number, offset in event["offsets"]:
                    if tenure := self.open.get((topic, number)):
                        tenure.committed = offset


def check(folder: Path) -> Verdict:
    run = _Run(read_events(folder / JOURNAL)[0])
    for path in sorted(folder.glob(f"*{MEMBER_SUFFIX}")):
        replay = _Replay(run, path.stem)
        faults = [event for event in run.journal if event.get("member") == path.stem]
        # The sort is stable: within a millisecond the log keeps its order, and a fault comes last.
        for event in sorted(read_events(path)[0] + faults, key=lambda event: event["t"]):
            replay.apply(event)
    for tenures in run.tenures.values():
        tenures.sort(key=lambda tenure: (tenure.start, tenure.end))
        run.verdict.tenures += len(tenures)
    run.check_overlaps()
    run.check_duplicates()
    run.check_missed()
    run.check_unowned()
    return run.verdict


def main() -> None:
    verdict = check(Path(sys.argv[1]))
    for violation in verdict.violations:
        print(violation)
    print(verdict)
    sys.exit(1 if verdict.violations else 0)


if __name__ == "__main__":
    main()
