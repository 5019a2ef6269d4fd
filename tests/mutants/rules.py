"""For each rule, an expression in core/src/member that keeps it, and one that does not."""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    file: str
    expression: str
    mutant: str


RULES = [
    Rule(
        "1: a lost partition's progress is not committed",
        "commits.rs",
        "self.is_dirty && self.fate != Fate::Lost",
        "self.is_dirty",
    ),
    Rule(
        "1: a revocation commits what is finished",
        "holdings.rs",
        "!is_owed && is_flushed(holding)",
        "true",
    ),
    Rule(
        "2: a handover waits for the record in hand",
        "holdings.rs",
        "self.life.holdings.step(is_halted, Stage::Draining(ticket))",
        "self.life.holdings.step(is_halted, Stage::Committing)",
    ),
    Rule(
        "2: it waits for the listener's commits",
        "holdings.rs",
        "it.stage == Stage::Closing && is_flushed(it)",
        "it.stage == Stage::Closing",
    ),
    Rule(
        "2: it keeps its claim meanwhile",
        "holdings.rs",
        "it.fate != Fate::Lost || it.is_assigned",
        "it.fate == Fate::Kept",
    ),
    Rule(
        "2: an eager member gives everything up first",
        "join.rs",
        "self.is_eager() || !life.session.is_member()",
        "!life.session.is_member()",
    ),
    Rule("2: a stuck application loses its partitions", "holdings.rs", "!is_stuck", "true"),
    Rule(
        "3: nothing is delivered after the session",
        "session.rs",
        "self.alive_at.map_or(0, |time| time + config.session())",
        "u64::MAX",
    ),
    Rule(
        "3: nor after the rebalance timeout", "session.rs", "self.awaited_until(config)", "u64::MAX"
    ),
    Rule("4: a passing error is retried", "calls.rs", "return Option::None", "String::new()"),
    Rule("4: an error is not an offset", "holdings.rs", "*code == 0", "true"),
    Rule("4: an error is not a missing topic", "watch.rs", "Self::Unknown", "Self::Missing"),
    Rule(
        "4: a heartbeat that crosses a join is no eviction",
        "session.rs",
        "matches!(self.life.phase, Phase::Joining)",
        "false",
    ),
    Rule("5: every request has a deadline", "calls.rs", "self.is_due(call.deadline)", "false"),
    Rule(
        "5: an idle connection is not trusted",
        "calls.rs",
        "self.is_due(used_at + IDLE_MS)",
        "false",
    ),
    Rule(
        "5: one commit is in flight",
        "commits.rs",
        "self.may_send(Kind::Commit)",
        "self.may_send(Kind::Commit)"
        " || self.life.commits.asked.iter().any(|it| it.request > self.life.commits.sent)",
    ),
    Rule(
        "5: commits go on during a join",
        "commits.rs",
        "matches!(self.life.phase, Phase::Leading(_) | Phase::Syncing(_))",
        "self.is_joining()",
    ),
    Rule(
        "6: nothing is read past a failed listener",
        "holdings.rs",
        "succeeded && it.stage == Stage::Announcing",
        "it.stage == Stage::Announcing",
    ),
    Rule(
        "7: a stop does not wait for a join",
        "machine.rs",
        "life.commits.is_idle()",
        "life.commits.is_idle() && !self.is_joining()",
    ),
    Rule(
        "8: giving partitions up starts round two",
        "join.rs",
        "partitions.binary_search(&key(claim)).is_err()",
        "false",
    ),
    Rule(
        "8: a static member that returns looks for unread partitions",
        "settling.rs",
        "is_return && place != Place::Absent",
        "false",
    ),
    Rule("8: a topic that grows is noticed", "watch.rs", "has_changed && may_ask", "false"),
    Rule(
        "8: a topic that the leader may not describe is read",
        "unseen.rs",
        "!topics.is_empty()",
        "false",
    ),
    Rule(
        "9: a position belongs to one topic id", "watch.rs", "old_id == 0 || old_id == id", "true"
    ),
    Rule(
        "9: no commit while the topic is in doubt",
        "commits.rs",
        "self.life.watch.is_in_doubt()",
        "false",
    ),
    Rule(
        "9: a position does not outlast a missed generation",
        "join.rs",
        "skipped && self.now >= session.awaited_until(config)",
        "false",
    ),
    Rule("10: no transaction begins in a join", "mod.rs", "self.is_quiet()", "false"),
    Rule(
        "10: no join begins in a transaction", "join.rs", "!self.life.round.is_draining()", "true"
    ),
    Rule(
        "workers: a handover waits for the handlers",
        "work.rs",
        "is_busy && self.now < until",
        "false",
    ),
    Rule(
        "workers: what is only read is not finished",
        "machine.rs",
        "if has_workers { &[] } else { finished }",
        "finished",
    ),
    Rule(
        "workers: a successor skips what is finished",
        "holdings.rs",
        "!it.is_empty() && !holding.is_dirty",
        "false",
    ),
    Rule(
        "workers: nothing starts once the session may have lapsed",
        "work.rs",
        "work.books.turn(now, finished, may_deliver)",
        "work.books.turn(now, finished, true)",
    ),
    Rule(
        "workers: nothing starts on a revoked partition",
        "holdings.rs",
        "self.with_books(&partitions, Books::halt)",
        "()",
    ),
    Rule(
        "3: a partition is not read on the strength of a stale claim",
        "join.rs",
        "!are_claims_stale",
        "true",
    ),
    Rule(
        "9: a refused commit does not outlive its spell",
        "holdings.rs",
        "self.life.commits.forget_sent(key(position))",
        "()",
    ),
]
