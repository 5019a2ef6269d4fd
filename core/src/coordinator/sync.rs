//! SyncGroup: the leader's assignments go out to the members.

use std::collections::HashMap;

use super::rebalance::Phase;
use super::roster::SyncDebt;
use super::sessions::Slot;
use super::{ErrorCode, Group, Reply, SyncRequest, SyncResponse};

impl Group {
    pub(super) fn sync(&mut self, token: u64, request: &SyncRequest) {
        let slot = match self.check_sync(request) {
            Ok(slot) => slot,
            Err(error) => return self.replies.push_back(Reply::sync_error(token, error)),
        };
        let member = &mut self.members[slot];
        if member.sync_debt == SyncDebt::Owed {
            member.sync_debt = SyncDebt::Settled;
        }
        if self.phase == Phase::Stable {
            return self.send_assignment(slot, token);
        }
        if let Some(earlier) = member.waiting_sync.replace(token) {
            let reply = Reply::sync_error(earlier, ErrorCode::RebalanceInProgress);
            self.replies.push_back(reply);
        }
        if self.is_leader(request.member.member_id) {
            self.distribute(request.assignments);
        }
    }

    fn check_sync(&self, request: &SyncRequest) -> Result<Slot, ErrorCode> {
        let slot = self.current_member(request.member, request.generation)?;
        let differs = |theirs: Option<&str>, ours: &Option<String>| {
            theirs.is_some() && theirs != ours.as_deref() && ours.is_some()
        };
        if differs(request.protocol_type, &self.protocol_type)
            || differs(request.protocol_name, &self.protocol_name)
        {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        if self.phase.is_joining() {
            return Err(ErrorCode::RebalanceInProgress);
        }
        Ok(slot)
    }

    /// A member that the leader left out gets no bytes.
    fn distribute(&mut self, assignments: &[(&str, &[u8])]) {
        let assignments: HashMap<&str, &[u8]> = assignments.iter().copied().collect();
        for slot in self.members.oldest_first() {
            let member = &mut self.members[slot];
            let assignment = assignments.get(member.id()).copied();
            member.assignment = assignment.unwrap_or_default().into();
            if let Some(token) = member.waiting_sync.take() {
                self.send_assignment(slot, token);
                self.renew_session(slot);
            }
        }
        self.phase = Phase::Stable;
        self.history.end(self.now);
    }

    fn send_assignment(&mut self, slot: Slot, token: u64) {
        let response = SyncResponse {
            error: ErrorCode::None,
            protocol_type: self.protocol_type.clone(),
            protocol_name: self.protocol_name.clone(),
            assignment: self.members[slot].assignment.clone(),
        };
        self.replies.push_back(Reply::Sync { token, response });
    }
}
