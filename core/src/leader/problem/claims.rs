//! Each partition's owner and home, from what the members say that they hold and held.

use super::{Audiences, Order};
use crate::model::buffers::{NONE, Rows, footprint, refill};
use crate::model::group::{Group, TopicId};

/// The outcome of all claims on one partition: the strongest subscriber's number, and two flags.
#[derive(Clone, Copy)]
pub(crate) struct Claim(u32);

impl Claim {
    const MEMBER: u32 = (1 << 30) - 1;
    /// Two subscribers share the highest generation.
    const TIED: u32 = 1 << 30;
    /// Some member lists the partition, whether or not it subscribes.
    const LISTED: u32 = 1 << 31;
    const UNCLAIMED: Self = Self(Self::MEMBER);

    /// The one subscriber with the highest generation, or `NONE`.
    #[inline]
    pub fn winner(self) -> u32 {
        let member = self.0 & !Self::LISTED;
        if member < Self::MEMBER { member } else { NONE }
    }

    #[inline]
    pub fn is_listed(self) -> bool {
        self.0 & Self::LISTED != 0
    }

    #[inline]
    fn contest(&mut self, member: u32, generations: &[i32]) {
        let rival = self.0 & Self::MEMBER;
        if rival == Self::MEMBER || generations[member as usize] > generations[rival as usize] {
            self.0 = member;
        } else if rival != member && generations[member as usize] == generations[rival as usize] {
            self.0 |= Self::TIED;
        }
    }
}

#[derive(Default)]
pub(crate) struct Claims {
    pub owned: Vec<Claim>,
    /// Empty while nothing has a home, as in most cooperative rebalances.
    previous: Vec<Claim>,
    generations: Vec<i32>,
    /// For each topic, the last cohort that was found to subscribe to it.
    subscribed_by: Vec<u32>,
}
footprint!(Claims: owned, previous, generations, subscribed_by);

impl Claims {
    #[inline]
    pub fn owner(&self, partition: usize) -> u32 {
        self.owned[partition].winner()
    }

    #[inline]
    pub fn home(&self, partition: usize) -> u32 {
        self.previous.get(partition).map_or(NONE, |claim| claim.winner())
    }

    /// The owner, or else the home: who an observer would say has the partition.
    #[inline]
    pub fn holder(&self, partition: usize) -> u32 {
        match self.owner(partition) {
            NONE => self.home(partition),
            owner => owner,
        }
    }

    /// Whether `member` is the owner or the home.
    #[inline]
    pub fn is_holder(&self, partition: usize, member: u32) -> bool {
        self.owner(partition) == member || self.home(partition) == member
    }

    /// Whether some member held a partition that none is consuming now.
    pub fn is_any_given_up(&self) -> bool {
        self.previous
            .iter()
            .zip(&self.owned)
            .any(|(previous, owned)| previous.is_listed() && !owned.is_listed())
    }

    /// Overrules the members' own lists.
    pub fn set_home(&mut self, partition: usize, member: u32) {
        self.previous.resize(self.owned.len(), Claim::UNCLAIMED);
        self.previous[partition] = Claim(member);
    }

    pub(super) fn resolve(&mut self, group: &Group, order: &Order, audiences: &Audiences) {
        self.generations.clear();
        self.generations
            .extend(order.members.iter().map(|&position| group.members[position as usize].generation));
        refill(&mut self.subscribed_by, order.topics.len(), NONE);
        let mut contest = |lists: &Rows<(TopicId, i32)>, claims: &mut [Claim]| {
            let mut marked = NONE;
            for (&member, position) in order.member_at.iter().zip(0..) {
                let cohort = audiences.cohort_of[member as usize];
                if cohort != marked && !lists[position].is_empty() {
                    marked = cohort;
                    audiences.cohort_topics[cohort]
                        .iter()
                        .for_each(|&t| self.subscribed_by[t as usize] = cohort);
                }
                for (topic, partition) in lists[position].iter().filter_map(|&claim| order.locate(claim)) {
                    let claim = &mut claims[partition];
                    if self.subscribed_by[topic as usize] == cohort {
                        claim.contest(member, &self.generations);
                    }
                    claim.0 |= Claim::LISTED;
                }
            }
        };
        refill(&mut self.owned, order.partitions, Claim::UNCLAIMED);
        contest(&group.owned, &mut self.owned);
        self.previous.clear();
        if group.previous.total() > 0 {
            self.previous.resize(order.partitions, Claim::UNCLAIMED);
            contest(&group.previous, &mut self.previous);
        }
    }
}
