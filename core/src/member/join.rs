//! One round: when to join, JoinGroup, SyncGroup, and what the assignment means for the holdings.

use std::sync::Arc;

use super::calls::Kind;
use super::holdings::{Fate, key};
use super::machine::{Goal, Phase};
use super::{
    Command, Identity, Joined, Lane, Level, Life, Member, NEVER, Position, Profile, Request, Ticket,
};
use crate::Cause;
use crate::wire::{self, ErrorCode};

/// A join straight after SyncGroup would fail the SyncGroup of slower members, and cost a round.
const STILL_MS: u64 = 10;
/// For how long a join waits for a handover, since a claim on its partitions costs another round.
const HANDOVER_GRACE_MS: u64 = 5_000;

#[derive(Clone, Copy)]
pub(super) struct Wish {
    cause: Cause,
    since: u64,
}

/// How far a transactional member is in clearing its hands for a join.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Quiet {
    #[default]
    No,
    Draining(Ticket),
    Drained,
}

#[derive(Default)]
pub(super) struct Round {
    pub wish: Option<Wish>,
    /// Why it has to join again, once the partitions that it is giving up have gone.
    debt: Option<Cause>,
    /// When the leader starts round two itself, in case the member that owes it never does.
    round_two_by: Option<u64>,
    pub still_until: u64,
    pub is_transactional: bool,
    quiet: Quiet,
    reason: &'static str,
    /// What the latest JoinGroup claimed.
    claimed: Vec<Position>,
    /// They were lost before that JoinGroup arrived.
    are_claims_stale: bool,
    /// A JoinGroup since the last SyncGroup took a static member's old place, if it had one.
    is_return: bool,
    pub leader: String,
    pub protocol: String,
}

impl Round {
    pub fn note_drained(&mut self, ticket: Ticket) {
        if self.quiet == Quiet::Draining(ticket) {
            self.quiet = Quiet::Drained;
        }
    }

    pub fn is_draining(&self) -> bool {
        matches!(self.quiet, Quiet::Draining(_))
    }

    pub fn is_another_due(&self) -> bool {
        self.wish.is_some() || self.debt.is_some()
    }
}

impl Member {
    pub(super) fn wish_to_join(&mut self, cause: Cause) {
        self.life.round.wish.get_or_insert(Wish { cause, since: self.now });
    }

    /// The group may choose any protocol on offer, and an eager one hands nothing over.
    pub(super) fn is_eager(&self) -> bool {
        self.life.config.offers_eager || !self.assignor.strategy().is_cooperative()
    }

    /// A transaction that spans a change of generation is fenced, so none may begin in a join.
    pub(super) fn is_quiet(&self) -> bool {
        self.life.round.is_transactional && (self.life.round.quiet != Quiet::No || self.is_joining())
    }

    pub(super) fn is_ready_to_join(&mut self) -> bool {
        let Life { round, holdings, .. } = &mut self.life;
        let is_handing_over = holdings.is_handing_over();
        // Beside a partition that lags, a round is of use only if it frees another.
        if let Some(cause) = round.debt.filter(|_| !is_handing_over)
            && (!holdings.is_any_leaving() || round.claimed.iter().any(|it| holdings.find(key(it)).is_none()))
        {
            self.wish_to_join(cause);
        }
        if self.is_due(self.life.round.round_two_by.unwrap_or(NEVER)) {
            self.wish_to_join(Cause::Unread);
        }
        let Some(wish) = self.life.round.wish else { return false };
        let life = &self.life;
        let has_nothing_to_gain = life.topics.is_empty() || self.is_ending();
        if life.holdings.is_stalled || (has_nothing_to_gain && life.holdings.is_empty()) {
            return false;
        }
        if self.is_eager() || !life.session.is_member() {
            self.life.holdings.doom(Fate::Revoked, |_| true);
            self.release_holdings();
            if !self.life.holdings.is_empty() {
                return false;
            }
        } else if is_handing_over {
            let grace = HANDOVER_GRACE_MS.min(life.config.rebalance() / 3);
            // A listener may be ending a transaction.
            let is_listening = life.round.is_transactional && life.holdings.is_telling();
            // Commits fail until the round whose SyncGroup was refused has been run again.
            let grace = if life.calls.failures(Kind::Sync) > 0 { 0 } else { grace };
            if !self.has_cleared_hands() || is_listening || !self.is_due(wish.since + grace) {
                return false;
            }
        }
        self.is_due(self.life.round.still_until) && self.has_cleared_hands() && self.has_checked_its_place()
    }

    fn has_cleared_hands(&mut self) -> bool {
        if self.life.round.is_transactional && self.life.round.quiet == Quiet::No {
            let partitions = self.life.holdings.started();
            self.life.round.quiet = Quiet::Drained;
            if !partitions.is_empty() {
                let ticket = self.new_ticket();
                self.life.round.quiet = Quiet::Draining(ticket);
                self.emit(Command::Drain { ticket, partitions });
            }
        }
        !self.life.round.is_draining()
    }

    pub(super) fn begin_to_join(&mut self) {
        self.announce_joined();
        let round = &mut self.life.round;
        let cause = round.wish.map_or(Cause::Followed, |wish| wish.cause);
        round.reason = cause.reason();
        (round.debt, round.round_two_by) = (None, None);
        self.life.session.synced_at = None;
        self.life.calls.drop(Kind::Describe);
        self.life.phase = Phase::Joining;
        self.assignor.on_join(cause, self.now);
        self.log(Level::Info, format_args!("joining the group: {}", cause.reason()));
        self.emit(Command::Rebalancing { reason: cause.reason() });
        self.send_join();
    }

    pub(super) fn send_join(&mut self) {
        if !self.may_send(Kind::Join) {
            return;
        }
        let life = &mut self.life;
        let wants_nothing = matches!(life.goal, Goal::Retire { .. } | Goal::End { leaves: true, .. });
        let topics = if wants_nothing { Vec::new() } else { life.topics.clone() };
        life.round.wish = None;
        (life.round.claimed, life.round.are_claims_stale) = (life.holdings.claims(), false);
        life.round.is_return |=
            life.config.instance_id.is_some() && life.session.identity.member_id.is_empty();
        let mut subscription = Vec::new();
        let written = self.assignor.write_subscription(
            topics.iter().map(|topic| &**topic),
            life.config.rack.as_deref(),
            life.round.claimed.iter().map(key),
            &mut subscription,
        );
        written.expect("every name was checked when it came in");
        let request = Request::Join {
            member_id: life.session.identity.member_id.clone(),
            session_ms: life.config.session() as i32,
            rebalance_ms: life.config.rebalance() as i32,
            reason: life.round.reason,
            protocol: self.assignor.strategy().name(),
            subscription,
            topics,
        };
        self.send(Kind::Join, request);
    }

    pub(super) fn joined(&mut self, code: i16, joined: Joined) {
        self.keep_join_lane();
        match ErrorCode::of(code) {
            ErrorCode::None => {}
            ErrorCode::MemberIdRequired if !joined.member_id.is_empty() => {
                self.life.session.identity.member_id = joined.member_id.into();
                return;
            }
            ErrorCode::UnknownMemberId if !self.identity().member_id.is_empty() => {
                self.life.session.identity.member_id = Arc::default();
                return self.lose_membership(Cause::Removed);
            }
            ErrorCode::RebalanceInProgress => return self.back_off_quietly(Kind::Join),
            _ => return self.refused(Kind::Join, code),
        }
        // A static member stays in the group through rounds that it misses, under its older claims.
        let (session, config) = (&self.life.session, &self.life.config);
        let skipped = joined.generation - session.identity.generation.max(0) > 1;
        if config.instance_id.is_some() && skipped && self.now >= session.awaited_until(config) {
            self.lose_holdings(|_| true);
            self.life.round.are_claims_stale = true;
        } else if !self.life.round.claimed.is_empty() {
            // The claims stand in this generation, even if its SyncGroup fails.
            self.assignor.memory.generation = joined.generation;
        }
        let life = &mut self.life;
        life.calls.succeed(Kind::Join);
        life.calls.drop(Kind::Heartbeat);
        life.session.identity =
            Identity { member_id: (&*joined.member_id).into(), generation: joined.generation };

        life.round.leader.clone_from(&joined.leader);
        life.round.protocol.clone_from(&joined.protocol);
        self.plan_beat();
        self.life.session.beat_soon_if_unsure(self.now, &self.life.config);
        self.watch_topics_of(&joined.members);
        let assigns = joined.leader == joined.member_id && !joined.skip_assignment;
        if assigns {
            self.life.phase = Phase::Leading(joined);
            self.lead_without_topics();
        } else {
            self.begin_to_sync(Some(Vec::new()));
        }
    }

    pub(super) fn begin_to_sync(&mut self, assignments: Option<Vec<(String, Vec<u8>)>>) {
        let (identity, protocol) = (self.identity().clone(), self.life.round.protocol.clone());
        self.life.calls.end_backoff(Kind::Sync);
        self.life.phase = Phase::Syncing(Request::Sync { identity, protocol, assignments });
    }

    pub(super) fn send_sync(&mut self) {
        if self.may_send(Kind::Sync)
            && let Phase::Syncing(request) = &self.life.phase
        {
            self.send(Kind::Sync, request.clone());
        }
    }

    pub(super) fn sync_refused(&mut self, code: i16) {
        self.keep_join_lane();
        self.rest();
        match ErrorCode::of(code) {
            ErrorCode::RebalanceInProgress => self.wish_to_join(Cause::Followed),
            ErrorCode::IllegalGeneration => self.lose_membership(Cause::MissedGeneration),
            ErrorCode::UnknownMemberId => self.lose_membership(Cause::Removed),
            _ => {
                self.life.round.still_until =
                    self.now + super::calls::backoff(self.life.calls.failures(Kind::Sync));
                self.wish_to_join(Cause::SyncFailed);
                self.refused(Kind::Sync, code);
            }
        }
    }

    pub(super) fn synced(&mut self, bytes: &[u8], sent_at: u64) {
        self.keep_join_lane();
        self.rest();
        let wire::Assignment { mut partitions, user_data } = match wire::read_assignment(bytes) {
            Ok(assignment) => assignment,
            Err(error) => return self.fail(ErrorCode::InconsistentGroupProtocol.code(), error.to_string()),
        };
        let generation = self.identity().generation;
        self.assignor.on_assignment(generation, partitions.iter().copied(), user_data, self.now);
        let life = &mut self.life;
        life.calls.succeed(Kind::Sync);
        life.session.prove_calm(sent_at);
        life.session.synced_at = Some(self.now);
        life.round.still_until = if life.config.is_java() { 0 } else { self.now + STILL_MS };
        self.plan_beat();
        self.life.session.beat_soon_if_unsure(self.now, &self.life.config);

        partitions.sort_unstable();
        partitions.dedup();
        let offered = partitions.len();
        partitions.retain(|(topic, _)| self.subscribes_to(topic));
        let is_return = std::mem::take(&mut self.life.round.is_return);
        let Round { claimed, are_claims_stale, leader, .. } = &self.life.round;
        // A leader grants a claim at once, even if the partition's true reader is there and only wants it no more.
        partitions
            .retain(|it| !are_claims_stale || claimed.binary_search_by(|claim| key(claim).cmp(it)).is_err());
        let profile = self.life.config.profile;
        let leads = **leader == *self.identity().member_id;

        self.life.round.debt = if claimed.iter().any(|claim| partitions.binary_search(&key(claim)).is_err()) {
            Some(Cause::RoundTwo)
        } else if is_return && partitions.len() < offered {
            Some(Cause::Returned)
        } else if self.assignor.must_rejoin() && profile != (Profile::Java { resumes: false }) {
            self.log(Level::Info, "rejoining to free withheld partitions that this member no longer holds");
            Some(Cause::Unread)
        } else {
            None
        };
        if leads && profile == Profile::Stickyrack && self.assignor.round_two_follows() {
            self.life.round.round_two_by = Some(self.now + self.life.config.session());
        }
        let takes_more = matches!(self.life.goal, Goal::Read);
        self.life.holdings.reassign(&partitions, takes_more, &self.life.topics);
        self.vouch_for_unseen_topics();
        self.note_round_ended(is_return, partitions.is_empty());
    }

    /// Commits that met the join need wait no longer.
    fn rest(&mut self) {
        self.life.phase = Phase::Resting;
        self.life.round.quiet = Quiet::No;
        self.life.calls.end_backoff(Kind::Commit);
    }

    pub(super) fn abandon_join(&mut self) {
        if self.life.calls.is_open(Kind::Join) || self.life.calls.is_open(Kind::Sync) {
            self.hang_up(Lane::Join, false);
        }
        self.rest();
        (self.life.round.debt, self.life.round.round_two_by) = (None, None);
        self.life.settling.forget_round();
    }
}
