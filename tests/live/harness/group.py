"""One consumer group under a producer: the object that live tests drive."""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from harness.base import DEADLINE_S, Partition, now_ms, unique, wait_for
from harness.checker import Verdict, check
from harness.cluster import Cluster, Description
from harness.events import Journal
from harness.member import Member
from harness.predict import Holdings, predict
from harness.producer import SteadyProducer, send
from harness.proxy import Proxy

T = TypeVar("T")


class Group:
    """A context manager that ends its members and its producer. Logs go to `folder`."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster = cluster
        self.id = unique("group")
        self.journal = Journal(folder)
        self.topics: dict[str, int] = {}
        # Arguments for every member that is started from now on.
        self.defaults: dict[str, Any] = {}
        self.started: list[Member] = []
        self._producer: SteadyProducer | None = None
        self._numbers = itertools.count(1)
        self._proxies = ExitStack()
        self._settled_at = 0

    def __enter__(self) -> "Group":
        return self

    def __exit__(self, *_: object) -> None:
        for member in self.started:
            member.close()
        if self._producer:
            self._producer.stop(flush=False)
        self._proxies.close()

    def proxy(self) -> Proxy:
        """A new proxy, for members that are started with `bootstrap=proxy.bootstrap`."""
        return self._proxies.enter_context(Proxy(self.cluster.bootstrap))

    def create_topic(
        self, partitions: int, *, replicas: int | list[list[int]] = 2, name: str | None = None
    ) -> str:
        name = name or unique("topic")
        self.cluster.create_topic(name, partitions, replicas)
        self.topics[name] = partitions
        return name

    def grow_topic(self, name: str, partitions: int) -> None:
        self.cluster.grow_topic(name, partitions)
        self.topics[name] = partitions

    def delete_topic(self, name: str) -> None:
        del self.topics[name]
        self.journal.write("deleted", topic=name)
        self.cluster.delete_topic(name)

    def partitions(self) -> list[Partition]:
        # The producer's thread calls this too, hence the copy.
        return [(topic, n) for topic, count in self.topics.copy().items() for n in range(count)]

    def produce(self, interval_ms: int = 250) -> SteadyProducer:
        """From now on every partition gets a record at this interval."""
        self._producer = SteadyProducer(self.cluster.bootstrap, self.partitions, interval_ms)
        return self._producer

    def send(self, records: int) -> None:
        """Adds so many records to every partition, now."""
        send(self.cluster.bootstrap, self.partitions(), records)

    def start(self, client: str, *, program: Sequence[str] | None = None, **options: Any) -> Member:
        """Starts a member on all topics, without waiting for it. The first to join leads."""
        required = {
            "client": client,
            "bootstrap": self.cluster.bootstrap,
            "group": self.id,
            "topics": list(self.topics),
            "name": f"{client}-{next(self._numbers)}",
        }
        chosen = required | self.defaults | options
        if chosen.get("stock") and chosen.get("protocol") != "consumer":
            # At its own default a stock member would hold up every rebalance for seconds.
            chosen.setdefault("heartbeat_ms", 500)
        member = Member(self.journal, chosen, program)
        self.started.append(member)
        return member

    def join(self, client: str, **options: Any) -> Member:
        """Starts a member and waits until the group has settled."""
        member = self.start(client, **options)
        self.settle()
        return member

    def successor(self, member: Member, **changes: Any) -> Member:
        """Starts a new process with an ended member's arguments."""
        kept = {key: value for key, value in member.options.items() if key != "name"}
        return self.start(**(kept | changes))

    @property
    def members(self) -> list[Member]:
        """Those that should be in the group now."""
        return [member for member in self.started if member.expected]

    @property
    def generation(self) -> int:
        return max(member.generation or 0 for member in self.members)

    @property
    def leader(self) -> Member:
        """The member on stickyrack that assigned most recently."""
        turns = [(event["t"], member) for member in self.started for event in member.events("led")]
        return max(turns, key=lambda turn: turn[0])[1]

    def holdings(self) -> Holdings:
        return {member: member.held for member in self.members}

    def describe(self) -> Description:
        return self.wait_for(lambda: self.cluster.describe(self.id), "the coordinator")

    def racks(self) -> dict[str, list[list[str]]]:
        return {topic: self.cluster.racks(topic) for topic in self.topics}

    def predict(self, before: Holdings, **options: object) -> Holdings:
        """What the present members should hold, by the core, if they held `before`."""
        return predict(self.racks(), self.members, before, **options)

    def wait_for(
        self, condition: Callable[[], T | None], what: str, timeout_s: float = DEADLINE_S
    ) -> T:
        """Waits as long as every member is running."""

        def guarded() -> T | None:
            for member in self.members:
                if member.process.poll() is not None:
                    raise AssertionError(
                        f"{member} ended while waiting for {what}\n{member.tail()}"
                    )
            return condition()

        return wait_for(guarded, lambda: f"{what}\n{self._state()}", timeout_s)

    def _state(self) -> str:
        lines = [f"logs: {self.journal.folder}", f"coordinator: {self.cluster.describe(self.id)}"]
        lines += [f"{m}: generation {m.generation}, holds {sorted(m.held)}" for m in self.members]
        return "\n".join(lines)

    def _subscribed(self) -> set[Partition]:
        topics = {topic for member in self.members for topic in member.options["topics"]}
        return {partition for partition in self.partitions() if partition[0] in topics}

    def agrees(self) -> bool:
        """Whether the coordinator is stable with just our members, and they hold what it says."""
        if not all(member.events("joined") for member in self.members):
            return False
        description = self.cluster.describe(self.id)
        if not description or not description.stable or len(description.seats) != len(self.members):
            return False
        seats = {seat.instance_id or seat.client_id: seat for seat in description.seats}
        for member in self.members:
            seat = seats.get(member.instance_id or member.name)
            if not seat or seat.partitions != member.held:
                return False
            if description.kind == "classic" and seat.member_id != member.member_id:
                return False
        generations = {member.generation for member in self.members} - {None}
        return description.kind != "classic" or len(generations) <= 1

    def _settled(self) -> bool:
        def covered() -> bool:
            held = [partition for member in self.members for partition in member.held]
            return sorted(held) == sorted(self._subscribed())

        # Holdings may change while the coordinator answers, so they are looked at on both sides.
        return covered() and self.agrees() and covered()

    def settle(self, timeout_s: float = DEADLINE_S) -> Holdings:
        """Waits until the group is stable and each subscribed partition has exactly one holder."""
        self.wait_for(self._settled, "the group to settle", timeout_s)
        self._settled_at = now_ms()
        return self.holdings()

    def note_stable(self) -> None:
        """Tells the checker that every partition must have kept its holder since `settle`."""
        self.journal.write("stable", since=self._settled_at, partitions=sorted(self._subscribed()))

    def committed(self) -> dict[Partition, int]:
        """The broker's offsets for the group. The checker is told, since auto-commit is silent."""
        offsets = self.cluster.committed(self.id)
        self.journal.write("committed", offsets=[[*key, offset] for key, offset in offsets.items()])
        return offsets

    def wait_rebalancing(self) -> None:
        self.wait_for(lambda: not self.describe().stable, "a rebalance to begin")

    def wait_flowing(self, records: int = 1, holdings: Holdings | None = None) -> None:
        """Waits for so many further records from each partition, by default of every member."""
        since = now_ms()

        def flowing(member: Member, partitions: frozenset[Partition]) -> bool:
            # What workers began earlier may be the last of a partition that they are giving up.
            begun = [e for e in member.events("record", since) if e.get("began", since) >= since]
            counts = Counter((e["topic"], e["partition"]) for e in begun)
            return all(counts[partition] >= records for partition in partitions)

        self.wait_for(
            lambda: all(itertools.starmap(flowing, (holdings or self.holdings()).items())),
            "records from every partition",
        )

    def drain(self) -> None:
        """Stops the producer and waits until its last records have been processed."""
        assert self._producer, "nothing was produced"
        producer, subscribed = self._producer, self._subscribed()
        self.wait_for(lambda: subscribed <= producer.ends.keys(), "a record in every partition")
        producer.stop()
        ends = {partition: producer.ends[partition] for partition in subscribed}
        self.journal.write("produced", ends=[[*partition, end] for partition, end in ends.items()])

        def drained() -> bool:
            positions = [member.positions for member in self.members]
            # The last record that workers finish need not be the partition's last.
            if any("workers" in member.options for member in self.started):
                positions = [self.cluster.committed(self.id)]
            return all(any(p.get(key, 0) >= end for p in positions) for key, end in ends.items())

        self.wait_for(drained, "the last records")

    def verify(self, *, careless: Collection[Member] = ()) -> Verdict:
        """Ends a test: drains, and fails on any violation. `judge` explains `careless`."""
        assert all(member.is_stock for member in careless), "no member of ours is excused"
        self.settle()
        self.drain()
        self.note_stable()
        verdict = check(self.journal.folder, [member.name for member in careless])
        found = map(str, verdict.violations[:20])
        assert not verdict.violations, "\n".join([*found, f"logs: {self.journal.folder}"])
        return verdict
