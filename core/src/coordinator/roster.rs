//! The members, with the indexes that make a join or a heartbeat cost the same in any group.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::sessions::{Session, Sessions, Slot};
use super::{ErrorCode, Identity, Protocol};

/// A member's protocols in order of preference, with distinct names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Offer(Vec<(String, Vec<u8>)>);

impl Offer {
    pub fn new(protocols: &[Protocol]) -> Self {
        let mut seen = HashSet::new();
        let distinct = protocols.iter().filter(|each| seen.insert(each.name));
        Self(Vec::from_iter(distinct.map(|each| (each.name.into(), each.metadata.into()))))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn metadata(&self, protocol: Option<&str>) -> &[u8] {
        let found = self.0.iter().find(|(name, _)| Some(&**name) == protocol);
        found.map_or(&[], |(_, metadata)| metadata)
    }
}

/// Whether the member has sent SyncGroup in this generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum SyncDebt {
    #[default]
    Settled,
    Owed,
    /// Owed under an id that a static member's restart replaced. Kafka goes on waiting for that
    /// id, and rebalances at the deadline without removing anyone.
    Orphaned,
}

/// The private fields are indexed, so they change only through the roster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Member {
    id: String,
    instance_id: Option<String>,
    pub rebalance_timeout_ms: u32,
    /// Lower is older.
    pub seniority: u64,
    pub client_id: String,
    pub client_host: String,
    offer: Offer,
    pub assignment: Vec<u8>,
    /// It has not been in a generation yet.
    pub is_new: bool,
    waiting_join: Option<u64>,
    pub waiting_sync: Option<u64>,
    pub sync_debt: SyncDebt,
}

impl Member {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    fn identity(&self) -> Identity<'_> {
        Identity { member_id: &self.id, instance_id: self.instance_id() }
    }

    pub fn offer(&self) -> &Offer {
        &self.offer
    }

    pub fn has_joined(&self) -> bool {
        self.waiting_join.is_some()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Roster {
    members: Vec<Member>,
    sessions: Sessions,
    by_instance: HashMap<Box<str>, Slot>,
    /// How many members offer each protocol; never zero.
    support: BTreeMap<String, usize>,
    joined: usize,
}

impl Roster {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// How many members wait for an answer to JoinGroup.
    pub fn joined(&self) -> usize {
        self.joined
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.members.iter()
    }

    /// By slot.
    pub fn sessions(&self) -> &[Session] {
        &self.sessions.list
    }

    pub fn session_mut(&mut self, slot: Slot) -> &mut Session {
        &mut self.sessions.list[slot]
    }

    pub fn oldest_first(&self) -> Vec<Slot> {
        self.select(|_| true)
    }

    /// The ids of the members that pass `test`, oldest first. Unlike slots, they outlast removals.
    pub fn ids_where(&self, test: impl Fn(&Member) -> bool) -> Vec<String> {
        self.ids(self.select(|slot| test(&self[slot])))
    }

    /// The ids of the members whose sessions have ended by `now`, oldest first.
    pub fn ids_expired(&self, now: u64) -> Vec<String> {
        self.ids(self.select(|slot| self.sessions()[slot].deadline <= now))
    }

    fn ids(&self, slots: Vec<Slot>) -> Vec<String> {
        slots.into_iter().map(|slot| self[slot].id.clone()).collect()
    }

    fn select(&self, test: impl Fn(Slot) -> bool) -> Vec<Slot> {
        let mut slots: Vec<Slot> = (0..self.len()).filter(|&slot| test(slot)).collect();
        slots.sort_by_key(|&slot| self[slot].seniority);
        slots
    }

    pub fn find(&self, member_id: &str) -> Option<Slot> {
        self.sessions.find(member_id)
    }

    pub fn find_instance(&self, instance_id: &str) -> Option<Slot> {
        self.by_instance.get(instance_id).copied()
    }

    /// The member that sent a request. Fencing comes before an unknown member id.
    pub fn identify(&self, sender: Identity) -> Result<Slot, ErrorCode> {
        if let Some(slot) = self.sessions.confirm(sender) {
            return Ok(slot);
        }
        match sender.instance_id.and_then(|name| self.find_instance(name)) {
            Some(slot) if self[slot].id == sender.member_id => Ok(slot),
            Some(_) => Err(ErrorCode::FencedInstanceId),
            None => Err(ErrorCode::UnknownMemberId),
        }
    }

    /// Adds a member with no protocols. Neither id may be in use.
    pub fn add(&mut self, id: &str, instance_id: Option<&str>, seniority: u64) -> Slot {
        self.push(Member {
            id: id.into(),
            instance_id: instance_id.map(Into::into),
            seniority,
            is_new: true,
            ..Member::default()
        })
    }

    fn push(&mut self, mut member: Member) -> Slot {
        let slot = self.len();
        let offer = std::mem::take(&mut member.offer);
        self.joined += usize::from(member.has_joined());
        self.sessions.push(member.identity());
        self.members.push(member);
        self.index_instance(slot);
        self.set_offer(slot, offer);
        slot
    }

    fn index_instance(&mut self, slot: Slot) {
        if let Some(instance_id) = self.members[slot].instance_id() {
            self.by_instance.insert(instance_id.into(), slot);
        }
    }

    pub fn remove(&mut self, slot: Slot) -> Member {
        self.set_offer(slot, Offer::default());
        let member = self.members.swap_remove(slot);
        self.joined -= usize::from(member.has_joined());
        self.sessions.swap_remove(slot);
        if let Some(instance_id) = member.instance_id() {
            self.by_instance.remove(instance_id);
        }
        if slot < self.len() {
            self.index_instance(slot);
        }
        member
    }

    pub fn rename(&mut self, slot: Slot, id: &str) {
        self.members[slot].id = id.into();
        self.sessions.rename(slot, self.members[slot].identity());
    }

    /// Sets the token of the member's waiting JoinGroup, and returns the one before.
    pub fn swap_join(&mut self, slot: Slot, token: Option<u64>) -> Option<u64> {
        let old = std::mem::replace(&mut self.members[slot].waiting_join, token);
        self.joined = self.joined + usize::from(token.is_some()) - usize::from(old.is_some());
        old
    }

    pub fn set_offer(&mut self, slot: Slot, offer: Offer) {
        for name in offer.names() {
            *self.support.entry(name.into()).or_default() += 1;
        }
        let old = std::mem::replace(&mut self.members[slot].offer, offer);
        for name in old.names() {
            match self.support.get_mut(name) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.support.remove(name)),
            }
        }
    }

    pub fn all_support(&self, protocol: &str) -> bool {
        self.support.get(protocol).copied().unwrap_or(0) == self.len()
    }

    /// Each member votes for the first of its protocols that all support.
    pub fn vote(&self) -> Option<&str> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for member in self.iter() {
            if let Some(choice) = member.offer.names().find(|name| self.all_support(name)) {
                *votes.entry(choice).or_default() += 1;
            }
        }
        let rank = |&(name, count): &(&str, usize)| (std::cmp::Reverse(count), tie_rank(name));
        votes.into_iter().min_by_key(rank).map(|(name, _)| name)
    }

    /// The group waits as long as its most patient member.
    pub fn rebalance_timeout_ms(&self) -> u64 {
        let timeouts = self.iter().map(|member| member.rebalance_timeout_ms);
        timeouts.max().unwrap_or(0).into()
    }
}

/// Kafka gives a tied vote to the name that comes first in a Java `HashMap` of 16 buckets. Halfway
/// through a rolling change of strategy that decides the protocol, so it is followed here.
fn tie_rank(name: &str) -> u32 {
    let step = |hash: u32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = name.encode_utf16().fold(0, step);
    (hash ^ (hash >> 16)) % 16
}

impl Index<Slot> for Roster {
    type Output = Member;

    fn index(&self, slot: Slot) -> &Member {
        &self.members[slot]
    }
}

impl IndexMut<Slot> for Roster {
    fn index_mut(&mut self, slot: Slot) -> &mut Member {
        &mut self.members[slot]
    }
}

impl Serialize for Roster {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let members = self.iter().zip(self.sessions());
        serializer
            .collect_seq(members.map(|(member, session)| (member, session.deadline, session.timeout_ms)))
    }
}

impl<'de> Deserialize<'de> for Roster {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut roster = Self::default();
        for (member, deadline, timeout_ms) in Vec::<(Member, u64, u32)>::deserialize(deserializer)? {
            let instance = member.instance_id().and_then(|id| roster.find_instance(id));
            if roster.find(member.id()).or(instance).is_some() {
                return Err(de::Error::custom("a member is listed twice"));
            }
            let slot = roster.push(member);
            let session = roster.session_mut(slot);
            (session.deadline, session.timeout_ms) = (deadline, timeout_ms);
        }
        Ok(roster)
    }
}
