"""How long partitions went unread, by the times at which members finished their records."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from harness.base import Partition
from harness.history import History


@dataclass(frozen=True)
class Handover:
    """From one holder's last record to the next one's first. An eager member may follow itself."""

    partition: Partition
    giver: str
    taker: str
    ended: int
    ms: int


def handovers(history: History, since: int = 0) -> Iterator[Handover]:
    for partition, tenures in history.tenures.items():
        reading = [tenure for tenure in tenures if tenure.reads]
        for giver, taker in itertools.pairwise(reading):
            first = taker.reads[0].t
            # A stock client may deliver what it had buffered after it has let go.
            strays = history.strays.get((partition, giver.member), [])
            last = max([giver.reads[-1].t, *(read.t for read in strays if read.t <= first)])
            if first >= since:
                yield Handover(partition, giver.member, taker.member, first, max(first - last, 0))


def pauses_ms(history: History, since: int) -> Iterator[int]:
    """The times between records of a partition that stayed with its holder."""
    for tenures in history.tenures.values():
        for tenure in tenures:
            for earlier, later in itertools.pairwise(tenure.reads):
                if earlier.t >= since:
                    yield later.t - earlier.t
