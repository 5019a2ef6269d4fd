//! From a strategy's target to what each member gets in this round.

use crate::leader::problem::{Claim, Problem};
use crate::model::buffers::{NONE, Rows, footprint, refill};
use crate::model::group::{Group, TopicId};

/// Rows are by canonical member, each sorted by topic name and partition.
#[derive(Default)]
pub(crate) struct Handover {
    /// Each partition's member, which the strategy fills in.
    pub target: Vec<u32>,
    /// Two rows a member: what it is granted, and what is withheld from it.
    shares: Rows<(TopicId, i32)>,
    /// The withheld partitions again, by their home.
    pub withheld_by_home: Rows<(TopicId, i32)>,
    /// Who has to revoke a withheld partition, and then to start round two.
    pub must_rejoin: Vec<bool>,
    pub withheld_count: usize,
    is_cooperative: bool,
}
footprint!(Handover: target, shares, withheld_by_home, must_rejoin);

/// Another member may still be reading the partition.
#[inline]
fn is_contested(claim: Claim, member: u32) -> bool {
    claim.is_listed() & (claim.winner() != member)
}

impl Handover {
    pub fn settle(&mut self, group: &Group, problem: &Problem, is_cooperative: bool) {
        let Problem { order, claims, .. } = problem;
        let members = problem.member_count();
        self.is_cooperative = is_cooperative;
        self.shares.group_by_row(members * 2, || {
            order.topics.iter().flat_map(|topic| {
                let partitions =
                    self.target[topic.partitions()].iter().zip(&claims.owned[topic.partitions()]);
                partitions.zip(0..).map(move |((&member, &claim), number)| {
                    (member * 2 + u32::from(is_cooperative & is_contested(claim, member)), (topic.id, number))
                })
            })
        });

        let withheld = || {
            let partitions = (0..members as u32).flat_map(|member| &self.shares[member * 2 + 1]);
            partitions.filter_map(|&partition| Some((order.locate(partition)?.1, partition)))
        };
        self.withheld_by_home.group_by_row(members, || {
            let homes = withheld().map(|(index, partition)| (claims.home(index), partition));
            homes.filter(|&(home, _)| home != NONE)
        });
        for member in 0..members as u32 {
            let row = self.withheld_by_home.row_mut(member);
            row.sort_unstable_by_key(|&(topic, number)| (order.topic_at[topic.index()], number));
        }

        refill(&mut self.must_rejoin, members, false);
        self.withheld_count = 0;
        let mut some_lack_an_owner = false;
        for (index, _) in withheld() {
            self.withheld_count += 1;
            match claims.owner(index) {
                NONE => some_lack_an_owner = true,
                owner => self.must_rejoin[owner as usize] = true,
            }
        }
        if some_lack_an_owner {
            for (&member, position) in order.member_at.iter().zip(0..) {
                let mut listed = group.owned[position].iter().filter_map(|&claim| order.locate(claim));
                self.must_rejoin[member as usize] |= listed.any(|(_, index)| claims.owner(index) == NONE);
            }
        }
    }

    #[inline]
    pub fn granted(&self, member: u32) -> &[(TopicId, i32)] {
        &self.shares[member * 2]
    }

    #[inline]
    pub fn withheld(&self, member: u32) -> &[(TopicId, i32)] {
        &self.shares[member * 2 + 1]
    }

    pub fn load(&self, member: u32) -> usize {
        self.granted(member).len() + self.withheld(member).len()
    }

    pub fn is_granted(&self, problem: &Problem, partition: usize, member: u32) -> bool {
        self.target[partition] == member
            && !(self.is_cooperative && is_contested(problem.claims.owned[partition], member))
    }
}
