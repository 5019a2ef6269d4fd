//! The result of a leader's step, and the forms in which it leaves the core.

mod score;
mod warnings;

pub use score::{LoadScore, MemberSummary, Score};
pub(crate) use warnings::list;

use crate::leader::carriers::Carriers;
use crate::leader::handover::Handover;
use crate::leader::problem::Problem;
use crate::wire::{self, java_order};
use crate::{Group, Options, TopicId};

/// Members count from 0 in the order that they were added to the [`Group`]. Partitions come sorted
/// by topic name, then by number.
#[derive(Clone, Copy)]
pub struct Rebalance<'a> {
    pub(crate) options: &'a Options,
    pub(crate) group: &'a Group,
    pub(crate) problem: &'a Problem,
    pub(crate) handover: &'a Handover,
    pub(crate) carriers: &'a Carriers,
}

impl<'a> Rebalance<'a> {
    pub fn member_count(self) -> usize {
        self.problem.member_count()
    }

    pub fn member_id(self, member: usize) -> &'a str {
        &self.group.member_ids[member as u32]
    }

    #[inline]
    pub fn topic_name(self, topic: TopicId) -> &'a str {
        &self.group.topic_names[topic.0]
    }

    fn canonical(self, member: usize) -> u32 {
        self.problem.order.member_at[member]
    }

    /// What the member gets in this round.
    pub fn assignment(self, member: usize) -> impl ExactSizeIterator<Item = (TopicId, i32)> + 'a {
        self.handover.granted(self.canonical(member)).iter().copied()
    }

    /// What the member has once the handover is over.
    pub fn target(self, member: usize) -> impl Iterator<Item = (TopicId, i32)> + 'a {
        let member = self.canonical(member);
        let (mut granted, mut withheld) = (self.handover.granted(member), self.handover.withheld(member));
        let rank =
            move |&(topic, number): &(TopicId, i32)| (self.problem.order.topic_at[topic.index()], number);
        std::iter::from_fn(move || {
            let withheld_is_next =
                withheld.first().is_some_and(|w| granted.first().is_none_or(|g| rank(w) < rank(g)));
            if withheld_is_next { withheld.split_off_first() } else { granted.split_off_first() }.copied()
        })
    }

    /// What the member lists as owned and does not get. Members work this out for themselves, so
    /// it is not on the hot path, and allocates.
    pub fn revoke(self, member: usize) -> impl ExactSizeIterator<Item = (TopicId, i32)> + 'a {
        let is_granted = |claim| {
            let place = self.problem.order.locate(claim);
            place.is_some_and(|(_, index)| {
                self.handover.is_granted(self.problem, index, self.canonical(member))
            })
        };
        let owned = self.group.owned[member as u32].iter().copied();
        let mut revoked: Vec<_> =
            owned.filter(|&claim| self.group.has_partition(claim) && !is_granted(claim)).collect();
        revoked.sort_unstable_by(|a, b| {
            java_order(self.topic_name(a.0), self.topic_name(b.0)).then(a.1.cmp(&b.1))
        });
        revoked.dedup();
        revoked.into_iter()
    }

    /// Appends the member's assignment as it travels in SyncGroup.
    pub fn write_assignment(self, member: usize, out: &mut Vec<u8>) {
        let user_data = |out: &mut Vec<u8>| self.write_user_data(member, out);
        let granted = self.handover.granted(self.canonical(member));
        wire::write_assignment(granted, |topic| self.group.topic_names.bytes(topic.0), user_data, out);
    }

    /// Appends the assignment's userData and returns true, or returns false where it is null.
    pub fn write_user_data(self, member: usize, out: &mut Vec<u8>) -> bool {
        let Self { problem, handover, carriers, .. } = self;
        let member = self.canonical(member);
        let handing = (handover.withheld_count > 0).then(|| wire::Handing {
            withheld_from_home: &handover.withheld_by_home[member],
            must_rejoin: handover.must_rejoin[member as usize],
        });
        let runs = carriers.runs(member).iter().map(|run| {
            let topic = problem.order.topics[run.topic as usize];
            let readings = &problem.loads.readings[(topic.start + run.first) as usize..][..run.len as usize];
            (
                self.topic_name(topic.id),
                run.first as i32,
                readings.iter().map(|it| it.map(wire::Reading::hearsay)),
            )
        });
        let loads = (runs.len() > 0).then_some((carriers.calm_windows, runs));
        if handing.is_none() && loads.is_none() {
            return false;
        }
        wire::write_assignment_user_data(handing, |topic| self.topic_name(topic), loads, out);
        true
    }

    /// Appends every member's assignment as `count { topic, partition }, blob? user_data`, in the
    /// notation of [`Group::read_flat`], with topics as positions in that input's table.
    pub fn write_flat(self, ints: &mut Vec<i32>, bytes: &mut Vec<u8>) {
        for member in 0..self.member_count() {
            put_flat(self.assignment(member).len(), self.assignment(member), ints);
            let start = bytes.len();
            ints.push(if self.write_user_data(member, bytes) { (bytes.len() - start) as i32 } else { -1 });
        }
    }

    /// [`Self::write_flat`] for the targets, with null userData: for a broker, which does its own
    /// handover.
    pub fn write_flat_target(self, ints: &mut Vec<i32>, _bytes: &mut Vec<u8>) {
        for member in 0..self.member_count() {
            put_flat(self.handover.load(self.canonical(member)), self.target(member), ints);
            ints.push(-1);
        }
    }

    /// The group as a group file, with the ledger's homes as `previous`. Assigning it under the
    /// same options gives this result again.
    pub fn group_file(self) -> String {
        crate::model::file::write_group(self)
    }
}

fn put_flat(count: usize, partitions: impl Iterator<Item = (TopicId, i32)>, ints: &mut Vec<i32>) {
    ints.push(count as i32);
    let start = ints.len();
    ints.resize(start + count * 2, 0);
    for (slot, (topic, number)) in ints[start..].as_chunks_mut().0.iter_mut().zip(partitions) {
        *slot = [topic.0 as i32, number];
    }
}
