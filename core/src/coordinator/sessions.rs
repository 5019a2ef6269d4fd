//! All that a heartbeat reads or writes, apart from the rest of each member.
//!
//! At about 40 bytes a member, whatever the length of its id, a group of 10,000 stays in the
//! processor's cache. That is what keeps a heartbeat's cost flat.

use std::hash::{BuildHasher, Hasher, RandomState};

use hashbrown::HashTable;

use super::Identity;

/// A member's position. Removing any member invalidates it.
pub(super) type Slot = usize;

/// 128 bits of a keyed hash, which stand for a member id. Two ids are less likely to share them
/// than two of Kafka's members are to draw the same UUID. The first half is the index's hash.
type Fingerprint = [u64; 2];

#[derive(Clone, Debug, Default)]
pub(super) struct Session {
    pub deadline: u64,
    pub timeout_ms: u32,
    /// The member's instance id is this much of its id, as in every id that we issue. 0 if not.
    instance_len: u32,
    id: Fingerprint,
}

/// A session for each slot, and the index by member id.
#[derive(Clone, Debug, Default)]
pub(super) struct Sessions {
    pub list: Vec<Session>,
    slots: HashTable<u32>,
    key: RandomState,
}

impl Sessions {
    fn fingerprint(&self, member_id: &str) -> Fingerprint {
        let mut hasher = self.key.build_hasher();
        hasher.write(member_id.as_bytes());
        let first = hasher.finish();
        // No text has this byte, so the second half is not another id's first.
        hasher.write_u8(0xff);
        [first, hasher.finish()]
    }

    pub fn find(&self, member_id: &str) -> Option<Slot> {
        let id = self.fingerprint(member_id);
        self.slots.find(id[0], |&slot| self.list[slot as Slot].id == id).map(|&slot| slot as Slot)
    }

    /// The sender's slot, if both of its ids can be confirmed from here. None decides nothing.
    pub fn confirm(&self, sender: Identity) -> Option<Slot> {
        let slot = self.find(sender.member_id)?;
        let length = self.list[slot].instance_len as usize;
        let is_its_own = |name: &str| length > 0 && sender.member_id.get(..length) == Some(name);
        sender.instance_id.is_none_or(is_its_own).then_some(slot)
    }

    pub fn push(&mut self, member: Identity) {
        self.list.push(Session::default());
        self.name(self.list.len() - 1, member);
    }

    pub fn rename(&mut self, slot: Slot, member: Identity) {
        self.unindex(slot);
        self.name(slot, member);
    }

    /// The last session takes the slot, as in `Vec::swap_remove`.
    pub fn swap_remove(&mut self, slot: Slot) {
        let last = self.list.len() - 1;
        self.unindex(slot);
        self.unindex(last);
        self.list.swap_remove(slot);
        if slot < last {
            self.index(slot);
        }
    }

    fn name(&mut self, slot: Slot, member: Identity) {
        let prefix = member.instance_id.filter(|name| member.member_id.starts_with(name));
        self.list[slot].instance_len = prefix.and_then(|name| name.len().try_into().ok()).unwrap_or(0);
        self.list[slot].id = self.fingerprint(member.member_id);
        self.index(slot);
    }

    fn index(&mut self, slot: Slot) {
        let hash = |&slot: &u32| self.list[slot as Slot].id[0];
        self.slots.insert_unique(self.list[slot].id[0], slot as u32, hash);
    }

    fn unindex(&mut self, slot: Slot) {
        if let Ok(entry) = self.slots.find_entry(self.list[slot].id[0], |&entry| entry as Slot == slot) {
            entry.remove();
        }
    }
}
