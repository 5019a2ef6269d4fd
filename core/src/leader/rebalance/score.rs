//! How good a target is, in the terms of the sticky objective.

use serde::Serialize;

use super::Rebalance;
use crate::model::buffers::NONE;
use crate::model::stats::Figures;

/// Lower is better in each. docs/assignment.md defines them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub balance: f64,
    pub remote: u64,
    pub moved: u64,
    pub strayed: u64,
    pub spread: u64,
}

/// One member's target, against what it lists as owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberSummary<'a> {
    pub rack: Option<&'a str>,
    pub load: usize,
    pub remote: usize,
    /// Partitions of the target whose owner the member is.
    pub kept: usize,
    pub gained: usize,
    /// Partitions that it revokes.
    pub given_up: usize,
}

impl<'a> Rebalance<'a> {
    pub fn score(self) -> Score {
        let (problem, target) = (self.problem, &self.handover.target);
        let mut score = Score { remote: self.remote_count() as u64, ..Score::default() };
        for (member, &weight) in (0..).zip(&problem.weights) {
            score.balance += (self.handover.load(member) as u64).pow(2) as f64 / f64::from(weight);
        }
        let mut counts = vec![0_u64; problem.member_count()];
        for topic in &problem.order.topics {
            for (index, &member) in topic.partitions().zip(&target[topic.partitions()]) {
                score.moved += u64::from(![NONE, member].contains(&problem.claims.owner(index)));
                score.strayed += u64::from(![NONE, member].contains(&problem.claims.home(index)));
                score.spread += 2 * counts[member as usize] + 1;
                counts[member as usize] += 1;
            }
            target[topic.partitions()].iter().for_each(|&member| counts[member as usize] = 0);
        }
        score
    }

    pub fn member_summary(self, member: usize) -> MemberSummary<'a> {
        let (problem, canonical) = (self.problem, self.canonical(member));
        let indexes = || self.target(member).filter_map(|partition| Some(problem.order.locate(partition)?.1));
        let load = self.handover.load(canonical);
        let kept = indexes().filter(|&index| problem.claims.owner(index) == canonical).count();
        MemberSummary {
            rack: self.group.rack_name(self.group.members[member].rack),
            load,
            remote: indexes().filter(|&index| problem.is_remote(index, canonical)).count(),
            kept,
            gained: load - kept,
            given_up: self.revoke(member).len(),
        }
    }

    fn remote_count(self) -> usize {
        if !self.problem.sites.is_on {
            return 0;
        }
        let target = self.handover.target.iter().enumerate();
        target.filter(|&(index, &member)| self.problem.is_remote(index, member)).count()
    }

    pub(crate) fn figures(self) -> Figures {
        let target = &self.handover.target;
        let has_moved =
            |&(index, &member): &(usize, &u32)| ![NONE, member].contains(&self.problem.claims.holder(index));
        Figures {
            members: self.member_count(),
            partitions: target.len(),
            moved: target.iter().enumerate().filter(has_moved).count(),
            withheld: self.handover.withheld_count,
            remote: self.remote_count(),
        }
    }
}
