"""One member program, from outside: its process and its events."""

import bisect
import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

import psutil

from harness.base import BUILD, DEADLINE_S, ROOT, Partition, wait_for
from harness.events import MEMBER_SUFFIX, Event, Journal, partitions_of, read_lines

LANGUAGES = {
    "java": "java",
    "kafka-python": "python",
    "aiokafka": "python",
    "confluent-kafka": "python",
    "kafkajs": "node",
    "platformatic": "node",
}
RECORD = re.compile(rb'{"event": ?"record"')
CLIENTS = tuple(LANGUAGES)
# Those that the last release ran on.
RELEASED_CLIENTS = tuple(client for client in CLIENTS if client != "confluent-kafka")
# Those whose membership the core runs.
DRIVERS = tuple(client for client in CLIENTS if client != "java")


def released_program(client: str) -> list[str]:
    """The member program of the last release, as `program` takes it."""
    program = BUILD / "release/tests/live/members" / LANGUAGES[client] / "run"
    if not program.exists():
        raise FileNotFoundError(f"{program} is missing: run ci/steps/live release")
    return [str(program)]


def _argument(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(value) if isinstance(value, list | tuple) else str(value)


class Member:
    """`options` are the arguments of README.md; `program` replaces the language's own."""

    def __init__(
        self, journal: Journal, options: Mapping[str, Any], program: Sequence[str] | None = None
    ) -> None:
        self.options = {key: value for key, value in options.items() if value is not None}
        self.name: str = self.options["name"]
        self.client: str = self.options["client"]
        self.rack: str | None = self.options.get("rack")
        self.instance_id: str | None = self.options.get("instance_id")
        # Whether stickyrack has no part in it. A KIP-848 member leaves the assigning to the broker.
        self.is_stock = bool(options.get("stock")) or options.get("protocol") == "consumer"
        # False once the test has ended, frozen or doomed it: the group settles without it.
        self.expected = True
        self._journal = journal
        self._events_path = journal.folder / f"{self.name}{MEMBER_SUFFIX}"
        self._log_path = journal.folder / f"{self.name}.log"
        self._events: dict[str, list[Event]] = {}
        self._bytes_read = 0
        self._unparsed_records: list[bytes] = []
        self._held: set[Partition] = set()
        self._positions: dict[Partition, int] = {}
        program = program or [str(ROOT / "tests/live/members" / LANGUAGES[self.client] / "run")]
        arguments = [f"{key}={_argument(value)}" for key, value in self.options.items()]
        with self._events_path.open("wb") as events, self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, *arguments], stdin=subprocess.PIPE, stdout=events, stderr=log, bufsize=0
            )

    def __repr__(self) -> str:
        return self.name

    def _catch_up(self, *, records: bool = False) -> None:
        """Records are parsed only when they are asked for: a benchmark has thousands a second."""
        lines, self._bytes_read = read_lines(self._events_path, self._bytes_read)
        for line in lines:
            if RECORD.match(line):
                self._unparsed_records.append(line)
            else:
                self._note(json.loads(line))
        if records:
            for line in self._unparsed_records:
                self._note(json.loads(line))
            self._unparsed_records.clear()

    def _note(self, event: Event) -> None:
        self._events.setdefault(event["event"], []).append(event)
        match event["event"]:
            case "assigned":
                self._held |= partitions_of(event)
            case "revoked" | "lost":
                self._held -= partitions_of(event)
            case "stopped" | "fatal":
                self._held.clear()
            case "record":
                self._positions[event["topic"], event["partition"]] = event["offset"] + 1

    def events(self, kind: str, since: int = 0) -> list[Event]:
        """The events of one kind so far, from the time `since` on."""
        self._catch_up(records=kind == "record")
        events = self._events.get(kind, [])
        return events[bisect.bisect_left(events, since, key=lambda event: event["t"]) :]

    def partitions(self, kind: str, since: int = 0) -> set[Partition]:
        """All that the `assigned`, `revoking`, `revoked` or `lost` events name."""
        return {
            partition for event in self.events(kind, since) for partition in partitions_of(event)
        }

    def wait_event(self, kind: str, since: int = 0) -> Event:
        """The first such event. Fails at once if the program ends without it."""

        def found() -> list[Event]:
            ended = self.process.poll() is not None
            events = self.events(kind, since)
            if ended and not events:
                raise AssertionError(f"{self} ended without {kind}\n{self.tail()}")
            return events

        return wait_for(found, lambda: f"{kind} from {self}\n{self.tail()}")[0]

    @property
    def held(self) -> frozenset[Partition]:
        self._catch_up()
        return frozenset(self._held)

    @property
    def positions(self) -> dict[Partition, int]:
        """For each partition that it ever read, the offset after its last record."""
        self._catch_up(records=True)
        return self._positions

    def _last_join(self) -> Event:
        joins = self.events("joined")
        return joins[-1] if joins else {}

    @property
    def generation(self) -> int | None:
        return self._last_join().get("generation")

    @property
    def member_id(self) -> str | None:
        return self._last_join().get("member_id")

    def log(self) -> str:
        """Its standard error."""
        return self._log_path.read_text(errors="replace")

    def tail(self) -> str:
        """Its last words, for a failure's message."""
        fatal = "".join(f"{event['error']}\n" for event in self.events("fatal"))
        return f"{fatal}{self._log_path}:\n{self.log()[-1500:]}"

    def resident_bytes(self) -> int:
        """Without the pages of mapped files, which the kernel drops and reads back as it likes."""
        memory = psutil.Process(self.process.pid).memory_info()
        return int(memory.rss - memory.shared)

    def command(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())

    def stats(self) -> dict[str, float]:
        count = len(self.events("stats"))
        self.command("stats")
        answers = wait_for(lambda: self.events("stats")[count:], f"the counters of {self}")
        return dict(answers[0]["stats"])

    def stop(self) -> None:
        """A clean stop, which must succeed."""
        self.expected = False
        self.process.terminate()
        self.wait_stopped()

    def retire(self) -> None:
        """Hands its partitions over, and then stops."""
        self.expected = False
        self.command("retire")
        self.wait_stopped()

    def wait_stopped(self) -> None:
        self.wait_event("stopped")
        assert self.process.wait(DEADLINE_S) == 0, f"{self} failed to stop\n{self.tail()}"

    def kill(self) -> None:
        self.expected = False
        self.process.kill()
        self.process.wait()
        self._journal.write("killed", member=self.name)

    def oust(self, *, connected: bool = True) -> None:
        """Declares that the broker will drop this member behind its back, by eviction or fencing.

        Until it has joined under a new member id, the checker does not count it as live. Unless it
        is still `connected`, nothing that it reads from now on can be committed.
        """
        self.expected = False
        self._journal.write("ousted", member=self.name, connected=connected)

    def freeze(self, *, until_evicted: bool = True) -> None:
        self.process.send_signal(signal.SIGSTOP)
        if until_evicted:
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)
            self.oust(connected=False)

    def thaw(self) -> None:
        self.expected = True
        self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        if self.process.poll() is None:
            self.kill()
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
