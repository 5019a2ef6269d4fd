//! Each partition's way through the member, from the SyncGroup that gives it until the claim is dropped.
//!
//! | stage | waits for | then, if kept | if it is to go |
//! |---|---|---|---|
//! | `Unasked` | a look at its topic, for the id | OffsetFetch: `Asked` | gone |
//! | `Asked` | its committed offset | `Hold`: `Held` | gone |
//! | `Held` | the listener to be free | `Tell`: `Announcing` | `Closing`; `Drained` if it was told before |
//! | `Announcing` | `Told` | `Start`: `Reading`; `Held` after a failure | `Drained` |
//! | `Reading` | | | `Halt`, `Drain`: `Draining` |
//! | `Draining` | `Drained` | | `Committing`; `Finishing` if there are workers |
//! | `Finishing` | the handlers that are running | | `Committing`; `Lagging` if they are slow |
//! | `Lagging` | the same, while the other partitions go ahead | | `Committing` |
//! | `Committing` | its last commit | | `Drained` |
//! | `Drained` | the listener to be free | | `Tell`: `Telling` |
//! | `Telling` | `Told` | | `Closing` |
//! | `Closing` | the listener's commits | | `Forget`: gone |
//!
//! A partition that is to go never turns back. If the group gives it again, it starts a new spell.

use std::sync::Arc;

use super::calls::{Kind, backoff};
use super::{AutoCommit, Change, Command, Level, Member, Position, Request, Ticket};
use crate::Cause;
use crate::wire::ErrorCode;
use crate::workers::Books;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Unasked,
    Asked,
    Held,
    Announcing,
    Reading,
    Draining(Ticket),
    Finishing { until: u64 },
    Lagging { until: u64 },
    Committing,
    Drained,
    Telling,
    Closing,
}

/// It only ever gets worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Kept,
    Revoked,
    Lost,
}

pub(super) struct Holding {
    /// Where a successor should start.
    pub at: Position,
    /// The offset and the metadata that the group had committed when the spell began.
    pub found: (i64, Option<Arc<str>>),
    pub stage: Stage,
    pub fate: Fate,
    /// Whether the group's latest word gives it to this member.
    pub is_assigned: bool,
    /// `at` has moved since it was last sent in a commit.
    pub is_dirty: bool,
    /// The commit request that carries its latest offset, counting from 1.
    pub awaits_commit: u64,
    /// The last request that its stage waits for. Else commits that keep coming would keep it for ever.
    flushed_by: u64,
    was_announced: bool,
    /// 0 if unknown.
    pub topic_id: u128,
    /// Its topic was made again while it was held, so whatever is committed is from the old one.
    pub starts_anew: bool,
}

impl Holding {
    fn new(topic: Arc<str>, partition: i32, starts_anew: bool) -> Self {
        Self {
            at: Position::new(topic, partition, -1),
            found: (-1, None),
            stage: Stage::Unasked,
            fate: Fate::Kept,
            is_assigned: true,
            is_dirty: false,
            awaits_commit: 0,
            flushed_by: u64::MAX,
            was_announced: false,
            topic_id: 0,
            starts_anew,
        }
    }

    fn is_lagging(&self) -> bool {
        matches!(self.stage, Stage::Lagging { .. })
    }
}

pub(super) fn key<Text: AsRef<str>>(position: &Position<Text>) -> (&str, i32) {
    (position.topic.as_ref(), position.partition)
}

#[derive(Default)]
pub(super) struct Holdings {
    /// Sorted by topic and partition.
    pub all: Vec<Holding>,
    /// The listener's call in progress, and when it began.
    telling: Option<(Ticket, u64)>,
    failed_announcements: u32,
    announce_at: u64,
    silent_ms: u64,
    /// Since when the application has had something to answer for.
    liable_since: Option<u64>,
    /// The member has left, or is leaving, because the application is stuck.
    pub is_stalled: bool,
}

impl Holdings {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn keeps_any(&self) -> bool {
        self.all.iter().any(|it| it.fate == Fate::Kept)
    }

    pub fn is_any_leaving(&self) -> bool {
        self.all.iter().any(|it| it.fate != Fate::Kept)
    }

    /// Whether a join would do well to wait for a partition that is about to go.
    pub fn is_handing_over(&self) -> bool {
        self.all.iter().any(|it| it.fate != Fate::Kept && !it.is_lagging())
    }

    pub fn is_at_rest(&self) -> bool {
        self.all.iter().all(|it| it.fate == Fate::Kept && it.stage == Stage::Reading)
    }

    pub fn find(&mut self, partition: (&str, i32)) -> Option<&mut Holding> {
        let index = self.all.binary_search_by(|it| key(&it.at).cmp(&partition)).ok()?;
        Some(&mut self.all[index])
    }

    fn list(&self, is_listed: impl Fn(&Holding) -> bool) -> Vec<Position> {
        self.all.iter().filter(|it| is_listed(it)).map(|it| it.at.clone()).collect()
    }

    pub fn reading(&self) -> Vec<Position> {
        self.list(|it| it.stage == Stage::Reading)
    }

    /// Those that the application can see as assigned.
    pub fn held(&self) -> impl Iterator<Item = &Position> {
        self.all.iter().filter(|it| it.stage >= Stage::Held && it.fate != Fate::Lost).map(|it| &it.at)
    }

    /// Those that may have a record in hand.
    pub fn started(&self) -> Vec<Position> {
        self.list(|it| matches!(it.stage, Stage::Reading | Stage::Draining(_)))
    }

    pub fn is_telling(&self) -> bool {
        self.telling.is_some()
    }

    /// A partition on its way out is claimed to the end, so that nobody else starts on it.
    pub fn claims(&self) -> Vec<Position> {
        self.list(|it| it.fate != Fate::Lost || it.is_assigned)
    }

    /// Moves the chosen holdings on to `stage`, and lists them.
    fn step(&mut self, is_chosen: impl Fn(&Holding) -> bool, stage: Stage) -> Vec<Position> {
        let chosen = self.all.iter_mut().filter(|it| is_chosen(it));
        let moved = chosen.map(|it| {
            it.stage = stage;
            it.was_announced |= stage == Stage::Announcing;
            it.at.clone()
        });
        moved.collect()
    }

    pub fn doom(&mut self, fate: Fate, has_topic: impl Fn(&Arc<str>) -> bool) {
        for holding in self.all.iter_mut().filter(|it| has_topic(&it.at.topic)) {
            (holding.fate, holding.is_assigned) = (holding.fate.max(fate), false);
        }
    }

    /// `assigned` is sorted, and only of `topics`.
    pub fn reassign(&mut self, assigned: &[(&str, i32)], takes_more: bool, topics: &[Arc<str>]) {
        for holding in &mut self.all {
            let may_stay = takes_more || holding.fate == Fate::Kept;
            holding.is_assigned = may_stay && assigned.binary_search(&key(&holding.at)).is_ok();
            if !holding.is_assigned {
                holding.fate = holding.fate.max(Fate::Revoked);
            }
        }
        let gained = assigned.iter().filter(|&&partition| takes_more && self.find(partition).is_none());
        let gained: Vec<_> = gained
            .filter_map(|&(topic, partition)| {
                let topic =
                    topics.binary_search_by(|it| (**it).cmp(topic)).ok().map(|index| &topics[index])?;
                Some(Holding::new(topic.clone(), partition, false))
            })
            .collect();
        self.all.extend(gained);
        self.all.sort_unstable_by(|a, b| key(&a.at).cmp(&key(&b.at)));
    }

    pub fn note(&mut self, silent_ms: u64, finished: &[Position<&str>]) {
        self.silent_ms = silent_ms;
        for position in finished.iter().filter(|position| position.offset >= 0) {
            if let Some(holding) = self.find(key(position))
                && holding.stage >= Stage::Held
                && holding.at.offset != position.offset
            {
                (holding.at.offset, holding.at.leader_epoch) = (position.offset, position.leader_epoch);
                holding.is_dirty = true;
            }
        }
    }

    pub fn note_drained(&mut self, ticket: Ticket, next: Stage) {
        self.step(|it| it.stage == Stage::Draining(ticket), next);
    }
}

impl Member {
    /// Nothing more is committed for these, as others may have gone further already.
    pub(super) fn lose_holdings(&mut self, has_topic: impl Fn(&Arc<str>) -> bool) {
        let is_in_hand = |it: &Holding| matches!(it.stage, Stage::Draining(_)) && it.fate != Fate::Lost;
        let partitions = self.life.holdings.list(|it| is_in_hand(it) && has_topic(&it.at.topic));
        if !partitions.is_empty() {
            self.emit(Command::Halt { partitions, is_lost: true });
        }
        let lost = self.life.holdings.held().filter(|it| has_topic(&it.topic)).count();
        self.assignor.on_lost(lost);
        self.life.holdings.doom(Fate::Lost, &has_topic);
        self.fail_commits(has_topic, ErrorCode::IllegalGeneration.code());
    }

    /// An application that is stuck must not keep partitions from the others.
    pub(super) fn watch_application(&mut self) {
        let (holdings, config) = (&mut self.life.holdings, &self.life.config);
        let is_liable = if config.stalls_only_in_handover {
            self.life.round.is_draining()
                || holdings.all.iter().any(|it| matches!(it.stage, Stage::Draining(_)))
        } else {
            holdings.all.iter().any(|it| it.stage >= Stage::Held)
        };
        holdings.liable_since = holdings.liable_since.or(Some(self.now)).filter(|_| is_liable);
        let limit = u64::from(config.stall_ms);
        let is_over = |since: Option<u64>| since.is_some_and(|since| self.now - since >= limit);
        let is_silent = holdings.silent_ms >= limit;
        let is_stuck = (is_silent && is_over(holdings.liable_since))
            || is_over(holdings.telling.map(|(_, since)| since));
        if !is_stuck {
            holdings.is_stalled &= is_silent && !config.stalls_only_in_handover;
            return;
        }
        if !std::mem::replace(&mut holdings.is_stalled, true) {
            let line =
                format!("the application has been stuck for over its {} of {limit}", config.names.stall);
            self.log(Level::Warning, line);
            self.lose_membership(Cause::Stalled);
        }
        if self.is_ending() {
            self.life.holdings.telling = None;
            self.life.holdings.step(|it| it.stage >= Stage::Held, Stage::Closing);
        }
    }

    pub(super) fn release_holdings(&mut self) {
        if !self.life.holdings.is_any_leaving() {
            return;
        }
        for fate in [Fate::Lost, Fate::Revoked] {
            let is_halted = |it: &Holding| it.fate == fate && it.stage == Stage::Reading;
            if self.life.holdings.all.iter().any(is_halted) {
                let ticket = self.new_ticket();
                let partitions = self.life.holdings.step(is_halted, Stage::Draining(ticket));
                self.with_books(&partitions, Books::halt);
                self.emit(Command::Halt { partitions: partitions.clone(), is_lost: fate == Fate::Lost });
                self.emit(Command::Drain { ticket, partitions });
            }
        }
        let commits = &self.life.commits;
        let commits_itself = self.life.config.auto_commit != AutoCommit::Off;
        let is_flushed =
            |it: &Holding| it.fate == Fate::Lost || commits.has_ended(it.awaits_commit.min(it.flushed_by));
        for holding in self.life.holdings.all.iter_mut().filter(|it| it.fate != Fate::Kept) {
            let is_owed = commits_itself && holding.is_dirty && holding.fate != Fate::Lost;
            holding.stage = match holding.stage {
                Stage::Held if holding.was_announced => Stage::Drained,
                Stage::Held => Stage::Closing,
                Stage::Committing if !is_owed && is_flushed(holding) => Stage::Drained,
                stage => stage,
            };
            let waits = holding.stage == Stage::Closing || (holding.stage == Stage::Committing && !is_owed);
            holding.flushed_by = if waits { holding.flushed_by.min(holding.awaits_commit) } else { u64::MAX };
        }

        let is_closed = |it: &Holding| it.stage == Stage::Closing && is_flushed(it);
        let forgotten = self.life.holdings.list(is_closed);
        self.life.holdings.all.retain_mut(|holding| {
            let has_gone = is_closed(holding) || (holding.fate != Fate::Kept && holding.stage < Stage::Held);
            if has_gone && holding.is_assigned {
                *holding = Holding::new(holding.at.topic.clone(), holding.at.partition, holding.starts_anew);
                return true;
            }
            !has_gone
        });
        if !forgotten.is_empty() {
            self.with_books(&forgotten, Books::forget);
            self.emit(Command::Forget(forgotten));
        }
        self.tell(Change::Lost, |it| it.stage == Stage::Drained && it.fate == Fate::Lost, Stage::Telling);
        // Round two waits for the slowest of them anyway, so the listener hears of them all at once.
        let is_on_its_way =
            |it: &Holding| it.fate == Fate::Revoked && it.stage < Stage::Drained && !it.is_lagging();
        if !self.life.holdings.all.iter().any(is_on_its_way) {
            self.tell(Change::Revoked, |it| it.stage == Stage::Drained, Stage::Telling);
        }
    }

    pub(super) fn acquire_holdings(&mut self) {
        let is_unlocated = |it: &Holding| it.stage <= Stage::Asked;
        if self.life.holdings.all.iter().any(is_unlocated) && self.may_send(Kind::Offsets) {
            let (watch, mut partitions) = (&self.life.watch, Vec::new());
            for holding in self.life.holdings.all.iter_mut().filter(|it| is_unlocated(it)) {
                if watch.size(&holding.at.topic).is_some() {
                    (holding.stage, holding.topic_id) = (Stage::Asked, watch.identify(&holding.at.topic).0);
                    partitions.push(holding.at.clone());
                }
            }
            if !partitions.is_empty() {
                self.send(Kind::Offsets, Request::Offsets(partitions));
            }
        }
        let is_unannounced = |it: &Holding| it.stage == Stage::Held;
        if self.life.holdings.all.iter().any(is_unannounced) && self.is_due(self.life.holdings.announce_at) {
            self.tell(Change::Assigned, is_unannounced, Stage::Announcing);
        }
    }

    /// Only an answer for that very partition, with no error, says what is committed.
    pub(super) fn located(&mut self, results: &[(Position<&str>, i16)]) {
        let mut held = Vec::new();
        for (position, _) in results.iter().filter(|(_, code)| *code == 0) {
            let Some(holding) = self.life.holdings.find(key(position)) else { continue };
            if holding.stage != Stage::Asked || holding.fate != Fate::Kept {
                continue;
            }
            self.life.commits.forget_sent(key(position));
            let (_, was_recreated) = self.life.watch.identify(position.topic);
            holding.is_dirty =
                std::mem::take(&mut holding.starts_anew) || (was_recreated && position.offset < 0);
            (holding.at.offset, holding.at.leader_epoch) =
                if holding.is_dirty { (0, -1) } else { (position.offset.max(-1), position.leader_epoch) };
            let metadata = position.metadata.filter(|it| !it.is_empty() && !holding.is_dirty);
            (holding.stage, holding.found) = (Stage::Held, (holding.at.offset, metadata.map(Arc::from)));
            if let Some(work) = &mut self.life.work {
                work.books.hold(
                    position.topic,
                    position.partition,
                    holding.at.offset,
                    metadata.unwrap_or_default(),
                );
            }
            held.push(holding.at.clone());
        }
        if !held.is_empty() {
            self.emit(Command::Hold(held));
        }
        let code = results.iter().map(|(_, code)| *code).find(|&code| code != 0);
        match code.map(|code| (ErrorCode::of(code), code)) {
            _ if !self.life.holdings.all.iter().any(|it| it.stage == Stage::Asked) => {
                self.life.calls.succeed(Kind::Offsets);
            }
            // A transaction of the last owner is still open.
            Some((ErrorCode::UnstableOffsetCommit, _)) => self.back_off_quietly(Kind::Offsets),
            Some((_, code)) => {
                self.life.watch.doubt();
                self.refused(Kind::Offsets, code);
            }
            None => self.back_off(Kind::Offsets, "the reply leaves out partitions"),
        }
    }

    fn tell(&mut self, change: Change, is_chosen: impl Fn(&Holding) -> bool, stage: Stage) {
        if self.life.holdings.telling.is_none() && self.life.holdings.all.iter().any(&is_chosen) {
            let ticket = self.new_ticket();
            self.life.holdings.telling = Some((ticket, self.now));
            let partitions = self.life.holdings.step(is_chosen, stage);
            self.emit(Command::Tell { ticket, change, partitions });
        }
    }

    pub(super) fn note_told(&mut self, ticket: Ticket, succeeded: bool) {
        let holdings = &mut self.life.holdings;
        if holdings.telling.take_if(|(open, _)| *open == ticket).is_none() {
            return;
        }
        holdings.step(|it| it.stage == Stage::Telling, Stage::Closing);
        let is_started = |it: &Holding| succeeded && it.stage == Stage::Announcing && it.fate == Fate::Kept;
        let partitions = holdings.step(is_started, Stage::Reading);
        if !holdings.step(|it| it.stage == Stage::Announcing, Stage::Held).is_empty() && !succeeded {
            holdings.announce_at = self.now + backoff(holdings.failed_announcements + 2);
            holdings.failed_announcements = holdings.failed_announcements.saturating_add(1).min(16);
        }
        if !partitions.is_empty() {
            holdings.failed_announcements = 0;
            self.emit(Command::Start(partitions));
        }
    }
}
