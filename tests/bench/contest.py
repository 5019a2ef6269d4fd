"""Takes any assignor through a workload in the same way: settle, time, finish the rounds, score."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from matches import CORE, JOINS, RUNNERS, WARM_RUNNERS
from runner import Assignment, Runner, TooSlowError

QUALITY = ("min_load", "max_load", "balance", "remote", "off_leader", "moved", "spread")
MAX_ROUNDS = 10
# Above those of the settling rounds, so that the timed round has the same bytes for everyone.
GENERATION = MAX_ROUNDS + 1
SLOW_MS = 1000


@dataclass(frozen=True)
class Settings:
    seed: int
    seconds: float
    limit_seconds: float
    starts: int


@dataclass
class Outcome:
    ms: float
    is_lower_bound: bool = False
    # None when the rounds did not end within the limit.
    quality: dict[str, int] | None = None
    # In a new process: the first call, and what came before it as the consumer started.
    first_ms: float | None = None
    load_ms: float | None = None
    # The assignor could not settle the group within the limit, and began from our settled result.
    began_from_ours: bool = False


def core(*arguments: object) -> Any:
    """Runs stickyrack-bench and returns what it printed."""
    return json.loads(subprocess.check_output([CORE, *map(str, arguments)]))


class Workload:
    def __init__(self, name: str, settings: Settings, folder: Path) -> None:
        self.name = name
        self._settings = settings
        self._folder = folder
        self._group = core("workload", name, "--seed", settings.seed)
        self._partitions = sum(
            topic if isinstance(topic, int) else len(topic)
            for topic in self._group["topics"].values()
        )
        self._owned = {m["id"]: m.pop("owned", {}) for m in self._group["members"]}
        self._file = self._write("group.json", self._group)
        self._first_start: Assignment | None = None

    def run_core(self) -> Outcome:
        """The core needs no runner: stickyrack-bench takes it through the same steps."""
        settings = self._settings
        timed = core("time", self.name, "--seed", settings.seed, "--seconds", settings.seconds)
        return Outcome(timed["ms"], quality={key: timed[key] for key in (*QUALITY, "rounds")})

    def run(self, side: str, assignor: str, cold: bool) -> Outcome:
        try:
            with self._runner(side, assignor) as runner:
                start = self._settle(runner)
                self._first_start = self._first_start or start
                outcome = self._time(runner, start)
        except TooSlowError:
            if self._first_start is None:
                raise
            start = self._first_start
            with self._runner(side, assignor) as runner:
                outcome = self._time(runner, start)
            outcome.began_from_ours = True
        if cold and not outcome.is_lower_bound:
            outcome.first_ms, outcome.load_ms = self._cold_ms(side, assignor, start, outcome.ms)
        return outcome

    def _runner(self, side: str, assignor: str) -> Runner:
        return Runner(WARM_RUNNERS[side], assignor, self._file)

    def _settle(self, runner: Runner) -> Assignment:
        """What each member owns as the timed round begins."""
        if self.name not in JOINS:
            return self._owned
        *others, joiner = self._owned
        settled, _ = self._finish(runner, {member: {} for member in others}, generation=0)
        return {**settled, joiner: {}}

    def _finish(self, runner: Runner, owned: Assignment, generation: int) -> tuple[Assignment, int]:
        """Plays rounds until nothing is withheld. Returns the result and the number played."""
        seconds_left = self._settings.limit_seconds
        for rounds in range(MAX_ROUNDS):
            held = sum(len(held) for topics in owned.values() for held in topics.values())
            if held == self._partitions:
                return owned, rounds
            played = runner.play(owned, generation + rounds, seconds_left)
            seconds_left -= played.ms / 1000
            owned = played.assignment
        raise TooSlowError

    def _time(self, runner: Runner, start: Assignment) -> Outcome:
        settings = self._settings
        try:
            first = runner.play(start, GENERATION, settings.limit_seconds)
        except TooSlowError:
            return Outcome(settings.limit_seconds * 1000, is_lower_bound=True)
        outcome = Outcome(
            first.ms if self._is_slow(first.ms) else runner.median_ms(settings.seconds)
        )
        try:
            final, later_rounds = self._finish(runner, first.assignment, GENERATION + 1)
        except TooSlowError:
            return outcome
        outcome.quality = {**self._score(start, final), "rounds": 1 + later_rounds}
        return outcome

    @staticmethod
    def _is_slow(ms: float) -> bool:
        """A call this long warms itself up, and is timed once."""
        return ms > SLOW_MS

    def _cold_ms(
        self, side: str, assignor: str, start: Assignment, warm_ms: float
    ) -> tuple[float, float]:
        played = []
        for _ in range(1 if self._is_slow(warm_ms) else self._settings.starts):
            with Runner(RUNNERS[side], assignor, self._file) as runner:
                played.append(runner.play(start, GENERATION, 2 * self._settings.limit_seconds))
        return median(it.ms for it in played), median(it.load_ms for it in played)

    def _score(self, start: Assignment, final: Assignment) -> dict[str, int]:
        members = [{**member, "owned": start[member["id"]]} for member in self._group["members"]]
        before = self._write("before.json", {**self._group, "members": members})
        score = core("score", before, self._write("after.json", final))
        return {key: score[key] for key in QUALITY}

    def _write(self, name: str, value: object) -> Path:
        path = self._folder / name
        path.write_text(json.dumps(value, separators=(",", ":")))
        return path
