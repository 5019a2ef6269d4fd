"""Hot partitions that fall to one member, in a group whose members each handle a fixed rate."""

import time
from collections.abc import Sequence

from harness.base import Partition
from harness.group import Group
from harness.member import Member

PROCESS_MS = 20
PARTITIONS_EACH = 3
# One is under half of what a member can do, and three are well over all of it.
HOT_RATE = 22
WINDOW_MS = 1000


class HotGroup:
    """The first client leads. All the partitions that the last one gets turn hot."""

    def __init__(self, group: Group, clients: Sequence[str], balance: str) -> None:
        self.group = group
        group.create_topic(PARTITIONS_EACH * len(clients))
        group.defaults = {"process_ms": PROCESS_MS, "balance": balance}
        if balance == "load":
            group.defaults["load_window_ms"] = WINDOW_MS
        self.producer = group.produce(interval_ms=WINDOW_MS // 2)
        group.join(clients[0])
        others = [group.start(client) for client in clients[1:]]
        self.hot = sorted(group.settle()[others[-1]])[:PARTITIONS_EACH]
        self.producer.extra = dict.fromkeys(self.hot, HOT_RATE)

    def _lag_of(self, partition: Partition) -> int:
        read = max(member.positions.get(partition, 0) for member in self.group.members)
        return max(0, self.producer.ends.get(partition, 0) - read)

    def lag(self, member: Member | None = None) -> int:
        return sum(map(self._lag_of, member.held if member else self.group.partitions()))

    def is_kept_up_with(self) -> bool:
        """No member has more than it can do, and under a second's traffic waits."""
        counts = [len(member.held & set(self.hot)) for member in self.group.members]
        return (
            max(counts) == 1
            and sum(counts) == len(self.hot)
            and self.lag() < HOT_RATE * sum(counts)
        )


def _watch(hot: HotGroup, seconds: int) -> None:
    print("    second" + "".join(f"{member.name:>24}" for member in hot.group.members))
    for second in range(2, seconds + 1, 2):
        time.sleep(2)
        cells = [
            f"{len(it.held & set(hot.hot))} hot, lag {hot.lag(it):>3}" for it in hot.group.members
        ]
        print(f"    {second:>6}" + "".join(f"{cell:>24}" for cell in cells))


def show(unused: Group) -> None:
    """Plays the same traffic under each balance, in groups beside the one that is given."""
    print(f"Three members can each handle {1000 // PROCESS_MS} records a second.")
    print(f"The three partitions of one of them get {HOT_RATE} more a second each.")
    for balance in ("count", "load"):
        folder = unused.journal.folder / balance
        folder.mkdir()
        with Group(unused.cluster, folder) as group:
            window = f", with a window of {WINDOW_MS} ms" if balance == "load" else ""
            print(f"\nbalance={balance}{window}")
            hot = HotGroup(group, ("java", "aiokafka", "kafkajs"), balance)
            _watch(hot, 14)
            if balance == "load":
                group.wait_for(hot.is_kept_up_with, "the lag to go")
                verdict = group.verify()
                print(
                    f"\nAll {verdict.records} records were read, {verdict.repeated_records} twice."
                )
