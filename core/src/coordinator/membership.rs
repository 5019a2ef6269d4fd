//! Staying in the group and going: heartbeats, commits, LeaveGroup and sessions that run out.

use super::history::Trigger;
use super::rebalance::Phase;
use super::roster::Member;
use super::sessions::Slot;
use super::{Cause, ErrorCode, Group, Identity, NEVER, Reply};

impl Group {
    /// The sender, if it is a member of this generation.
    pub(super) fn current_member(&self, sender: Identity, generation: i32) -> Result<Slot, ErrorCode> {
        if self.phase == Phase::Dead {
            return Err(ErrorCode::CoordinatorNotAvailable);
        }
        let slot = self.members.identify(sender)?;
        if generation != self.generation {
            return Err(ErrorCode::IllegalGeneration);
        }
        Ok(slot)
    }

    pub(super) fn renew_session(&mut self, slot: Slot) {
        let timeout = self.members.sessions()[slot].timeout_ms;
        self.members.session_mut(slot).deadline = self.deadline_in(timeout.into());
    }

    pub(super) fn heartbeat(&mut self, sender: Identity, generation: i32) -> ErrorCode {
        match self.current_member(sender, generation) {
            Ok(slot) => self.renew_session(slot),
            Err(error) => return error,
        }
        if self.phase.is_joining() { ErrorCode::RebalanceInProgress } else { ErrorCode::None }
    }

    /// Members may commit during the join phase: that is when they give partitions up.
    pub(super) fn commit(&mut self, sender: Identity, generation: i32, transactional: bool) -> ErrorCode {
        // Tools and self-assigning consumers commit to an empty group without a generation, and
        // old transactional producers know nothing of the membership.
        let anonymous_producer = transactional && sender == Identity::default();
        if generation < 0 && (self.phase == Phase::Empty || anonymous_producer && self.phase != Phase::Dead) {
            return ErrorCode::None;
        }
        match self.current_member(sender, generation) {
            Err(error) => error,
            Ok(_) if transactional => ErrorCode::None,
            Ok(_) if self.phase == Phase::Syncing => ErrorCode::RebalanceInProgress,
            Ok(slot) => {
                self.renew_session(slot);
                ErrorCode::None
            }
        }
    }

    pub(super) fn leave(&mut self, leavers: &[Identity], reason: Option<&str>) -> Vec<ErrorCode> {
        let mut first = None;
        let remove = |&leaver| match self.remove_leaver(leaver, reason) {
            Ok(trigger) => {
                first.get_or_insert(trigger);
                ErrorCode::None
            }
            Err(error) => error,
        };
        let codes = leavers.iter().map(remove).collect();
        if let Some(trigger) = first
            && self.phase != Phase::Empty
        {
            self.rebalance(trigger);
        }
        codes
    }

    fn remove_leaver(&mut self, leaver: Identity, reason: Option<&str>) -> Result<Trigger, ErrorCode> {
        if self.phase == Phase::Dead {
            return Err(ErrorCode::CoordinatorNotAvailable);
        }
        if self.promised_ids.remove(leaver.member_id).is_some() {
            return Ok(Trigger::by_id(Cause::Left, leaver.member_id, reason));
        }
        let slot = match leaver.instance_id {
            Some(instance_id) if leaver.member_id.is_empty() => {
                let found = self.members.find_instance(instance_id);
                found.ok_or(ErrorCode::UnknownMemberId)?
            }
            _ => self.members.identify(leaver)?,
        };
        Ok(Trigger::new(Cause::Left, &self.remove_member(slot), reason))
    }

    pub(super) fn delete(&mut self) -> ErrorCode {
        match self.phase {
            Phase::Empty => {
                self.phase = Phase::Dead;
                self.promised_ids.clear();
                self.wake_at = NEVER;
                ErrorCode::None
            }
            Phase::Dead => ErrorCode::GroupIdNotFound,
            _ => ErrorCode::NonEmptyGroup,
        }
    }

    /// Ends the sessions, and withdraws the promised ids, whose time is up.
    pub(super) fn expire_sessions(&mut self) {
        let now = self.now;
        for id in self.members.ids_expired(now) {
            // Removing one member can end the join phase, which renews the others' sessions.
            if let Some(slot) = self.members.find(&id)
                && self.members.sessions()[slot].deadline <= now
            {
                self.expire_session(slot);
            }
        }
        let promised = self.promised_ids.len();
        self.promised_ids.retain(|_, deadline| *deadline > now);
        if self.promised_ids.len() < promised {
            self.end_join_phase_if_complete();
        }
    }

    fn expire_session(&mut self, slot: Slot) {
        let member = &self.members[slot];
        if !member.is_new && (member.has_joined() || member.waiting_sync.is_some()) {
            // It is waiting for us. The answer starts its next session.
            self.members.session_mut(slot).deadline = NEVER;
            return;
        }
        let member = self.remove_member(slot);
        if self.phase.is_joining() {
            self.history.note_absent(member.id());
            self.end_join_phase_if_complete();
        } else {
            self.rebalance(Trigger::new(Cause::SessionExpired, &member, None));
        }
    }

    pub(super) fn remove_member(&mut self, slot: Slot) -> Member {
        self.refuse_waiting(slot, ErrorCode::UnknownMemberId, "");
        let member = self.members.remove(slot);
        if self.is_leader(member.id()) {
            self.leader = None;
        }
        member
    }

    /// Answers the member's waiting JoinGroup and SyncGroup with an error.
    pub(super) fn refuse_waiting(&mut self, slot: Slot, error: ErrorCode, member_id: &str) {
        if let Some(token) = self.members.swap_join(slot, None) {
            let reply = Reply::join_error(token, error, member_id);
            self.replies.push_back(reply);
        }
        if let Some(token) = self.members[slot].waiting_sync.take() {
            self.replies.push_back(Reply::sync_error(token, error));
        }
    }
}
