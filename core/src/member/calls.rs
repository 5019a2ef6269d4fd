//! Requests in flight: at most one of each kind, each with a deadline, and retried with back-off.

use std::fmt::Display;

use super::{Command, Lane, Level, Member, Request, Ticket};
use crate::Cause;
use crate::wire::ErrorCode;

/// A firewall may drop an idle connection without a word, so the join lane is closed first. The
/// other is kept busy by heartbeats.
const IDLE_MS: u64 = 3_000;
const FIRST_BACKOFF_MS: u64 = 25;
const LAST_BACKOFF_MS: u64 = 1_000;
/// A lasting failure is logged about once a minute.
const FAILURES_A_LINE: u32 = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Join,
    Sync,
    Heartbeat,
    Leave,
    Commit,
    Offsets,
    Metadata,
    Describe,
}

impl Kind {
    const ALL: [Self; 8] = {
        use Kind::*;
        [Join, Sync, Heartbeat, Leave, Commit, Offsets, Metadata, Describe]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Join => "JoinGroup",
            Self::Sync => "SyncGroup",
            Self::Heartbeat => "Heartbeat",
            Self::Leave => "LeaveGroup",
            Self::Commit => "OffsetCommit",
            Self::Offsets => "OffsetFetch",
            Self::Metadata => "Metadata",
            Self::Describe => "DescribeGroups",
        }
    }

    fn lane(self) -> Lane {
        if matches!(self, Self::Join | Self::Sync) { Lane::Join } else { Lane::Prompt }
    }
}

pub(super) fn backoff(failures: u32) -> u64 {
    (FIRST_BACKOFF_MS << failures.min(16)).min(LAST_BACKOFF_MS)
}

#[derive(Clone, Copy, Default)]
struct Call {
    ticket: Option<Ticket>,
    sent_at: u64,
    deadline: u64,
    not_before: u64,
    /// Both count since the last success.
    failures: u32,
    timeouts: u32,
}

#[derive(Default)]
pub(super) struct Calls {
    calls: [Call; Kind::ALL.len()],
    /// For each lane that may be open, when it was last known to be in use.
    used_at: [Option<u64>; 2],
    /// Until a broker has accepted something, a refused login means bad settings.
    has_succeeded: bool,
}

impl Calls {
    pub fn kind_of(&self, ticket: Ticket) -> Option<Kind> {
        Kind::ALL.into_iter().find(|&kind| self.calls[kind as usize].ticket == Some(ticket))
    }

    pub fn is_open(&self, kind: Kind) -> bool {
        self.calls[kind as usize].ticket.is_some()
    }

    pub fn failures(&self, kind: Kind) -> u32 {
        self.calls[kind as usize].failures
    }

    /// Its answer has come. Returns when it was sent.
    pub fn close(&mut self, kind: Kind) -> u64 {
        self.drop(kind);
        self.calls[kind as usize].sent_at
    }

    /// Its answer would be out of date.
    pub fn drop(&mut self, kind: Kind) {
        self.calls[kind as usize].ticket = None;
    }

    pub fn drop_all(&mut self) {
        self.calls = Default::default();
    }

    pub fn succeed(&mut self, kind: Kind) {
        self.calls[kind as usize] = Call::default();
        self.has_succeeded = true;
    }

    pub fn hasten(&mut self, kind: Kind, deadline: u64) {
        let call = &mut self.calls[kind as usize];
        call.deadline = call.deadline.min(deadline);
    }

    /// What stood in the way has gone.
    pub fn end_backoff(&mut self, kind: Kind) {
        self.calls[kind as usize].not_before = 0;
    }

    fn open_on(&self, lane: Lane) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(move |&kind| kind.lane() == lane && self.is_open(kind))
    }
}

impl Member {
    pub(super) fn may_send(&mut self, kind: Kind) -> bool {
        let call = self.life.calls.calls[kind as usize];
        call.ticket.is_none() && self.is_due(call.not_before)
    }

    pub(super) fn send(&mut self, kind: Kind, request: Request) {
        let ticket = self.new_ticket();
        let (calls, config, lane) = (&mut self.life.calls, &self.life.config, kind.lane());
        // The coordinator may hold a join for much longer, but takes a second copy in place of the
        // first. So a lost one costs a session, and not the rebalance timeout.
        let timeouts = calls.calls[kind as usize].timeouts;
        let is_return = config.instance_id.is_some() && self.life.session.identity.member_id.is_empty();
        let wait = match lane {
            // Each copy of this one counts as a restart, and spoils a round that has just ended. Rounds
            // end after a session or a rebalance timeout, so it must not keep step with those.
            Lane::Join if is_return => {
                (config.session() << timeouts.min(16)).min(config.rebalance()) + config.session() / 3
            }
            Lane::Join => config.session(),
            Lane::Prompt => config.patience(timeouts),
        };
        let ahead = calls.open_on(lane).map(|other| calls.calls[other as usize].deadline);
        let deadline = ahead.fold(self.now + wait, u64::max);
        let call = &mut calls.calls[kind as usize];
        (call.ticket, call.sent_at, call.deadline) = (Some(ticket), self.now, deadline);
        calls.used_at[lane as usize] = Some(self.now);
        self.emit(Command::Send { ticket, request });
    }

    pub(super) fn expire_calls(&mut self) {
        for kind in Kind::ALL {
            let call = self.life.calls.calls[kind as usize];
            if call.ticket.is_some() && self.is_due(call.deadline) {
                self.life.calls.calls[kind as usize].timeouts += 1;
                if kind.lane() == Lane::Prompt {
                    self.back_off(kind, format_args!("no answer in {} ms", call.deadline - call.sent_at));
                }
                self.life.calls.drop(kind);
                self.hang_up(kind.lane(), true);
            }
        }
        if self.life.calls.open_on(Lane::Join).next().is_some() {
            self.life.calls.used_at[Lane::Join as usize] = Some(self.now);
        } else if let Some(used_at) = self.life.calls.used_at[Lane::Join as usize]
            && self.is_due(used_at + IDLE_MS)
        {
            self.hang_up(Lane::Join, false);
        }
    }

    /// A reply that has only just come shows that the connection is alive.
    pub(super) fn keep_join_lane(&mut self) {
        self.life.calls.used_at[Lane::Join as usize] = Some(self.now);
    }

    /// The lane's other requests are sent again, as whatever called for them still does.
    pub(super) fn hang_up(&mut self, lane: Lane, find_again: bool) {
        let calls = &mut self.life.calls;
        for kind in Kind::ALL {
            if kind.lane() == lane && calls.is_open(kind) {
                calls.drop(kind);
                calls.calls[kind as usize].not_before = self.now + FIRST_BACKOFF_MS;
            }
        }
        if calls.used_at[lane as usize].take().is_some() {
            self.emit(Command::HangUp { lane, find_again });
        }
    }

    pub(super) fn take_failure(&mut self, ticket: Ticket, cause: &str) {
        if let Some(kind) = self.life.calls.kind_of(ticket) {
            self.back_off(kind, format_args!("{cause:?}"));
            self.hang_up(kind.lane(), true);
        }
    }

    pub(super) fn back_off(&mut self, kind: Kind, cause: impl Display) {
        if kind == Kind::Commit {
            self.assignor.on_commit_failure();
        }
        if self.life.calls.failures(kind).is_multiple_of(FAILURES_A_LINE) {
            self.log(
                Level::Warning,
                format_args!("{} failed, and will be tried again: {cause}", kind.name()),
            );
        }
        self.back_off_quietly(kind);
    }

    /// For what an ordinary rebalance brings about.
    pub(super) fn back_off_quietly(&mut self, kind: Kind) {
        let call = &mut self.life.calls.calls[kind as usize];
        let failures = call.failures;
        (call.ticket, call.not_before) = (None, self.now + backoff(failures));
        call.failures = failures.wrapping_add(1);
        if kind == Kind::Heartbeat {
            self.life.session.beat_by(call.not_before);
        }
    }

    /// An error that means the same for every request: a few end the member, and the rest may pass.
    pub(super) fn refused(&mut self, kind: Kind, code: i16) {
        use ErrorCode::*;
        let error = ErrorCode::of(code);
        let Some(cause) = self.fatal_cause(code) else {
            self.back_off(kind, ErrorCode::label(code));
            if matches!(error, CoordinatorNotAvailable | NotCoordinator | SaslAuthenticationFailed) {
                self.hang_up(kind.lane(), true);
            }
            return;
        };
        self.back_off_quietly(kind);
        self.fail(code, format!("{} failed with {}: {cause}", kind.name(), ErrorCode::label(code)));
        if error == FencedInstanceId {
            self.lose_membership(Cause::Removed);
            self.life.session.identity.member_id = Default::default();
        }
    }

    /// Fencing, a refused authorization, no common protocol and bad settings.
    pub(super) fn fatal_cause(&self, code: i16) -> Option<String> {
        use ErrorCode::*;
        Some(match ErrorCode::of(code) {
            FencedInstanceId => format!(
                "another consumer joined the group with the instance id {:?}, so this one is fenced and \
                 stops; give each running consumer its own id",
                self.life.config.instance_id.as_deref().unwrap_or_default()
            ),
            GroupAuthorizationFailed => "this client may not read the group".into(),
            TopicAuthorizationFailed => "this client may not read one of its topics".into(),
            ClusterAuthorizationFailed => "the cluster does not admit this client".into(),
            InconsistentGroupProtocol => {
                "the group's members have no assignment protocol in common with this one".into()
            }
            InvalidGroupId => "the broker does not accept the group id".into(),
            InvalidSessionTimeout => format!(
                "the session timeout of {} ms is outside the broker's group.min.session.timeout.ms and \
                 group.max.session.timeout.ms",
                self.life.config.session()
            ),
            UnsupportedVersion => "the broker is too old for this request".into(),
            UnsupportedSaslMechanism | SaslAuthenticationFailed if !self.life.calls.has_succeeded => {
                "the broker refused the login".into()
            }
            GroupMaxSizeReached if self.life.config.is_java() => {
                "the group has reached group.max.size".into()
            }
            _ => return Option::None,
        })
    }
}
