//! The phases of a rebalance and their deadlines.

use serde::{Deserialize, Serialize};

use super::history::Trigger;
use super::roster::{Member, SyncDebt};
use super::{Cause, ErrorCode, Group, NEVER, Reply, State};

/// [`State`], with the two kinds of PreparingRebalance told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Phase {
    Empty,
    /// The first rebalance of an empty group, which waits for members that it does not know yet.
    Gathering {
        extension_left_ms: u32,
    },
    /// Waiting for the known members to rejoin.
    Rejoining,
    Syncing,
    Stable,
    Dead,
}

impl Phase {
    pub fn state(self) -> State {
        match self {
            Self::Empty => State::Empty,
            Self::Gathering { .. } | Self::Rejoining => State::PreparingRebalance,
            Self::Syncing => State::CompletingRebalance,
            Self::Stable => State::Stable,
            Self::Dead => State::Dead,
        }
    }

    pub fn is_joining(self) -> bool {
        self.state() == State::PreparingRebalance
    }
}

impl Group {
    /// Starts a rebalance, or ends the running join phase if it now has everyone.
    pub(super) fn rebalance(&mut self, trigger: Trigger) {
        match self.phase {
            Phase::Gathering { .. } | Phase::Dead => {}
            Phase::Rejoining => self.end_join_phase_if_complete(),
            Phase::Empty => {
                self.history.start(trigger, self.next_generation(), self.now);
                let delay = self.config.initial_rebalance_delay_ms;
                let patience = self.members.rebalance_timeout_ms() as u32;
                let extension_left_ms = patience.saturating_sub(delay);
                self.phase = Phase::Gathering { extension_left_ms };
                self.phase_deadline = self.deadline_in(delay.into());
            }
            Phase::Syncing | Phase::Stable => {
                self.history.start(trigger, self.next_generation(), self.now);
                if self.phase == Phase::Syncing {
                    self.abandon_sync();
                }
                self.phase = Phase::Rejoining;
                self.restart_phase_deadline();
                self.end_join_phase_if_complete();
            }
        }
    }

    fn next_generation(&self) -> i32 {
        self.generation.checked_add(1).unwrap_or(1)
    }

    fn restart_phase_deadline(&mut self) {
        self.phase_deadline = self.deadline_in(self.members.rebalance_timeout_ms());
    }

    pub(super) fn end_join_phase_if_complete(&mut self) {
        if self.phase.is_joining()
            && self.members.joined() == self.members.len()
            && self.promised_ids.is_empty()
        {
            self.start_generation();
        }
    }

    /// The phase's deadline has come. Nothing else happens to the group before `quiet_until`.
    pub(super) fn expire_phase(&mut self, quiet_until: u64) {
        self.phase_deadline = NEVER;
        match self.phase {
            Phase::Gathering { extension_left_ms } if self.newcomer_seen && extension_left_ms > 0 => {
                let delay = self.config.initial_rebalance_delay_ms;
                let delay = delay.min(extension_left_ms);
                let extension_left_ms = extension_left_ms - delay;
                self.newcomer_seen = false;
                self.phase = Phase::Gathering { extension_left_ms };
                self.phase_deadline = self.deadline_in(delay.into());
            }
            Phase::Gathering { .. } | Phase::Rejoining => self.expire_join_phase(quiet_until),
            Phase::Syncing | Phase::Stable => self.expire_sync(),
            Phase::Empty | Phase::Dead => {}
        }
    }

    /// Absent dynamic members are removed. Absent static ones stay until their sessions end.
    fn expire_join_phase(&mut self, quiet_until: u64) {
        for id in self.members.ids_where(|member| !member.has_joined()) {
            self.history.note_absent(&id);
            if let Some(slot) = self.members.find(&id)
                && self.members[slot].instance_id().is_none()
            {
                self.remove_member(slot);
            }
        }
        if self.members.joined() > 0 || self.members.is_empty() {
            return self.start_generation();
        }
        // Nobody can lead, so the wait repeats. Repeats that could change nothing are skipped.
        let period = self.members.rebalance_timeout_ms().max(1);
        let repeats = quiet_until.saturating_sub(self.now) / period + 1;
        self.phase_deadline = self.deadline_in(repeats * period);
    }

    fn start_generation(&mut self) {
        self.generation = self.next_generation();
        self.protocol_name = self.members.vote().map(Into::into);
        self.leader = self.elect().map(Into::into);
        if self.members.is_empty() {
            self.phase = Phase::Empty;
            self.phase_deadline = NEVER;
            return self.history.end(self.now);
        }
        self.phase = Phase::Syncing;
        self.restart_phase_deadline();
        for slot in self.members.oldest_first() {
            if let Some(token) = self.members.swap_join(slot, None) {
                let response = self.join_response(slot);
                self.replies.push_back(Reply::Join { token, response });
            }
            self.renew_session(slot);
            self.members[slot].is_new = false;
            self.members[slot].sync_debt = SyncDebt::Owed;
        }
    }

    /// The leader stays if it has rejoined. Otherwise the oldest member that has takes over.
    fn elect(&self) -> Option<&str> {
        let slots = self.members.oldest_first().into_iter();
        let members = slots.map(|slot| &self.members[slot]);
        let candidates = members.filter(|member| member.has_joined());
        candidates.min_by_key(|member| !self.is_leader(member.id())).map(Member::id)
    }

    fn abandon_sync(&mut self) {
        for slot in self.members.oldest_first() {
            self.members[slot].assignment.clear();
            if let Some(token) = self.members[slot].waiting_sync.take() {
                let reply = Reply::sync_error(token, ErrorCode::RebalanceInProgress);
                self.replies.push_back(reply);
                self.renew_session(slot);
            }
        }
    }

    fn expire_sync(&mut self) {
        let mut late = self.members.ids_where(|m| m.sync_debt != SyncDebt::Settled);
        // A late leader held up everyone, so it is the one on record.
        late.sort_by_key(|id| !self.is_leader(id));
        let mut trigger = None;
        for id in late {
            if let Some(slot) = self.members.find(&id) {
                let member = &self.members[slot];
                trigger.get_or_insert_with(|| Trigger::new(Cause::SyncTimedOut, member, None));
                if member.sync_debt == SyncDebt::Owed {
                    self.remove_member(slot);
                }
            }
        }
        if let Some(trigger) = trigger {
            self.rebalance(trigger);
        }
    }

    pub(super) fn take_over(&mut self, now: u64) {
        self.now = now;
        self.wake_at = NEVER;
        self.replies.clear();
        // Their holders are told UNKNOWN_MEMBER_ID, and ask again.
        self.promised_ids.clear();
        for slot in 0..self.members.len() {
            self.members.swap_join(slot, None);
            let member = &mut self.members[slot];
            member.is_new = false;
            if member.waiting_sync.take().is_some() {
                member.sync_debt = SyncDebt::Owed;
            }
            self.renew_session(slot);
        }
        if self.phase.is_joining() {
            self.phase = Phase::Rejoining;
        }
        if self.phase_deadline != NEVER {
            self.restart_phase_deadline();
        }
    }
}
