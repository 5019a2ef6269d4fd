"""The benchmark's tables, in Markdown. A figure that misses its goal is marked."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence

from harness.handover.crowd import MEMBERS, Crowd
from harness.handover.rollout import NOTICEABLE_MS, Outcome

COOPERATIVE = "Kafka's cooperative assignor"
Outcomes = Mapping[str, Outcome]


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join([f"{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), ""])


def _marked(text: str, met: bool) -> str:
    return text if met else f"{text} **missed**"


def _silences(outcomes: Iterable[Outcome], cause: str = "", client: str = "") -> list[int]:
    return sorted(
        move.ms
        for outcome in outcomes
        for move in outcome.moves
        if cause in ("", move.cause) and client in ("", move.client)
    )


def _p99(silences: Sequence[int]) -> int:
    return silences[math.ceil(0.99 * len(silences)) - 1]


def _spread(silences: Sequence[int]) -> str:
    return f"{statistics.median(silences):.0f} / {_p99(silences)}" if silences else "-"


def _share(ours: float, theirs: float, goal: int) -> str:
    times = theirs / max(ours, 1)
    return _marked(f"1/{times:.1f}", times >= goal)


def rollouts(outcomes: Outcomes) -> str:
    heads = [
        "members",
        "moves",
        "by a join, ms",
        "by an end, ms",
        "silence, s",
        f"in gaps over {NOTICEABLE_MS} ms, s",
        "longest kept pause, ms",
        "repeated",
        "violations",
        "record interval, ms",
    ]
    rows = [
        [
            name,
            f"{len(each.moves) / each.plays:.0f}",
            _spread(_silences([each], "join")),
            _spread(_silences([each], "stop") or _silences([each], "retire")),
            f"{each.silence_ms / each.plays / 1000:.1f}",
            f"{each.noticeable_ms / each.plays / 1000:.1f}",
            each.longest_pause_ms,
            each.repeated,
            ", ".join(f"{count} {kind}" for kind, count in each.violations.items()) or 0,
            f"{each.watched_ms / each.records:.1f}",
        ]
        for name, each in outcomes.items()
    ]
    title = "Each rolling update. Moves: median / 99th percentile. Silence: summed over partitions."
    return _table(title, heads, rows)


def goals(outcomes: Outcomes, clients: Sequence[str], stock_defaults: Sequence[str]) -> str:
    """The yardstick of a move is every move under Kafka's cooperative assignor."""
    theirs = _silences([outcomes[COOPERATIVE]])
    median, tail = statistics.median(theirs), _p99(theirs)
    totals = {name: each.silence_ms / each.plays for name, each in outcomes.items()}
    best = min(stock_defaults, key=totals.__getitem__)
    rows = []
    for client in clients:
        stopping, retiring = f"{client}, stop", f"{client}, retire"
        both = [outcomes[stopping], outcomes[retiring]]
        row = [client]
        for cause in ("join", "retire"):
            ours = _silences(both, cause)
            row += [_share(statistics.median(ours), median, 50), _share(_p99(ours), tail, 10)]
        row.append(_share(statistics.median(_silences(both, "stop")), median, 4))
        row.append(_share(totals[stopping], totals[best], 4))
        row.append(_share(totals[retiring], totals[best], 25))
        pause = max(each.longest_pause_ms for each in both)
        rows.append([*row, _marked(f"{pause} ms", pause <= NOTICEABLE_MS)])
    heads = [
        "client",
        "join, median (1/50)",
        "p99 (1/10)",
        "retire, median (1/50)",
        "p99 (1/10)",
        "stop, median (1/4)",
        "update (1/4)",
        "with retire (1/25)",
        f"kept pause ({NOTICEABLE_MS} ms)",
    ]
    title = f"Against the goals. Moves: of {COOPERATIVE}. Updates: of the best default, {best}."
    return _table(title, heads, rows)


def company(outcomes: Outcomes, settings: Sequence[str], clients: Sequence[str]) -> str:
    def cell(setting: str, client: str) -> str:
        sides = [outcomes[f"{setting}, {side}"] for side in ("now", "last release")]
        means = (statistics.mean(_silences([side], client=client)) for side in sides)
        return " / ".join(f"{mean:.0f}" for mean in means)

    def total(setting: str) -> str:
        now, before = (outcomes[f"{setting}, {side}"] for side in ("now", "last release"))
        seconds = [side.silence_ms / side.plays / 1000 for side in (now, before)]
        return _marked("{:.1f} / {:.1f}".format(*seconds), seconds[0] <= seconds[1])

    rows = [[name, *(cell(name, client) for client in clients), total(name)] for name in settings]
    title = "Now / the last release: mean ms of a move as a member of each client is replaced."
    return _table(title, ["setting", *clients, "silence, s"], rows)


def crowd(results: Sequence[Crowd]) -> str:
    heads = [
        "client",
        "generations for its join (2)",
        "failed SyncGroups in it",
        "settled heartbeats a second (2)",
        "most added by a join (15)",
    ]
    rows = [
        [
            each.client,
            _marked(str(each.generations), each.generations <= 2),
            each.failed_syncs,
            _marked(f"{each.settled_beats_per_s:.1f}", round(each.settled_beats_per_s, 1) <= 2),
            _marked(f"{each.added_beats:.0f}", round(each.added_beats) <= 15),
        ]
        for each in results
    ]
    return _table(f"A group of {MEMBERS}.", heads, rows)
