"""One group of all six clients on three brokers, under a producer and seeded faults."""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.base import BUILD, now_ms
from harness.brokers import RACKS, Brokers
from harness.cluster import Cluster
from harness.group import Group
from harness.member import CLIENTS, LANGUAGES, Member
from harness.memory import MemoryWatch
from harness.proxy import Proxy

MOST_VISITORS = 4
MOST_PARTITIONS = 24
# Slow enough that most handovers meet running handlers, and keys that wait for them.
WORKERS: dict[str, Any] = {"workers": 32, "process_ms": 700}
# What a broker answers while a coordinator or a partition's leader moves.
PASSING_ERRORS = {"OffsetFetch": 14, "OffsetCommit": 16, "Heartbeat": 16, "Fetch": 6}


class Soak:
    """One resident of each client lives through the whole run, to show leaks. Visitors come and go.

    Each resident has a proxy, and auto-commits. One of each language has workers, and so does
    every other visitor. Of the other visitors, one in four commits by hand.
    The seed fixes the faults and their victims; their timing is the machine's.
    """

    def __init__(self, brokers: Brokers, group: Group, seed: int, spare_topics: int) -> None:
        self.brokers = brokers
        self.group = group
        self.random = random.Random(seed)
        self.main_topic = group.create_topic(12)
        self.spare_topics = [group.create_topic(2) for _ in range(spare_topics)]
        group.produce(interval_ms=500)
        self.proxies: dict[Member, Proxy] = {}
        for number, client in enumerate(self.random.sample(CLIENTS, len(CLIENTS))):
            proxy = group.proxy()
            rack = RACKS[number % len(RACKS)]
            is_first = all(LANGUAGES[it.client] != LANGUAGES[client] for it in self.proxies)
            workers = WORKERS if is_first else {}
            resident = group.start(client, rack=rack, bootstrap=proxy.bootstrap, **workers)
            self.proxies[resident] = proxy
        self.residents = list(self.proxies)
        self.visitors: list[Member] = []
        self._restarts = 0
        group.settle()

    def deck(self) -> list[Callable[[], str]]:
        """Every fault, shuffled. Each says what it did."""
        faults = [
            self.join,
            self.leave,
            self.retire,
            self.kill,
            self.freeze,
            self.cut_off,
            self.reset_connections,
            self.bad_network,
            self.restart_static,
            self.stampede,
            self.grow,
            self.delete_topic,
            self.restart_broker,
        ]
        return self.random.sample(faults, len(faults))

    def _invite(self, *, static: bool = False) -> Member:
        reader: dict[str, Any] = {
            "commit": self.random.choice(("auto", "auto", "auto", "manual")),
            "process_ms": self.random.choice((0, 20)),
        }
        visitor = self.group.start(
            self.random.choice(CLIENTS),
            rack=self.random.choice(RACKS),
            weight=self.random.choice((50, 100, 100, 200)),
            instance_id=f"pod-{len(self.group.started)}" if static else None,
            **self.random.choice((reader, WORKERS)),
        )
        self.visitors.append(visitor)
        return visitor

    def _take_visitor(self, *, static: bool = False) -> Member:
        """Takes a visitor of that kind off the list, inviting one first if there is none."""
        fitting = [visitor for visitor in self.visitors if bool(visitor.instance_id) == static]
        if not fitting:
            fitting.append(self._invite(static=static))
            self.group.settle()
            self.group.wait_flowing()
        visitor = self.random.choice(fitting)
        self.visitors.remove(visitor)
        return visitor

    def join(self) -> str:
        if len(self.visitors) >= MOST_VISITORS:
            return self.leave()
        return f"{self._invite()} joins"

    def leave(self) -> str:
        visitor = self._take_visitor()
        visitor.stop()
        return f"{visitor} leaves"

    def retire(self) -> str:
        visitor = self._take_visitor()
        visitor.retire()
        return f"{visitor} retires"

    def kill(self) -> str:
        if not self.visitors:
            self._invite()
            self.group.settle()
        visitor = self.visitors.pop(self.random.randrange(len(self.visitors)))
        visitor.kill()
        return f"{visitor} is killed"

    def freeze(self) -> str:
        member = self.random.choice(self.residents + self.visitors)
        member.freeze()
        self.group.settle()
        member.thaw()
        return f"{member} is frozen until it is evicted"

    def cut_off(self) -> str:
        member = self.random.choice(self.residents)
        proxy = self.proxies[member]
        fault = self.random.choice((proxy.cut, proxy.blackhole))
        fault()
        member.oust(connected=False)
        self.group.settle()
        proxy.heal()
        member.expected = True
        return f"{member} is behind a {fault.__name__} until it is evicted"

    def reset_connections(self) -> str:
        """As soon as a resident has asked to rejoin, so that replies are lost in a rebalance."""
        since = now_ms()
        story = self.join()
        self.group.wait_for(
            lambda: any(proxy.requests("JoinGroup", since) for proxy in self.proxies.values()),
            "a resident to rejoin",
        )
        for proxy in self.proxies.values():
            proxy.cut()
            proxy.heal()
        return f"every resident's connections are reset as {story}"

    def bad_network(self) -> str:
        for proxy in self.proxies.values():
            proxy.delay(self.random.choice((20, 100)))
            proxy.delay(200, "OffsetCommit")
            for api, error in PASSING_ERRORS.items():
                proxy.fail(api, error)
        story = self.join()
        self.group.settle()
        self.group.wait_flowing()
        for proxy in self.proxies.values():
            proxy.heal()
        return f"residents meet latency, slow commits and passing errors as {story}"

    def restart_static(self) -> str:
        visitor = self._take_visitor(static=True)
        visitor.stop()
        self.visitors.append(self.group.successor(visitor, topics=list(self.group.topics)))
        return f"{visitor} restarts as the same static member"

    def stampede(self) -> str:
        """Changes that land inside one another's rebalances."""
        victim = self._take_visitor()
        newcomers = [self._invite() for _ in range(1 if len(self.visitors) >= MOST_VISITORS else 2)]
        newcomers[0].wait_event("joined")
        victim.kill()
        return f"{' and '.join(map(str, newcomers))} join, and {victim} is killed meanwhile"

    def grow(self) -> str:
        topic = self.random.choice([self.main_topic, *self.spare_topics])
        if len(self.group.partitions()) >= MOST_PARTITIONS + 2 * len(self.spare_topics):
            return self.join()
        self.group.grow_topic(topic, self.group.topics[topic] + 1)
        return f"{topic} grows to {self.group.topics[topic]} partitions"

    def delete_topic(self) -> str:
        if not self.spare_topics:
            return self.join()
        topic = self.spare_topics.pop()
        self.group.delete_topic(topic)
        return f"{topic} is deleted"

    def restart_broker(self) -> str:
        """Every other time, starting with the first, it is the group's coordinator."""
        node = self.random.choice(self.brokers.ids)
        coordinator = self.group.describe().coordinator
        if self._restarts % 2 == 0:
            node = coordinator
        self._restarts += 1
        since = now_ms()
        self.brokers.stop(node)
        self.group.wait_flowing()
        self.brokers.start(node)
        self.group.wait_for(self.group.cluster.in_sync, "replicas to catch up")
        self.group.settle()
        moved = {member: member.partitions("revoked", since) for member in self.group.members}
        assert not any(moved.values()), f"restarting broker {node} moved {moved}"
        return f"broker {node}{', the coordinator,' if node == coordinator else ''} restarts"


def run(folder: Path, minutes: float, seed: int, session_ms: int = 10_000) -> None:
    """Plays whole decks of faults until the time is up, and at least one. Fails on a violation."""
    with Brokers() as brokers, Group(Cluster(brokers.bootstrap), folder) as group:
        group.defaults["session_ms"] = session_ms
        soak = Soak(brokers, group, seed, spare_topics=1 + min(int(minutes) // 5, 6))
        memory = MemoryWatch(soak.residents)
        start, faults = time.monotonic(), 0
        while not faults or time.monotonic() - start < minutes * 60:
            for fault in soak.deck():
                story = fault()
                # A partition that the group gives back to the workers that are still finishing it
                # looks settled, and yet has a handover to come. Only a new record shows otherwise.
                for _ in range(2):
                    group.settle()
                    group.wait_flowing()
                group.note_stable()
                group.committed()
                for proxy in soak.proxies.values():
                    proxy.forget()
                memory.sample()
                faults += 1
                elapsed = time.monotonic() - start
                print(f"{elapsed:6.0f} s  generation {group.generation:<4} {story}", flush=True)
        trends = memory.trends()
        print("\nResident MiB, median of each quarter of the run:", *trends, sep="\n")
        print(f"\n{faults} faults, {group.generation} generations, {len(group.started)} members")
        print(group.verify())
        growing = [trend.member for trend in trends if not trend.flat]
        assert not (growing and memory.long_enough()), f"memory grows in {growing}"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="ci/soak",
        description=__doc__,
        epilog="ci/soak --long runs the tests marked long instead.",
    )
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--session-ms", type=int, default=10_000, help="longer on a busy machine")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix=f"soak-{args.seed}-", dir=BUILD))
    print(f"Seed {args.seed}; logs in {folder}", flush=True)
    try:
        run(folder, args.minutes, args.seed, args.session_ms)
    except (AssertionError, TimeoutError) as failure:
        sys.exit(f"The soak failed: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
