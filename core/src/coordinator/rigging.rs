//! Not part of the API: what the simulator and the differential test need of a coordinator. The
//! protocol knows nothing of it, and it has no state of its own.

use std::collections::BTreeSet;

use super::{Coordinator, NEVER};

impl Coordinator {
    /// The running deadlines in order, with sessions that end together as one. The differential test
    /// uses this to keep away from races between the broker's timers.
    #[doc(hidden)]
    pub fn deadlines(&self) -> Vec<u64> {
        let mut deadlines = Vec::from_iter(BTreeSet::from_iter(self.group.session_deadlines()));
        deadlines.push(self.group.phase_deadline);
        deadlines.retain(|&time| time != NEVER);
        deadlines.sort_unstable();
        deadlines
    }

    /// Makes every member of another client younger than this one's, and than any that is yet to join.
    /// Where Kafka leaves the next leader to chance, the differential test follows its draw with this.
    #[doc(hidden)]
    pub fn make_eldest(&mut self, client_id: &str) {
        let members = &mut self.group.members;
        for (age, slot) in members.oldest_first().into_iter().enumerate() {
            let is_other = members[slot].client_id != client_id;
            members[slot].seniority = age as u64 + u64::from(is_other) * (u64::MAX / 2);
        }
    }

    /// Counts a member's session from `heard_ms`, which may be in the past, or with `None` stops its
    /// timer. The simulator sends no heartbeats for an idle member. False if there is no such member.
    #[doc(hidden)]
    pub fn vouch_for(&mut self, member_id: &str, heard_ms: Option<u64>) -> bool {
        let Some(slot) = self.group.members.find(member_id) else { return false };
        let session = self.group.members.session_mut(slot);
        session.deadline = heard_ms.map_or(NEVER, |time| time + u64::from(session.timeout_ms));
        self.group.wake_at = self.group.wake_at.min(session.deadline);
        true
    }
}
