//! Who the member is, its heartbeats, and for how long it can be sure that it is in the group.

use super::calls::Kind;
use super::machine::Phase;
use super::{Config, Identity, Level, Member, Request};
use crate::Cause;
use crate::wire::ErrorCode;

/// When a member beats after a SyncGroup. It learns of round two, or of a leave, only from a heartbeat,
/// and both tend to follow closely. A rebalance has one burst of each kind, which add under 15 together.
const BURST_MS: &[u64] = &[13, 24, 38, 60, 110];
const BURST_BEFORE_ROUND_TWO_MS: &[u64] = &[13, 17, 22, 28, 38, 60, 110];

/// The first time after `since_sync_ms` at which a heartbeat is due, counted from the SyncGroup too.
///
/// The times do not depend on when earlier ones were sent, so a group's members stay in step. A
/// rebalance then waits for one heartbeat, and not for the last of many.
pub fn next_beat_ms(since_sync_ms: u64, interval_ms: u64, round_two_follows: bool) -> u64 {
    let burst = if round_two_follows { BURST_BEFORE_ROUND_TWO_MS } else { BURST_MS };
    let (mut burst, interval_ms, mut beat) = (burst.iter().copied(), interval_ms.max(1), 0);
    while beat <= since_sync_ms {
        let next = burst.next().unwrap_or(2 * beat);
        if next - beat >= interval_ms {
            return beat + ((since_sync_ms - beat) / interval_ms + 1) * interval_ms;
        }
        beat = next;
    }
    beat
}

pub(super) struct Session {
    pub identity: Identity,
    /// When it sent the latest heartbeat that was accepted. JoinGroup and SyncGroup do not count: the
    /// coordinator may answer them from what it has stored, and leave the session's timer running.
    alive_at: Option<u64>,
    /// When it sent the latest request whose reply proved that no rebalance was waiting for it.
    calm_at: Option<u64>,
    /// Unset from the next JoinGroup on.
    pub synced_at: Option<u64>,
    pub beat_at: u64,
}

impl Default for Session {
    fn default() -> Self {
        let identity = Identity { member_id: Default::default(), generation: -1 };
        Self { identity, alive_at: None, calm_at: None, synced_at: None, beat_at: 0 }
    }
}

impl Session {
    pub fn is_member(&self) -> bool {
        self.identity.generation >= 0
    }

    /// The coordinator goes on without a member that is silent for its session, and also without one
    /// that beats and does not join within the rebalance timeout.
    pub fn sure_until(&self, config: &Config) -> u64 {
        self.alive_at.map_or(0, |time| time + config.session()).min(self.awaited_until(config))
    }

    /// Until when no rebalance can have ended without this member's own JoinGroup.
    pub fn awaited_until(&self, config: &Config) -> u64 {
        self.calm_at.map_or(0, |time| time + config.rebalance())
    }

    pub fn prove_calm(&mut self, sent_at: u64) {
        self.calm_at = self.calm_at.max(Some(sent_at));
    }

    /// So that a new partition does not wait for the burst.
    pub fn beat_soon_if_unsure(&mut self, now: u64, config: &Config) {
        if self.alive_at.is_none_or(|time| time + config.session() / 2 < now) {
            self.beat_by(now);
        }
    }

    pub fn lose(&mut self) {
        self.identity.generation = -1;
        (self.alive_at, self.calm_at, self.synced_at) = (None, None, None);
    }

    /// As if its heartbeats had been accepted for this much longer.
    pub fn postpone(&mut self, ms: u64) {
        self.beat_at += ms;
        (self.alive_at, self.calm_at) = (self.alive_at.map(|it| it + ms), self.calm_at.map(|it| it + ms));
    }

    pub fn beat_by(&mut self, time: u64) {
        self.beat_at = self.beat_at.min(time);
    }
}

impl Member {
    pub(super) fn plan_beat(&mut self) {
        let (session, config) = (&mut self.life.session, &self.life.config);
        let burst = session.synced_at.filter(|_| !config.is_java());
        let (interval, is_expectant) = (config.heartbeat(), self.assignor.round_two_follows());
        session.beat_at = burst.map_or(self.now + interval, |synced_at| {
            synced_at + next_beat_ms(self.now - synced_at, interval, is_expectant)
        });
    }

    /// The tick also brings the application's progress, so it runs whenever that may matter.
    pub(super) fn beat_if_due(&mut self) {
        let life = &self.life;
        let is_member = life.session.is_member();
        if !is_member && life.holdings.is_empty() && !life.holdings.is_stalled {
            return;
        }
        if self.is_due(self.life.session.beat_at) {
            self.plan_beat();
            self.is_due(self.life.session.beat_at);
            if is_member && !self.life.calls.is_open(Kind::Heartbeat) {
                self.send(Kind::Heartbeat, Request::Heartbeat(self.identity().clone()));
            }
        }
    }

    /// The coordinator does not say why it dropped a member, but the member knows if it was too slow.
    pub(super) fn blame_silence(&mut self, cause: Cause) -> Cause {
        let (session, config) = (&self.life.session, &self.life.config);
        let since = |time: Option<u64>| time.map_or(0, |time| self.now - time);
        let silent_ms = since(session.alive_at.max(session.calm_at));
        let (cause, line) = if cause == Cause::Stalled {
            return cause;
        } else if silent_ms >= config.session() {
            let (name, limit) = (config.names.session, config.session());
            let why = "the process was paused, or could not reach the coordinator";
            let line =
                format!("no heartbeat got through for {silent_ms} ms, over its {name} of {limit}: {why}");
            (Cause::SessionLapsed, line)
        } else if since(session.calm_at) >= config.rebalance() {
            let (name, limit) = (config.names.stall, config.rebalance());
            (cause, format!("it did not join a rebalance within its {name} of {limit}"))
        } else {
            return cause;
        };
        self.log(Level::Warning, line);
        cause
    }

    pub(super) fn beaten(&mut self, code: i16, sent_at: u64) {
        let error = ErrorCode::of(code);
        let is_joining = matches!(self.life.phase, Phase::Joining);
        match error {
            ErrorCode::None | ErrorCode::RebalanceInProgress => {
                let session = &mut self.life.session;
                session.alive_at = session.alive_at.max(Some(sent_at));
                if error == ErrorCode::None && session.synced_at.is_some() {
                    session.prove_calm(sent_at);
                }
            }
            // It crossed the reply to this member's own join, which will tell.
            ErrorCode::IllegalGeneration if is_joining => {
                // A round that has ended this early had the member in it, and ended after its last accepted beat.
                let session = &mut self.life.session;
                if self.now < session.awaited_until(&self.life.config) {
                    session.calm_at = session.calm_at.max(session.alive_at);
                }
            }
            ErrorCode::IllegalGeneration => return self.lose_membership(Cause::MissedGeneration),
            ErrorCode::UnknownMemberId => return self.lose_membership(Cause::Removed),
            _ => return self.refused(Kind::Heartbeat, code),
        }
        self.life.calls.succeed(Kind::Heartbeat);
        // The coordinator is there, and may bar commits until the round ends, which it sees to in time.
        if self.life.session.synced_at.is_none() {
            self.life.commits.renew(self.now);
        }
        if error != ErrorCode::RebalanceInProgress {
            // The coordinator is not holding a join of ours, so one that stays unanswered was lost.
            self.life.calls.hasten(Kind::Join, self.now + self.life.config.patience(0));
        } else if !self.is_joining() && self.life.session.synced_at.is_none_or(|time| time <= sent_at) {
            // An earlier one may have met the end of the last rebalance, which some brokers answer the same way.
            self.life.round.still_until = 0;
            self.wish_to_join(Cause::Followed);
        }
    }
}
