//! How good an assignment is, in the terms of the sticky objective.

use serde::Serialize;

use super::Rebalance;
use crate::leader::strategy::load;
use crate::model::buffers::NONE;
use crate::model::stats::Figures;
use crate::{DEFAULT_WEIGHT, RackId};

/// Lower is better in each. docs/assignment.md defines them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub balance: f64,
    pub remote: u64,
    pub off_leader: u64,
    pub moved: u64,
    pub strayed: u64,
    pub spread: u64,
    /// Where loads are known, under either `balance`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load: Option<LoadScore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct LoadScore {
    /// The load of the member with the most for its weight, scaled to the default weight.
    pub busiest: f64,
    /// The same, if the heaviest partitions are dealt first, each to whoever it leaves lightest.
    pub yardstick: f64,
    /// These two are shares of the total load, from 0 to 1.
    pub remote: f64,
    pub off_leader: f64,
}

/// One member's target, against what it lists as owned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemberSummary<'a> {
    pub rack: Option<&'a str>,
    pub host: Option<&'a str>,
    pub load: usize,
    pub remote: usize,
    pub off_leader: usize,
    /// Partitions of the target whose owner the member is.
    pub kept: usize,
    pub gained: usize,
    /// Partitions that it revokes.
    pub given_up: usize,
}

impl<'a> Rebalance<'a> {
    /// The target's score.
    pub fn score(self) -> Score {
        self.score_of(&self.handover.target)
    }

    /// The score of what the members own now. A partition with no owner counts nowhere.
    pub fn current_score(self) -> Score {
        self.score_of(&Vec::from_iter(self.problem.claims.owned.iter().map(|claim| claim.winner())))
    }

    /// `members` has each partition's member, or `NONE`.
    fn score_of(self, members: &[u32]) -> Score {
        let problem = self.problem;
        let (remote, off_leader) = (self.remote_count(members) as u64, self.off_leader_count(members) as u64);
        let mut score = Score { remote, off_leader, load: self.load_score(members), ..Score::default() };
        let [mut loads, mut counts] = [0; 2].map(|_| vec![0_u64; problem.member_count()]);
        for topic in &problem.order.topics {
            let placed = || topic.partitions().map(|index| (index, members[index])).filter(|it| it.1 != NONE);
            for (index, member) in placed() {
                score.moved += u64::from(![NONE, member].contains(&problem.claims.owner(index)));
                score.strayed += u64::from(![NONE, member].contains(&problem.claims.home(index)));
                score.spread += 2 * counts[member as usize] + 1;
                counts[member as usize] += 1;
                loads[member as usize] += 1;
            }
            placed().for_each(|(_, member)| counts[member as usize] = 0);
        }
        for (load, &weight) in loads.iter().zip(&problem.weights) {
            score.balance += load.pow(2) as f64 / f64::from(weight);
        }
        score
    }

    fn load_score(self, members: &[u32]) -> Option<LoadScore> {
        let Self { group, problem, .. } = self;
        let loads = Some(&problem.loads.of).filter(|it| !it.is_empty())?;
        let (mut remote, mut off_leader) = (0.0, 0.0);
        for (index, (topic, number)) in problem.order.each_partition().filter(|it| members[it.0] != NONE) {
            let (member, layout) = (members[index], group.partitions(topic)?[number as usize]);
            let rack = group.members[problem.order.members[member as usize] as usize].rack;
            if problem.is_remote(index, member) {
                remote += loads[index];
            }
            if problem.sites.has_racks && self.is_off_leader(index, &group.layouts[layout], member, rack) {
                off_leader += loads[index];
            }
        }
        let (total, weight) = (loads.iter().sum::<f64>(), f64::from(DEFAULT_WEIGHT));
        Some(LoadScore {
            busiest: load::busiest(problem, loads, members) * weight,
            yardstick: load::yardstick(problem, loads) * weight,
            remote: remote / total,
            off_leader: off_leader / total,
        })
    }

    /// For each member, the load of what it owns now and of its target. Empty where no load is known.
    pub fn member_loads(self) -> Vec<(f64, f64)> {
        let problem = self.problem;
        let mut sums = vec![(0.0, 0.0); if problem.loads.is_empty() { 0 } else { self.member_count() }];
        let position = |member: u32| problem.order.members.get(member as usize).map(|&it| it as usize);
        for (index, load) in problem.loads.of.iter().enumerate() {
            position(problem.claims.owner(index)).into_iter().for_each(|it| sums[it].0 += load);
            position(self.handover.target[index]).into_iter().for_each(|it| sums[it].1 += load);
        }
        sums
    }

    pub fn member_summary(self, member: usize) -> MemberSummary<'a> {
        let (problem, canonical) = (self.problem, self.canonical(member));
        let places = || self.target(member).filter_map(|it| Some((it, problem.order.locate(it)?.1)));
        let load = self.handover.load(canonical);
        let kept = places().filter(|&(_, index)| problem.claims.owner(index) == canonical).count();
        let rack = self.group.members[member].rack;
        let off_leader = places().filter(|&((topic, number), index)| {
            let layout = self.group.partitions(topic).unwrap_or_default()[number as usize];
            problem.sites.has_racks && self.is_off_leader(index, &self.group.layouts[layout], canonical, rack)
        });
        MemberSummary {
            rack: self.group.rack_name(rack),
            host: self.group.host_name(member as u32),
            load,
            remote: places().filter(|&(_, index)| problem.is_remote(index, canonical)).count(),
            off_leader: off_leader.count(),
            kept,
            gained: load - kept,
            given_up: self.revoke(member).len(),
        }
    }

    fn remote_count(self, members: &[u32]) -> usize {
        if !self.problem.sites.is_on {
            return 0;
        }
        let members = members.iter().enumerate();
        members.filter(|&(index, &member)| member != NONE && self.problem.is_remote(index, member)).count()
    }

    /// From the replicas and not from the sites, which know leaders only under `locality=nearest`.
    #[inline]
    fn is_off_leader(self, partition: usize, replicas: &[u32], member: u32, rack: RackId) -> bool {
        match replicas.first().copied().map(RackId) {
            None => false,
            Some(RackId::UNKNOWN) => !self.problem.claims.is_holder(partition, member),
            Some(leader) => leader != rack,
        }
    }

    fn off_leader_count(self, members: &[u32]) -> usize {
        let Self { group, problem, .. } = self;
        if !problem.sites.has_racks {
            return 0;
        }
        let racks = Vec::from_iter(problem.order.members.iter().map(|&at| group.members[at as usize].rack));
        let mut count = 0;
        for topic in &problem.order.topics {
            for (index, &layout) in topic.partitions().zip(group.partitions(topic.id).unwrap_or_default()) {
                if let Some(&rack) = racks.get(members[index] as usize) {
                    count +=
                        usize::from(self.is_off_leader(index, &group.layouts[layout], members[index], rack));
                }
            }
        }
        count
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
            remote: self.remote_count(target),
            off_leader: self.off_leader_count(target),
        }
    }
}
