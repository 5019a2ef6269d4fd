"""Whether long-lived members' memory stays flat."""

import time
from dataclasses import dataclass
from statistics import median

from harness.member import Member

MIB = 1 << 20
# Runtimes compile and size their heaps for minutes, so a shorter run says nothing about leaks.
SHORTEST_RUN_S = 10 * 60
ALLOWED_GROWTH = 1.10


@dataclass(frozen=True)
class Trend:
    """Median resident size in each quarter of a run."""

    member: str
    quarters_mib: list[float]

    @property
    def flat(self) -> bool:
        """The first quarter is warm-up; the last is held against the second."""
        return self.quarters_mib[3] <= self.quarters_mib[1] * ALLOWED_GROWTH

    def __str__(self) -> str:
        sizes = "".join(f"{size:8.1f}" for size in self.quarters_mib)
        return f"{self.member:<17}{sizes}"


def trend(member: str, sizes: list[int]) -> Trend:
    count = len(sizes)
    quarters = (sizes[count * n // 4 : count * (n + 1) // 4] for n in range(4))
    return Trend(member, [median(quarter) / MIB for quarter in quarters])


class MemoryWatch:
    def __init__(self, members: list[Member]) -> None:
        self._sizes: dict[Member, list[int]] = {member: [] for member in members}
        self._start = time.monotonic()

    def sample(self) -> None:
        for member, sizes in self._sizes.items():
            sizes.append(member.resident_bytes())

    def trends(self) -> list[Trend]:
        return [trend(member.name, sizes) for member, sizes in self._sizes.items()]

    def long_enough(self) -> bool:
        return time.monotonic() - self._start >= SHORTEST_RUN_S
