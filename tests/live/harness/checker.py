"""Judges a run from its logs alone: python -m harness.checker FOLDER.

It knows nothing of stickyrack. The kinds of violation are:

overlap    two live members held one partition at once
stray      a member processed a record of a partition that it did not hold
missed     a record was never processed, or only by a member that could no longer commit it
disorder   a record was processed before an earlier one of its partition; with workers, of its key
duplicate  a record was processed again, though it was committed or its reader had ended cleanly
premature  a record was committed before it had been processed
unowned    a partition had no holder, or changed holders, while nothing was done to the group
dropped    a member lost partitions, or died, though nothing was done to it
"""

import bisect
import math
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.base import Partition
from harness.events import partitions_of
from harness.history import History, Read, Tenure


@dataclass(frozen=True)
class Violation:
    kind: str
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass
class Verdict:
    violations: list[Violation]
    records: int
    tenures: int
    # Not violations where a kill, an eviction or fencing explains them.
    repeated_records: int

    def __str__(self) -> str:
        return (
            f"{self.records} records ({self.repeated_records} repeated), "
            f"{self.tenures} tenures, {len(self.violations)} violations"
        )


class _PartitionCheck:
    def __init__(self, history: History, partition: Partition, careless: Collection[str]) -> None:
        self.history = history
        self.partition = partition
        self.label = f"{partition[0]}-{partition[1]}"
        self.careless = careless
        self.tenures = history.tenures.get(partition, [])
        self.commits = history.commits.get(partition, [])
        self.strays = {
            member: reads for (where, member), reads in history.strays.items() if where == partition
        }
        self.finished = self._finished()
        self.has_workers = any(tenure.has_workers for tenure in self.tenures)
        # Offsets at which a reader finds no record.
        self.gaps = {
            offset
            for event in history.noted("gaps")
            if tuple(event["partition"]) == partition
            for offset in event["offsets"]
        }

    def offsets(self) -> list[int]:
        """Of every read, whoever made it."""
        readings = [*(tenure.reads for tenure in self.tenures), *self.strays.values()]
        return [read.offset for reads in readings for read in reads]

    def _finished(self) -> list[tuple[Read, str]]:
        """The reads that a later owner may rely on, in order of time, and their readers."""
        found = [(read, member) for member, reads in self.strays.items() for read in reads]
        for tenure, successor in zip(self.tenures, [*self.tenures[1:], None], strict=False):
            limit = tenure.heard_until
            if successor and not tenure.clean:
                limit = min(limit, max(tenure.end, successor.start))
            found += [(read, tenure.member) for read in tenure.reads if read.t <= limit]
        return sorted(found, key=lambda entry: entry[0].t)

    def violations(self) -> Iterator[Violation]:
        yield from self._overlaps()
        for member, reads in self.strays.items():
            if member not in self.careless:
                yield Violation("stray", f"{member} processed {self.label} at {reads[0].t}")
        yield from self._duplicates()
        yield from self._disorder()
        yield from self._missed()
        yield from self._premature()
        yield from self._unowned()

    def _overlaps(self) -> Iterator[Violation]:
        latest: Tenure | None = None
        for tenure in self.tenures:
            if (
                latest
                and tenure.start < latest.end
                and self.history.exists(self.partition, tenure.start)
            ):
                yield Violation(
                    "overlap",
                    f"{tenure.member} took {self.label} at {tenure.start}, "
                    f"and {latest.member} held it until {latest.end}",
                )
            if not latest or tenure.end > latest.end:
                latest = tenure

    def _prefix(self, start: int, done: Collection[int]) -> int:
        while start in done or start in self.gaps:
            start += 1
        return start

    def _duplicates(self) -> Iterator[Violation]:
        # The offset after all that members have read and then given up cleanly.
        handed_over = 0
        # What workers have finished beyond that. Only workers skip it, and pass it on.
        beyond: set[int] = set()
        for tenure in self.tenures:
            if tenure.member in self.careless:
                continue
            committed = (commit.offset for commit in self.commits if commit.t < tenure.start)
            floor = max([handed_over, *committed])
            if not tenure.has_workers:
                beyond.clear()
            seen: set[int] = set()
            repeated = []
            for read in tenure.reads:
                if read.offset < floor or read.offset in seen or read.offset in beyond:
                    repeated.append(read.offset)
                seen.add(read.offset)
            if repeated:
                yield Violation(
                    "duplicate",
                    f"{tenure.member}, holding {self.label} from {tenure.start}, "
                    f"repeated {len(repeated)} records from offset {repeated[0]}",
                )
            if not (tenure.clean and tenure.end < math.inf and seen):
                continue
            if tenure.has_workers:
                beyond |= seen
                handed_over = self._prefix(floor, beyond)
            else:
                handed_over = max(handed_over, max(seen) + 1)

    def _disorder(self) -> Iterator[Violation]:
        """Of first reads: within each tenure, and then among all members."""
        readings = [[(read, tenure.member) for read in tenure.reads] for tenure in self.tenures]
        for reading in [*readings, self.finished]:
            seen: set[int] = set()
            # For each key. Plain readers keep the whole partition's order, under ().
            last: dict[str | tuple[()] | None, Read] = {}
            for read, member in reading:
                line = () if read.began is None else read.key
                before = last.setdefault(line, read)
                is_early = read.began is not None and before is not read and read.began < before.t
                is_first = read.offset not in seen and member not in self.careless
                if is_first and (read.offset < before.offset or is_early):
                    yield Violation(
                        "disorder",
                        f"{member} processed offset {read.offset} of {self.label} at {read.t}, "
                        f"{'beside' if is_early else 'after'} offset {before.offset}",
                    )
                    return
                seen.add(read.offset)
                if read.offset > before.offset:
                    last[line] = read

    def _missed(self) -> Iterator[Violation]:
        finished = {read.offset for read, _ in self.finished}
        produced = [
            end
            for event in self.history.noted("produced")
            for topic, number, end in event["ends"]
            if (topic, number) == self.partition and topic not in self.history.deleted
        ]
        if missed := set(range(max([max(finished, default=0), *produced]))) - finished - self.gaps:
            yield Violation(
                "missed", f"{len(missed)} records of {self.label}, from offset {min(missed)}"
            )

    def _premature(self) -> Iterator[Violation]:
        if any(tenure.member in self.careless for tenure in self.tenures):
            return
        times, reached, done = [0], [self._prefix(0, ())], set()
        for read, _ in self.finished:
            times.append(read.t)
            done.add(read.offset)
            start = reached[-1] if self.has_workers else max(reached[-1], read.offset)
            reached.append(self._prefix(start, done))
        for commit in self.commits:
            processed = reached[bisect.bisect_right(times, commit.t) - 1]
            if commit.offset > processed:
                yield Violation(
                    "premature",
                    f"{commit.witness} had {self.label} committed up to {commit.offset} "
                    f"at {commit.t}, and it was processed up to {processed}",
                )
                return

    def _unowned(self) -> Iterator[Violation]:
        for event in self.history.noted("stable"):
            until: int = event["t"]
            since: int = event.get("since", until)
            if self.partition in partitions_of(event) and not any(
                tenure.start <= since and until <= tenure.end for tenure in self.tenures
            ):
                yield Violation("unowned", f"{self.label} between {since} and {until}")


def _dropped(history: History) -> Iterator[Violation]:
    for member, event in history.mishaps:
        if event["event"] == "fatal":
            yield Violation("dropped", f"{member} died at {event['t']}: {event['error']}")
        elif any(history.exists(partition, event["t"]) for partition in partitions_of(event)):
            yield Violation("dropped", f"{member} lost its partitions at {event['t']}")


def judge(history: History, careless: Collection[str] = ()) -> Verdict:
    """`careless` names stock members that are known to rewind, and to let go without a commit.

    Their own repeats and strays pass. Whoever follows one may repeat what it left uncommitted.
    """
    partitions = {*history.tenures, *(partition for partition, _ in history.strays)}
    for event in history.noted("stable"):
        partitions |= partitions_of(event)
    for event in history.noted("produced"):
        partitions |= {(topic, number) for topic, number, _ in event["ends"]}
    checks = [_PartitionCheck(history, partition, careless) for partition in sorted(partitions)]
    offsets = [each.offsets() for each in checks]
    return Verdict(
        violations=[*_dropped(history), *(found for each in checks for found in each.violations())],
        records=sum(map(len, offsets)),
        tenures=sum(map(len, history.tenures.values())),
        repeated_records=sum(len(read) - len(set(read)) for read in offsets),
    )


def check(folder: Path, careless: Collection[str] = ()) -> Verdict:
    return judge(History(folder), careless)


def main() -> None:
    verdict = check(Path(sys.argv[1]))
    for violation in verdict.violations:
        print(violation)
    print(verdict)
    sys.exit(1 if verdict.violations else 0)


if __name__ == "__main__":
    main()
