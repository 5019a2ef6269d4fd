//! Who carries which loads until the next rebalance, so that they outlive the leader and any member.
//!
//! A member carries runs of its own topics' partitions, whoever holds them: a run names its topic once.

use crate::leader::handover::Handover;
use crate::leader::problem::Problem;
use crate::model::buffers::{Rows, footprint};
use crate::model::group::Group;
use crate::wire::loads_len;

/// A broker stores the subscriptions and assignments in one record, of at most 1 MB by default. The rest is
/// room for the group to grow in the next round, while its members still send what they got in this one.
const RECORD_ROOM: usize = 750_000;
const LOADS_ROOM: usize = 250_000;
/// Up to this many bytes in all, every member carries everything.
const LAVISH_ROOM: usize = 64_000;
const COPIES: usize = 3;
/// A member's ids, client, host, timeouts and extension, apart from its names.
const MEMBER_BYTES: usize = 300;

#[derive(Clone, Copy, Default)]
pub(crate) struct Run {
    /// The topic's place in the problem's order.
    pub topic: u32,
    pub first: u32,
    pub len: u32,
}

#[derive(Default)]
pub(crate) struct Carriers {
    /// By canonical member. No rows unless loads are dealt.
    runs: Rows<Run>,
    pub calm_windows: u8,
    dealt: Vec<(u32, Run)>,
    willing: Vec<u32>,
}
footprint!(Carriers: runs, dealt, willing);

impl Carriers {
    pub fn clear(&mut self) {
        self.runs.clear();
    }

    pub fn runs(&self, member: u32) -> &[Run] {
        if self.runs.len() == 0 { &[] } else { &self.runs[member] }
    }

    pub fn deal(&mut self, group: &Group, problem: &Problem, handover: &Handover) {
        let room = RECORD_ROOM.saturating_sub(record_len(group, problem, handover)).min(LOADS_ROOM);
        let plans = (1..=COPIES).rev().map(|copies| (copies, room));
        for (copies, room) in [(usize::MAX, room.min(LAVISH_ROOM))].into_iter().chain(plans) {
            if self.try_to_deal(group, problem, copies, room).is_some() {
                return self.runs.group_by_row(problem.member_count(), || self.dealt.iter().copied());
            }
        }
    }

    fn try_to_deal(
        &mut self,
        group: &Group,
        problem: &Problem,
        copies: usize,
        mut room: usize,
    ) -> Option<()> {
        let Problem { order, audiences, .. } = problem;
        self.dealt.clear();
        for audience in 0..audiences.len() as u32 {
            let measures = |&&member: &&u32| {
                group.members[order.members[member as usize] as usize]
                    .settings
                    .is_some_and(|it| it.is_by_load())
            };
            self.willing.clear();
            self.willing.extend(audiences.members[audience].iter().filter(measures));
            let (carriers, topics) = (self.willing.len(), &audiences.topics[audience]);
            let copies = copies.min(carriers);
            let total: usize = topics.iter().map(|&topic| order.topics[topic as usize].size as usize).sum();
            let stripe = if copies == carriers { total } else { total.div_ceil(carriers) };
            let mut done = 0;
            for &topic in topics.iter().filter(|_| copies > 0) {
                let (id, size) = (order.topics[topic as usize].id, order.topics[topic as usize].size);
                let mut first = 0;
                while first < size {
                    let len = (size - first).min((stripe - done % stripe) as u32);
                    // Once in the assignment, and once in the next subscription.
                    room =
                        room.checked_sub(2 * copies * loads_len(&group.topic_names[id.0], len as usize))?;
                    // Neighbours in name tend to be replaced together, so the copies lie far apart.
                    let places =
                        (0..copies).map(|copy| (done / stripe + copy * carriers / copies) % carriers);
                    self.dealt.extend(places.map(|place| (self.willing[place], Run { topic, first, len })));
                    (first, done) = (first + len, done + len as usize);
                }
            }
        }
        Some(())
    }
}

/// An upper bound on the group's record without loads, in this round and the next.
fn record_len(group: &Group, problem: &Problem, handover: &Handover) -> usize {
    let members = (0..).zip(&problem.order.members).map(|(member, &position)| {
        let names = group.subscriptions[group.members[position as usize].topics].iter();
        let (count, sum, longest) = names
            .map(|&id| group.topic_names[id].len())
            .fold((0, 0, 0), |(count, sum, longest), len| (count + 1, sum + len, len.max(longest)));
        let list = |partitions: usize| (sum + 6 * count).min(partitions * (longest + 6)) + 4 * partitions;
        let (share, previous) = (handover.load(member), group.previous[position].len());
        let claims = list(share.max(group.owned[position].len())) + list(previous);
        MEMBER_BYTES + 3 * group.member_ids[position].len() + sum + 2 * count + list(share) + claims
    });
    members.sum()
}
