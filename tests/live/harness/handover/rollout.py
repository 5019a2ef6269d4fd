"""A rolling update under a steady feed, and what it cost each partition."""

import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness.base import now_ms
from harness.checker import judge
from harness.group import Group
from harness.handover.casts import STOCK_HEARTBEAT_MS, Options
from harness.history import History
from harness.member import Member
from harness.silence import handovers, pauses_ms

PARTITIONS = 24
INTERVAL_MS = 5
NOTICEABLE_MS = 300
# Longer than the burst of heartbeats that follows a rebalance, so that no step profits from it.
CALM_S = 1.2


@dataclass(frozen=True)
class Rollout:
    """Each of `replaced` gets a successor, and then ends. `standing` join first, and stay."""

    name: str
    replaced: Sequence[Options]
    ending: str = "stop"
    standing: Sequence[Options] = ()
    # Whether `standing` join after the others instead, and so do not lead at first.
    standing_follow: bool = False
    latency_ms: int = 0
    # The longest heartbeat interval in the group, over which the steps' phases are spread.
    heartbeat_ms: int = STOCK_HEARTBEAT_MS


@dataclass(frozen=True)
class Move:
    cause: str  # "join", "stop" or "retire"
    client: str  # of the member that joined or ended
    ms: int


@dataclass
class Outcome:
    """Of one or more plays of a rollout. Silences are summed over partitions."""

    plays: int = 0
    moves: list[Move] = field(default_factory=list)
    silence_ms: int = 0
    noticeable_ms: int = 0
    longest_pause_ms: int = 0
    records: int = 0
    watched_ms: int = 0
    repeated: int = 0
    violations: Counter[str] = field(default_factory=Counter)


@contextmanager
def _feeding(group: Group, topic: str) -> Iterator[None]:
    arguments = map(str, (group.cluster.bootstrap, topic, PARTITIONS, INTERVAL_MS))
    with subprocess.Popen([sys.executable, "-m", "harness.handover.feed", *arguments]) as feed:
        try:
            yield
            assert feed.poll() is None, "the feed has failed"
        finally:
            feed.kill()


def _phases_s(rollout: Rollout, seed: int) -> list[float]:
    """One from each equal part of the interval, so that a few steps give the mean."""
    chance, count = random.Random(seed), len(rollout.replaced)
    parts = chance.sample(range(count), count)
    return [(part + chance.random()) / count * rollout.heartbeat_ms / 1000 for part in parts]


def _form(group: Group, rollout: Rollout) -> list[Member]:
    if rollout.standing and not rollout.standing_follow:
        for options in rollout.standing:
            group.join(**options)
    members = [group.start(**options) for options in rollout.replaced]
    group.settle()
    if rollout.standing_follow:
        for options in rollout.standing:
            group.join(**options)
    return members


def play(group: Group, rollout: Rollout, seed: int, outcome: Outcome) -> None:
    """Adds one play to `outcome`."""
    topic = group.create_topic(PARTITIONS, replicas=1)
    if rollout.latency_ms:
        proxy = group.proxy()
        proxy.delay(rollout.latency_ms)
        group.defaults["bootstrap"] = proxy.bootstrap
    members = _form(group, rollout)
    steps: list[tuple[int, str, str]] = []
    phases = zip(_phases_s(rollout, 2 * seed), _phases_s(rollout, 2 * seed + 1), strict=True)
    with _feeding(group, topic):
        group.wait_flowing(records=100)
        for member, options, (before_join, before_end) in zip(
            members, rollout.replaced, phases, strict=True
        ):
            time.sleep(CALM_S + before_join)
            steps.append((now_ms(), "join", member.client))
            group.join(**options)
            time.sleep(CALM_S + before_end)
            steps.append((now_ms(), rollout.ending, member.client))
            getattr(member, rollout.ending)()
            group.settle()
        group.wait_flowing()
    _measure(History(group.journal.folder), steps, outcome)


def _measure(history: History, steps: list[tuple[int, str, str]], outcome: Outcome) -> None:
    start = steps[0][0]
    changes = list(handovers(history, start))
    for change in changes:
        if change.giver != change.taker:
            _, cause, client = max(step for step in steps if step[0] <= change.ended)
            outcome.moves.append(Move(cause, client, change.ms))
    pauses = list(pauses_ms(history, start))
    silences = [*(change.ms for change in changes), *(ms for ms in pauses if ms > NOTICEABLE_MS)]
    outcome.plays += 1
    outcome.silence_ms += sum(silences)
    outcome.noticeable_ms += sum(ms for ms in silences if ms > NOTICEABLE_MS)
    outcome.longest_pause_ms = max(outcome.longest_pause_ms, *pauses)
    outcome.records += len(pauses) + len(changes)
    outcome.watched_ms += sum(pauses) + sum(change.ms for change in changes)
    verdict = judge(history)
    outcome.repeated += verdict.repeated_records
    outcome.violations.update(violation.kind for violation in verdict.violations)
