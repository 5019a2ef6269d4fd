"""What a join costs a large group in generations, heartbeats and failed SyncGroups."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base import now_ms
from harness.group import Group
from harness.handover.casts import ours
from harness.handover.rollout import CALM_S

MEMBERS = 30
WATCH_S = 5


@dataclass(frozen=True)
class Crowd:
    """For one client. Its heartbeats are those of whichever of its members sent most."""

    client: str
    generations: int
    failed_syncs: int
    settled_beats_per_s: float
    added_beats: float


def play(group: Group, clients: Sequence[str]) -> list[Crowd]:
    """One member of each client in turn joins as the last of the crowd, and stops again."""
    group.create_topic(4 * MEMBERS, replicas=1)
    proxy = group.proxy()
    group.defaults["bootstrap"] = proxy.bootstrap
    # A few at a time, since a start takes processor time that the others need for heartbeats.
    for number, client in enumerate(itertools.islice(itertools.cycle(clients), MEMBERS - 1)):
        member = group.start(**ours(client))
        if number % 5 == 4:
            member.wait_event("joined")
    group.settle()
    time.sleep(2 * CALM_S)

    since = now_ms()
    time.sleep(WATCH_S)
    beats = proxy.requests("Heartbeat", since)
    rates = {}
    for member in group.members:
        times = [beat.t for beat in beats if beat.client_id == member.name]
        rates[member] = 1000 * (len(times) - 1) / (times[-1] - times[0])

    joins = {}
    added = dict.fromkeys(clients, 0.0)
    for client in clients:
        since, generation = now_ms(), group.generation
        newcomer = group.join(**ours(client))
        time.sleep(2 * CALM_S)
        counts = Counter(beat.client_id for beat in proxy.requests("Heartbeat", since))
        seconds = (now_ms() - since) / 1000
        for member, rate in rates.items():
            added[member.client] = max(added[member.client], counts[member.name] - rate * seconds)
        replies = [sync.reply for sync in proxy.requests("SyncGroup", since)]
        failed = sum(1 for reply in replies if not reply or reply.error_code)
        joins[client] = (group.generation - generation, failed)
        newcomer.stop()
        group.settle()
        time.sleep(CALM_S)
    return [
        Crowd(
            client,
            *joins[client],
            max(rate for member, rate in rates.items() if member.client == client),
            added[client],
        )
        for client in clients
    ]
