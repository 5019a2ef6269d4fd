//! The member's transitions: where each event goes, and what follows from the state that it leaves.
//!
//! ```text
//!            Start                a join is wished, and nothing holds it back
//!   Ended ──────────► Resting ─────────────────────────────► Joining ◄─┐ no answer, or a passing error
//!     ▲               │ ▲ ▲ ▲                                 │  │ └───┘
//!     │  nothing is   │ │ │ └──────── lost ───────────────────┘  │ JoinGroup's reply
//!     │  held, and it │ │ │                                      ▼
//!     │  is to go     │ │ │ SyncGroup's reply               Leading (the leader only: awaits metadata)
//!     │               ▼ │ └──────────────────── Syncing ◄────────┘
//!     └──────────── Leaving
//! ```
//!
//! Heartbeats, commits and each partition's handover go on in every phase but `Leaving` and `Ended`.

use std::sync::Arc;

use super::calls::Kind;
use super::holdings::Fate;
use super::{Body, Command, Event, Failure, Joined, Lane, Level, Life, Member, NEVER, Request};
use crate::wire::{ErrorCode, check_name};
use crate::{Cause, Error, Result};

/// The longest wait for LeaveGroup's answer. Without one the group waits for the session instead.
const LEAVE_MS: u64 = 2_000;

#[derive(Default)]
pub(super) enum Phase {
    #[default]
    Ended,
    /// Between joins, inside the group or outside it.
    Resting,
    Joining,
    Leading(Joined),
    /// The request is kept, to be sent again if it gets no answer.
    Syncing(Request),
    Leaving {
        until: u64,
    },
}

/// What the application, or a fatal error, wants of the member.
#[derive(Default)]
pub(super) enum Goal {
    #[default]
    Read,
    /// It becomes `End` when the group has taken the partitions, or has failed to by `until`.
    Retire {
        until: u64,
    },
    End {
        leaves: bool,
        failure: Option<Failure>,
    },
}

impl Member {
    pub(super) fn record(&mut self, event: Event) -> Result<()> {
        let has_workers = self.life.work.is_some();
        match (matches!(self.life.phase, Phase::Ended), event) {
            (true, Event::Start(config)) => {
                config.check()?;
                self.life = Life { config, phase: Phase::Resting, ..Life::default() };
            }
            (false, Event::Start(_)) => return Err(Error::input("the member has started already")),
            (true, Event::Commit { token, .. } | Event::CommitFinished { token: Some(token) }) => {
                self.emit(Command::Committed { token, code: ErrorCode::UnknownMemberId.code() });
            }
            (_, Event::Work(settings)) => self.begin_work(settings)?,
            (true, _) | (_, Event::Timeout) => {}
            (_, Event::Subscribe(topics)) => self.subscribe(topics)?,
            (_, Event::Rejoin) => self.wish_to_join(Cause::Application),
            (_, Event::Retire) => self.retire(),
            (_, Event::Stop) => self.end(None),
            (_, Event::Progress { silent_ms, finished }) => {
                self.life.holdings.note(silent_ms, if has_workers { &[] } else { finished });
                self.note_work(finished);
            }
            (_, Event::CommitFinished { token }) => self.commit_finished(token),
            (_, Event::Commit { token, .. }) if has_workers => {
                self.note_work(&[]);
                self.commit_finished(Some(token));
            }
            (_, Event::Transactional) if has_workers => return Err(super::work::refuse_transactions()),
            (_, Event::Ends(ends)) => self.measured(ends),
            (_, Event::Commit { token, offsets }) => self.commit_offsets(token, offsets)?,
            (_, Event::Transactional) => self.life.round.is_transactional = true,
            (_, Event::Doubt) => self.life.watch.suspect(),
            (_, Event::Reply { ticket, code, body }) => {
                if let Some(kind) = self.life.calls.kind_of(ticket) {
                    check_body(kind, code, &body)?;
                    self.take_reply(kind, code, body);
                }
            }
            (_, Event::Failed { ticket, cause }) => self.take_failure(ticket, cause),
            (_, Event::Drained { ticket }) => {
                self.life.round.note_drained(ticket);
                let next = self.stage_after_drain();
                self.life.holdings.note_drained(ticket, next);
            }
            (_, Event::Told { ticket, succeeded }) => self.note_told(ticket, succeeded),
        }
        Ok(())
    }

    fn take_reply(&mut self, kind: Kind, code: i16, body: Body) {
        let sent_at = self.life.calls.close(kind);
        match (kind, body) {
            (Kind::Leave, _) if !is_misdirected(code) => self.life.phase = Phase::Leaving { until: 0 },
            (Kind::Join, Body::Join(joined)) => self.joined(code, joined),
            (Kind::Join, _) => self.joined(code, Joined::default()),
            (Kind::Sync, Body::Sync(assignment)) if code == 0 => self.synced(assignment, sent_at),
            (Kind::Sync, _) => self.sync_refused(code),
            (Kind::Heartbeat, _) => self.beaten(code, sent_at),
            (Kind::Commit, Body::Offsets(results)) => self.committed(code, results),
            (Kind::Commit, _) => self.committed(code, &[]),
            (Kind::Offsets, Body::Offsets(results)) if code == 0 => self.located(results),
            (Kind::Metadata, Body::Metadata(metadata)) if code == 0 => self.looked(&metadata),
            (Kind::Describe, Body::Group(group)) if code == 0 => self.described(Some(&group)),
            (Kind::Describe, _) if !is_misdirected(code) => self.described(None),
            _ => self.refused(kind, code),
        }
    }

    /// Does all that the state calls for. A step may enable an earlier one, and then it has given a command.
    pub(super) fn advance(&mut self) {
        loop {
            self.wake_at = NEVER;
            if matches!(self.life.phase, Phase::Ended) {
                return;
            }
            let commands = self.commands.len();
            self.expire_calls();
            self.watch_application();
            self.follow_goal();
            self.await_handlers();
            if !matches!(self.life.phase, Phase::Leaving { .. }) {
                self.look_if_due();
                self.commit_if_due();
            }
            self.release_holdings();
            self.acquire_holdings();
            self.announce_round();
            self.beat_if_due();
            self.measure_if_due();
            self.ask_for_turn();
            self.follow_phase();
            if self.commands.len() == commands {
                return;
            }
        }
    }

    fn follow_goal(&mut self) {
        if let Goal::Retire { until } = self.life.goal
            && (!self.life.holdings.keeps_any() || self.is_due(until))
        {
            self.life.goal = Goal::End { leaves: true, failure: None };
        }
        if self.is_ending() {
            self.life.holdings.doom(Fate::Revoked, |_| true);
        }
    }

    fn follow_phase(&mut self) {
        if let Phase::Leaving { until } = self.life.phase {
            return self.go_on_leaving(until);
        }
        if self.is_to_go() {
            return self.begin_to_leave();
        }
        let may_join = matches!(self.life.phase, Phase::Resting) && self.is_ready_to_join();
        match self.life.phase {
            Phase::Resting if may_join => self.begin_to_join(),
            Phase::Resting => self.audit_if_due(),
            Phase::Joining => self.send_join(),
            Phase::Syncing(_) => self.send_sync(),
            Phase::Leading(_) | Phase::Leaving { .. } | Phase::Ended => {}
        }
    }

    pub(super) fn is_ending(&self) -> bool {
        matches!(self.life.goal, Goal::End { .. })
    }

    fn is_to_go(&mut self) -> bool {
        let life = &self.life;
        if life.holdings.is_stalled && (self.is_joining() || !self.identity().member_id.is_empty()) {
            return true;
        }
        (self.is_ending() || life.is_leave_awaited)
            && life.holdings.is_empty()
            && life.commits.is_idle()
            && self.is_due(self.life.round.still_until)
    }

    fn begin_to_leave(&mut self) {
        self.abandon_join();
        let Life { config, goal, session, .. } = &self.life;
        let keeps_place = match goal {
            Goal::End { leaves, .. } => !leaves,
            _ => config.is_java() && config.instance_id.is_some(),
        };
        let stays_silent = keeps_place || session.identity.member_id.is_empty();
        let until = if stays_silent { 0 } else { self.now + LEAVE_MS };
        self.life.calls.drop_all();
        self.life.session.lose();
        self.life.phase = Phase::Leaving { until };
        self.go_on_leaving(until);
    }

    fn go_on_leaving(&mut self, until: u64) {
        if !self.is_due(until) {
            if self.may_send(Kind::Leave) {
                let reason = match self.life.goal {
                    _ if self.life.holdings.is_stalled => "its application has overrun the poll interval",
                    Goal::End { .. } => "the consumer is being closed",
                    _ => "the consumer unsubscribed",
                };
                let member_id = self.identity().member_id.clone();
                self.send(Kind::Leave, Request::Leave { member_id, reason });
            }
            return;
        }
        self.life.session.identity.member_id = Arc::default();
        self.life.calls.drop_all();
        self.hang_up(Lane::Join, false);
        self.hang_up(Lane::Prompt, false);
        self.life.phase = Phase::Resting;
        self.wish_to_join(Cause::Started);
        if !self.life.holdings.is_empty() {
            return;
        }
        if std::mem::take(&mut self.life.is_leave_awaited) {
            self.emit(Command::Left);
        }
        if let Goal::End { failure, .. } = &mut self.life.goal {
            let failure = failure.take();
            self.life.phase = Phase::Ended;
            self.emit(Command::End(failure));
        }
    }

    fn subscribe(&mut self, topics: &[&str]) -> Result<()> {
        topics.iter().try_for_each(|topic| check_name("topic", topic))?;
        let mut topics: Vec<Arc<str>> = topics.iter().map(|&topic| topic.into()).collect();
        topics.sort_unstable();
        topics.dedup();
        self.life.is_leave_awaited = topics.is_empty();
        if topics != self.life.topics {
            let is_first = self.life.topics.is_empty();
            self.life.holdings.doom(Fate::Revoked, |topic| topics.binary_search(topic).is_err());
            self.life.topics = topics;
            self.life.settling.unsettle();
            self.wish_to_join(if is_first { Cause::Started } else { Cause::Subscription });
        }
        Ok(())
    }

    fn retire(&mut self) {
        if matches!(self.life.goal, Goal::Read) {
            // An eager member would give everything up before the join anyway.
            let until = if self.is_eager() { 0 } else { self.now + self.life.config.session() };
            self.life.goal = Goal::Retire { until };
            self.wish_to_join(Cause::Retiring);
        }
    }

    fn end(&mut self, failure: Option<Failure>) {
        let leaves = match (&self.life.goal, &failure) {
            (Goal::End { .. }, _) => return,
            (Goal::Retire { .. }, None) => true,
            _ => self.life.config.instance_id.is_none(),
        };
        self.life.goal = Goal::End { leaves, failure };
    }

    /// Ends the member for a cause that no retry can mend.
    pub(super) fn fail(&mut self, code: i16, message: String) {
        if matches!(self.life.goal, Goal::End { failure: None, .. }) {
            self.log(Level::Warning, format_args!("while the consumer stops: {message}"));
        }

        self.end(Some(Failure { code, message }));
    }

    /// The group has gone on without this member. It keeps its id: a join under that tells eviction
    /// from fencing, where one under a fresh id would fence a static member's successor.
    pub(super) fn lose_membership(&mut self, cause: Cause) {
        let cause = self.blame_silence(cause);
        if !self.life.holdings.is_empty() {
            self.log(Level::Warning, format_args!("this member loses its partitions: {}", cause.reason()));
        }
        self.abandon_join();
        self.life.session.lose();
        self.life.calls.drop(Kind::Heartbeat);
        self.life.calls.drop(Kind::Describe);
        self.lose_holdings(|_| true);
        self.life.settling.unsettle();
        self.life.round.wish = None;
        self.wish_to_join(cause);
    }
}

/// The broker is not, or not yet, the group's coordinator.
pub(super) fn is_misdirected(code: i16) -> bool {
    use ErrorCode::*;
    matches!(ErrorCode::of(code), CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator)
}

fn check_body(kind: Kind, code: i16, body: &Body) -> Result<()> {
    match (kind, body) {
        (Kind::Join, Body::Join(joined)) if code == 0 && joined.generation < 0 => {
            Err(Error::input("a JoinGroup reply without an error has no generation"))
        }
        (Kind::Join, Body::Join(_))
        | (Kind::Sync, Body::Sync(_))
        | (Kind::Heartbeat | Kind::Leave | Kind::Commit, Body::None)
        | (Kind::Commit | Kind::Offsets, Body::Offsets(_))
        | (Kind::Metadata, Body::Metadata(_))
        | (Kind::Describe, Body::Group(_)) => Ok(()),
        (_, Body::None) if code != 0 => Ok(()),
        _ => Err(Error::input(format!("the reply to {} has the wrong body", kind.name()))),
    }
}
