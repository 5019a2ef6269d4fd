//! Commits: one request in flight, so that no offset overtakes a later one, and the rest merged into the next.

use std::sync::Arc;

use super::calls::Kind;
use super::holdings::{Fate, Holding, Stage, key};
use super::machine::Phase;
use super::{AutoCommit, Command, Level, Member, Position, Request};
use crate::wire::{ErrorCode, check_name};
use crate::{Cause, Error, Result};

/// For how long a member that is ending waits for a commit to get through.
const LAST_COMMIT_MS: u64 = 5_000;

/// One offset of a commit that the application waits for. Those of one token are adjacent.
struct Asked {
    token: u32,
    position: Position,
    at: u64,
    /// The first request that carries it.
    request: u64,
    /// Set when it is known to have failed.
    code: i16,
}

#[derive(Default)]
pub(super) struct Commits {
    asked: Vec<Asked>,
    /// The latest request. Until it has ended, the next one carries its offsets again.
    offsets: Arc<Vec<Position>>,
    /// They are cleared only for the next request, as a driver may answer while it still holds them.
    are_offsets_stored: bool,
    generation: i32,
    sent: u64,
    ended: u64,
    /// Everything finished is to be committed.
    is_wanted: bool,
    tick_at: Option<u64>,
    give_up_at: Option<u64>,
    /// The member is ending, and no commit would get through.
    is_hopeless: bool,
}

impl Commits {
    pub fn has_ended(&self, request: u64) -> bool {
        request <= self.ended
    }

    /// Their time starts again.
    pub fn renew(&mut self, now: u64) {
        self.asked.iter_mut().for_each(|it| it.at = now);
    }

    /// In the latest request.
    pub fn sent_metadata(&self, partition: (&str, i32)) -> Option<&str> {
        self.offsets[self.offsets.binary_search_by(|it| key(it).cmp(&partition)).ok()?].metadata.as_deref()
    }

    /// A spell begins. What an earlier one sent in vain must not go again with this one's commits.
    pub fn forget_sent(&mut self, partition: (&str, i32)) {
        if let Ok(index) = self.offsets.binary_search_by(|it| key(it).cmp(&partition)) {
            Arc::make_mut(&mut self.offsets).remove(index);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.asked.is_empty()
    }
}

impl Member {
    pub(super) fn commit_finished(&mut self, token: Option<u32>) {
        let Some(token) = token else {
            self.life.commits.is_wanted = true;
            return;
        };
        let (commits, holdings) = (&mut self.life.commits, &mut self.life.holdings.all);
        if holdings.iter().any(|it| it.fate == Fate::Lost && it.is_dirty) {
            return self.emit(Command::Committed { token, code: ErrorCode::IllegalGeneration.code() });
        }
        let (count, request) = (commits.asked.len(), commits.sent + 1);
        for holding in holdings.iter_mut().filter(|it| it.fate != Fate::Lost && it.at.offset >= 0) {
            if holding.is_dirty || !commits.has_ended(holding.awaits_commit) {
                (holding.is_dirty, holding.awaits_commit) = (false, request);
                commits.asked.push(Asked {
                    token,
                    position: holding.at.clone(),
                    at: self.now,
                    request,
                    code: 0,
                });
            }
        }
        if commits.asked.len() == count {
            self.emit(Command::Committed { token, code: 0 });
        }
    }

    pub(super) fn commit_offsets(&mut self, token: u32, offsets: &[Position<&str>]) -> Result<()> {
        offsets.iter().try_for_each(|position| check_name("topic", position.topic))?;
        let (commits, holdings) = (&mut self.life.commits, &mut self.life.holdings);
        if commits.asked.last().is_some_and(|last| last.token == token) {
            return Err(Error::input(format!("the commit with token {token} has not ended yet")));
        }
        // The broker would take a commit with no generation as one from outside any group.
        let is_lost = !self.life.session.is_member()
            || offsets.iter().any(|it| holdings.find(key(it)).is_some_and(|it| it.fate == Fate::Lost));
        if is_lost || offsets.is_empty() {
            let error = if offsets.is_empty() { ErrorCode::None } else { ErrorCode::IllegalGeneration };
            self.emit(Command::Committed { token, code: error.code() });
            return Ok(());
        }
        let request = commits.sent + 1;
        for given in offsets {
            let topic = holdings.find(key(given)).map_or_else(
                || given.topic.into(),
                |holding| {
                    holding.awaits_commit = request;
                    // The next tick must not take back what the application has committed.
                    holding.is_dirty &= given.offset < holding.at.offset;
                    if matches!(holding.stage, Stage::Held | Stage::Announcing) && !holding.is_dirty {
                        (holding.at.offset, holding.at.leader_epoch) = (given.offset, given.leader_epoch);
                    }
                    holding.at.topic.clone()
                },
            );
            let metadata = given.metadata.filter(|text| !text.is_empty()).map(Arc::from);
            let Position { partition, offset, leader_epoch, .. } = *given;
            let position = Position { topic, partition, offset, leader_epoch, metadata };
            commits.asked.push(Asked { token, position, at: self.now, request, code: 0 });
        }
        Ok(())
    }

    pub(super) fn commit_if_due(&mut self) {
        let config = &self.life.config;
        let (auto_commit, limit) = (config.auto_commit, config.session() + u64::from(config.request_ms));
        if let AutoCommit::Every(interval) = auto_commit
            && !self.life.holdings.is_empty()
        {
            let next = self.now + u64::from(interval.max(1));
            let tick_at = *self.life.commits.tick_at.get_or_insert(next);
            if self.is_due(tick_at) {
                (self.life.commits.tick_at, self.life.commits.is_wanted) = (Some(next), true);
                self.is_due(next);
            }
        }
        while let Some(&Asked { token, at, .. }) = self.life.commits.asked.first()
            && self.is_due(at + limit)
        {
            self.fail_asked(|it| it.token == token, ErrorCode::RequestTimedOut.code());
        }

        let commits = &self.life.commits;
        let is_owed = |it: &Holding| {
            it.is_due(commits.is_wanted, auto_commit != AutoCommit::Off)
                || (it.fate != Fate::Lost && !commits.has_ended(it.awaits_commit))
        };
        if commits.asked.is_empty() && !self.life.holdings.all.iter().any(is_owed) {
            (self.life.commits.is_wanted, self.life.commits.give_up_at) = (false, None);
            return;
        }
        if self.is_ending() {
            let give_up_at = *self.life.commits.give_up_at.get_or_insert(self.now + LAST_COMMIT_MS);
            if self.life.commits.is_hopeless || self.is_due(give_up_at) {
                return self.give_up_commits();
            }
        }
        // Between JoinGroup and SyncGroup the coordinator refuses commits. And an offset of a topic that
        // has been made again would make the next owner skip records.
        let is_barred = matches!(self.life.phase, Phase::Leading(_) | Phase::Syncing(_))
            || self.life.watch.is_in_doubt()
            || !self.life.session.is_member();
        if !is_barred && self.may_send(Kind::Commit) {
            self.send_commit();
        }
    }

    fn send_commit(&mut self) {
        let (commits, identity) = (&mut self.life.commits, self.life.session.identity.clone());
        let commits_itself = self.life.config.auto_commit != AutoCommit::Off;
        let (is_wanted, ended) = (std::mem::take(&mut commits.is_wanted), commits.ended);
        (commits.sent, commits.generation) = (commits.sent + 1, identity.generation);
        let offsets = Arc::make_mut(&mut commits.offsets);
        if std::mem::take(&mut commits.are_offsets_stored) {
            offsets.clear();
        }
        let holdings = &mut self.life.holdings;
        offsets.retain(|sent| {
            let is_live = |it: &mut Holding| it.fate != Fate::Lost && it.awaits_commit > ended;
            holdings.find(key(sent)).is_some_and(is_live)
        });
        for Asked { position, .. } in &commits.asked {
            put(offsets, position);
            if let Some(holding) = holdings.find(key(position)) {
                holding.awaits_commit = commits.sent;
            }
        }
        // What the application names goes first, and progress past it waits for the next request.
        for holding in &mut holdings.all {
            if holding.is_due(is_wanted, commits_itself) && holding.awaits_commit != commits.sent {
                (holding.is_dirty, holding.awaits_commit) = (false, commits.sent);
                put(offsets, &holding.at);
            }
        }
        // A topic that was missing at the last look may be back by now, with other records at these offsets.
        let is_missing = |it: &Position| self.life.watch.size(&it.topic) == Some(0);
        for position in offsets.extract_if(.., |it| is_missing(it)) {
            if let Some(holding) = holdings.find(key(&position)) {
                holding.is_dirty |= holding.stage == Stage::Reading && holding.at.offset >= 0;
            }
        }
        for asked in commits.asked.iter_mut().filter(|it| is_missing(&it.position)) {
            asked.code = ErrorCode::UnknownTopicOrPartition.code();
        }
        if offsets.is_empty() {
            commits.ended = commits.sent;
            return self.answer_asked(|_| true);
        }
        let offsets = commits.offsets.clone();
        self.send(Kind::Commit, Request::Commit { identity, offsets });
    }

    pub(super) fn committed(&mut self, code: i16, results: &[(Position<&str>, i16)]) {
        use ErrorCode::*;
        let is_final = |code: i16| {
            matches!(
                ErrorCode::of(code),
                None | UnknownTopicOrPartition
                    | UnknownTopicId
                    | OffsetMetadataTooLarge
                    | InvalidCommitOffsetSize
            )
        };
        let codes = || [code].into_iter().chain(results.iter().map(|(_, code)| *code));
        if let Some(code) = codes().find(|&code| !is_final(code)) {
            let has_crossed = self.life.commits.generation != self.identity().generation;
            return match ErrorCode::of(code) {
                IllegalGeneration | UnknownMemberId | RebalanceInProgress if has_crossed => {}
                IllegalGeneration if self.is_joining() => self.back_off_quietly(Kind::Commit),
                RebalanceInProgress => self.back_off_quietly(Kind::Commit),
                error @ (IllegalGeneration | UnknownMemberId) => {
                    self.assignor.on_commit_failure();
                    self.lose_membership(if error == UnknownMemberId {
                        Cause::Removed
                    } else {
                        Cause::MissedGeneration
                    });
                }
                _ if self.fatal_cause(code).is_some() => {
                    self.assignor.on_commit_failure();
                    self.life.commits.is_hopeless = true;
                    self.fail_asked(|_| true, code);
                    self.refused(Kind::Commit, code);
                }
                _ => self.refused(Kind::Commit, code),
            };
        }
        self.life.calls.succeed(Kind::Commit);
        let commits = &mut self.life.commits;
        (commits.ended, commits.give_up_at) = (commits.sent, Option::None);
        commits.are_offsets_stored = true;
        let sent = commits.sent;
        let failed = || results.iter().filter(|(_, code)| *code != 0);
        for asked in commits.asked.iter_mut().filter(|it| it.request <= sent && it.code == 0) {
            let failure = failed().find(|(position, _)| key(position) == key(&asked.position));
            asked.code = failure.map_or(code, |(_, code)| *code);
        }
        self.answer_asked(|it| it.request <= sent);
        for (position, code) in failed() {
            if ErrorCode::of(*code) == OffsetMetadataTooLarge {
                self.note_refused_metadata(key(position));
            }
            if let Some(holding) = self.life.holdings.find(key(position)) {
                holding.is_dirty |= holding.stage == Stage::Reading && holding.at.offset >= 0;
            }
        }
        if let Some((Position { topic, partition, .. }, code)) = failed().next() {
            self.assignor.on_commit_failure();
            self.life.watch.doubt();
            let error = ErrorCode::label(*code);
            self.log(
                Level::Warning,
                format_args!("could not commit {topic:?} partition {partition}: {error}"),
            );
        }
    }

    fn give_up_commits(&mut self) {
        if !std::mem::replace(&mut self.life.commits.is_hopeless, true) {
            self.log(
                Level::Warning,
                "the last commit did not get through, so some records will be read again",
            );
        }
        self.fail_asked(|_| true, ErrorCode::RequestTimedOut.code());
        self.life.commits.ended = self.life.commits.sent + 1;
        self.life.holdings.all.iter_mut().for_each(|it| it.is_dirty = false);
    }

    pub(super) fn fail_commits(&mut self, has_topic: impl Fn(&Arc<str>) -> bool, code: i16) {
        self.fail_asked(|it| has_topic(&it.position.topic), code);
    }

    fn fail_asked(&mut self, has_failed: impl Fn(&Asked) -> bool, code: i16) {
        for commit in self.life.commits.asked.chunk_by_mut(|a, b| a.token == b.token) {
            if commit.iter().any(&has_failed) {
                for asked in commit {
                    asked.code = code;
                    if let Some(holding) = self.life.holdings.find(key(&asked.position)) {
                        holding.is_dirty |= (0..=asked.position.offset).contains(&holding.at.offset);
                    }
                }
            }
        }
        self.answer_asked(|it| it.code != 0);
    }

    fn answer_asked(&mut self, has_ended: impl Fn(&Asked) -> bool) {
        let asked = &mut self.life.commits.asked;
        for commit in asked.chunk_by(|a, b| a.token == b.token).filter(|it| has_ended(&it[0])) {
            let code = commit.iter().map(|it| it.code).find(|&code| code != 0).unwrap_or(0);
            self.commands.push_back(Command::Committed { token: commit[0].token, code });
        }
        asked.retain(|it| !has_ended(it));
    }
}

impl Holding {
    /// Whether its progress belongs in the next commit.
    fn is_due(&self, is_wanted: bool, commits_itself: bool) -> bool {
        let is_last = commits_itself && self.stage == Stage::Committing;
        self.is_dirty
            && self.fate != Fate::Lost
            && (is_last || (is_wanted && self.stage <= Stage::Committing))
    }
}

fn put(offsets: &mut Vec<Position>, position: &Position) {
    match offsets.binary_search_by(|it| key(it).cmp(&key(position))) {
        Ok(index) => offsets[index].clone_from(position),
        Err(index) => offsets.insert(index, position.clone()),
    }
}
