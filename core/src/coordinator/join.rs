//! JoinGroup: who is let in, and whether that starts a rebalance.

use super::history::Trigger;
use super::rebalance::Phase;
use super::roster::{Offer, SyncDebt};
use super::sessions::Slot;
use super::{Cause, ErrorCode, Group, JoinRequest, JoinResponse, JoinedMember, Reply};

const FIRST_VERSION_WITH_HANDSHAKE: i16 = 4;
const FIRST_VERSION_WITH_SKIP_ASSIGNMENT: i16 = 9;
/// A new member cannot heartbeat while its first join waits, and may have given up unseen.
const NEW_MEMBER_TIMEOUT_MS: u64 = 300_000;

impl Group {
    pub(super) fn join(&mut self, token: u64, request: &JoinRequest) {
        if let Err(error) = self.try_join(token, request) {
            let member_id = match error {
                ErrorCode::GroupMaxSizeReached | ErrorCode::UnknownServerError => "",
                _ => request.member.member_id,
            };
            let reply = Reply::join_error(token, error, member_id);
            self.replies.push_back(reply);
        }
    }

    fn try_join(&mut self, token: u64, request: &JoinRequest) -> Result<(), ErrorCode> {
        let sender = request.member;
        self.admit(request)?;
        if sender.member_id.is_empty() {
            self.join_without_id(token, request);
        } else if self.promised_ids.contains_key(sender.member_id) {
            if sender.instance_id.is_some() {
                return Err(ErrorCode::UnknownServerError);
            }
            self.promised_ids.remove(sender.member_id);
            self.add_member(sender.member_id, token, request);
        } else {
            let slot = self.members.identify(sender)?;
            self.rejoin(slot, token, request);
        }
        Ok(())
    }

    fn admit(&mut self, request: &JoinRequest) -> Result<(), ErrorCode> {
        let allowed = self.config.min_session_timeout_ms..=self.config.max_session_timeout_ms;
        if !u32::try_from(request.session_timeout_ms).is_ok_and(|ms| allowed.contains(&ms)) {
            return Err(ErrorCode::InvalidSessionTimeout);
        }
        if self.phase == Phase::Dead {
            return Err(ErrorCode::CoordinatorNotAvailable);
        }
        let known = self.members.find(request.member.member_id);
        if !self.has_room(known) {
            self.promised_ids.remove(request.member.member_id);
            if let Some(slot) = known {
                self.remove_member(slot);
            }
            return Err(ErrorCode::GroupMaxSizeReached);
        }
        let compatible = if self.phase == Phase::Empty {
            !request.protocol_type.is_empty() && !request.protocols.is_empty()
        } else {
            let mut offered = request.protocols.iter();
            self.protocol_type.as_deref() == Some(request.protocol_type)
                && offered.any(|protocol| self.members.all_support(protocol.name))
        };
        if !compatible {
            return Err(ErrorCode::InconsistentGroupProtocol);
        }
        Ok(())
    }

    /// During the join phase the places go to those who come first, old members or new.
    fn has_room(&self, known: Option<Slot>) -> bool {
        let places = self.config.max_size as usize;
        if self.phase.is_joining() {
            known.is_some_and(|slot| self.members[slot].has_joined()) || self.members.joined() < places
        } else {
            known.is_some() || self.members.len() < places
        }
    }

    fn join_without_id(&mut self, token: u64, request: &JoinRequest) {
        let instance_id = request.member.instance_id;
        let id = self.issue_id(instance_id.unwrap_or(request.client_id));
        if let Some(slot) = instance_id.and_then(|name| self.members.find_instance(name)) {
            self.replace_static_member(slot, &id, token, request);
        } else if instance_id.is_none() && request.version >= FIRST_VERSION_WITH_HANDSHAKE {
            let reply = Reply::join_error(token, ErrorCode::MemberIdRequired, &id);
            self.replies.push_back(reply);
            let deadline = self.deadline_in(request.session_timeout_ms.unsigned_abs().into());
            self.promised_ids.insert(id, deadline);
        } else {
            self.add_member(&id, token, request);
        }
    }

    /// An id shaped like Kafka's. The counter makes it unique in this group; the seed and the time
    /// set it apart from those of an earlier group of the same name.
    fn issue_id(&mut self, prefix: &str) -> String {
        loop {
            self.ids_issued = self.ids_issued.wrapping_add(1);
            let high = scramble(scramble(self.config.seed ^ self.ids_issued) ^ self.now);
            let hex = format!("{high:016x}{:016x}", scramble(self.ids_issued));
            let uuid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]);
            let id = format!("{prefix}-{}", uuid.join("-"));
            if self.members.find(&id).is_none() && !self.promised_ids.contains_key(&id) {
                return id;
            }
        }
    }

    fn add_member(&mut self, id: &str, token: u64, request: &JoinRequest) {
        if self.members.is_empty() {
            self.protocol_type = Some(request.protocol_type.into());
            self.leader = Some(id.into());
        }
        self.newcomer_seen |= matches!(self.phase, Phase::Gathering { .. });
        self.arrivals = self.arrivals.wrapping_add(1);
        let instance_id = request.member.instance_id;
        let slot = self.members.add(id, instance_id, self.arrivals);
        self.members.session_mut(slot).deadline = self.deadline_in(NEW_MEMBER_TIMEOUT_MS);
        self.set_client(slot, request);
        self.park_join(slot, token, request);
        self.rebalance_for(slot, Cause::Joined, request);
    }

    fn rejoin(&mut self, slot: Slot, token: u64, request: &JoinRequest) {
        let member = &self.members[slot];
        let cause = if *member.offer() != Offer::new(request.protocols) {
            Cause::MetadataChanged
        } else if self.phase.is_joining() {
            Cause::Joined
        } else if self.phase == Phase::Stable && self.is_leader(member.id()) {
            Cause::LeaderRejoined
        } else {
            // It has probably missed our answer, so it gets the same again.
            let response = self.join_response(slot);
            return self.replies.push_back(Reply::Join { token, response });
        };
        self.park_join(slot, token, request);
        self.rebalance_for(slot, cause, request);
    }

    /// The latest to claim an instance id takes over its place and its assignment.
    fn replace_static_member(&mut self, slot: Slot, id: &str, token: u64, request: &JoinRequest) {
        let old_id = self.members[slot].id().to_owned();
        let old_leader = self.leader.clone();
        self.refuse_waiting(slot, ErrorCode::FencedInstanceId, &old_id);
        self.members.rename(slot, id);
        if self.is_leader(&old_id) {
            self.leader = Some(id.into());
        }
        let member = &mut self.members[slot];
        member.is_new = false;
        if member.sync_debt == SyncDebt::Owed {
            member.sync_debt = SyncDebt::Orphaned;
        }
        // As in Kafka, the old session timeout applies once more.
        self.renew_session(slot);
        self.set_client(slot, request);
        self.park_join(slot, token, request);

        if self.phase != Phase::Stable {
            return self.rebalance_for(slot, Cause::StaticMemberRestarted, request);
        }
        if self.members.vote() != self.protocol_name.as_deref() {
            return self.rebalance_for(slot, Cause::ProtocolChanged, request);
        }
        self.members.swap_join(slot, None);
        let mut response = self.join_response(slot);
        if request.version >= FIRST_VERSION_WITH_SKIP_ASSIGNMENT {
            response.skip_assignment = self.is_leader(id);
        } else {
            // An older client can only be kept from assigning by not being told that it leads.
            response.leader = old_leader.unwrap_or_default();
            response.members.clear();
        }
        self.replies.push_back(Reply::Join { token, response });
    }

    fn set_client(&mut self, slot: Slot, request: &JoinRequest) {
        let member = &mut self.members[slot];
        member.client_id = request.client_id.into();
        member.client_host = request.client_host.into();
    }

    fn park_join(&mut self, slot: Slot, token: u64, request: &JoinRequest) {
        self.members.set_offer(slot, Offer::new(request.protocols));
        let session_ms = request.session_timeout_ms.unsigned_abs();
        self.members.session_mut(slot).timeout_ms = session_ms;
        self.members[slot].rebalance_timeout_ms =
            request.rebalance_timeout_ms.try_into().unwrap_or(session_ms);
        if let Some(earlier) = self.members.swap_join(slot, Some(token)) {
            let id = self.members[slot].id();
            let reply = Reply::join_error(earlier, ErrorCode::RebalanceInProgress, id);
            self.replies.push_back(reply);
        }
    }

    fn rebalance_for(&mut self, slot: Slot, cause: Cause, request: &JoinRequest) {
        self.rebalance(Trigger::new(cause, &self.members[slot], request.reason));
    }

    pub(super) fn join_response(&self, slot: Slot) -> JoinResponse {
        let member_id = self.members[slot].id();
        let mut members = Vec::new();
        if self.is_leader(member_id) {
            members.extend(self.members.oldest_first().into_iter().map(|slot| {
                let member = &self.members[slot];
                let metadata = member.offer().metadata(self.protocol_name.as_deref());
                JoinedMember {
                    member_id: member.id().into(),
                    instance_id: member.instance_id().map(Into::into),
                    metadata: metadata.into(),
                }
            }));
        }
        JoinResponse {
            error: ErrorCode::None,
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol_name: self.protocol_name.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            skip_assignment: false,
            member_id: member_id.into(),
            members,
        }
    }
}

/// A bijection that spreads neighbouring numbers apart: each step can be undone.
fn scramble(value: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (0..3).fold(value, |x, _| (x ^ (x >> 31)).wrapping_mul(ODD))
}
