//! Rank 1: the loads with the least sum of load² / weight.
//!
//! A member's k-th partition costs (2k - 1) / weight. Were subscriptions no obstacle, everyone would
//! fill up to one common level. A maximum flow either reaches those loads, or finds a cut that no
//! optimal assignment crosses, and each side is solved alone. A part whose loads are reached falls
//! into *basins*, between which no assignment with those loads can pass a partition.

use std::ops::Range;

use super::loads::{Load, Loads};
use crate::leader::flow::{Costs, Network, UNBOUNDED};
use crate::leader::problem::Problem;
use crate::model::buffers::{Rows, footprint, refill};

/// Levels are in units of 2⁻²⁷. Two different costs are at least 10⁻⁸ apart, which is more.
const LEVEL_BITS: u32 = 27;

/// How many arcs for each party a sample of a dense network has.
const SAMPLED_ARCS: usize = 8;

/// Cohorts and audiences are *parties*: the cohorts by their own numbers, then the audiences.
#[derive(Default)]
pub(super) struct Balance {
    pub loads: Loads,
    /// For each audience, the subscribers in its basin: no others may have its partitions.
    takers: Rows<u32>,
    /// Set when everything is in one basin, and then `takers` is not filled.
    is_one_basin: bool,
    /// Each part is a run of these.
    parties: Vec<u32>,
    /// For each party, a place in its run: the first, until the run falls into basins.
    basin_of: Vec<u32>,
    /// For each party, its price in the hosts' rank. A basin is one place and one price.
    price_of: Vec<i64>,
    node_of: Vec<u32>,
    labels: Vec<u32>,
    unsolved: Vec<Range<usize>>,
    cohort_members: Rows<u32>,
    pub audience_sizes: Vec<i32>,
    weights: Vec<u64>,
}
footprint!(Balance: loads, takers, parties, basin_of, price_of, node_of, labels, unsolved, cohort_members,
    audience_sizes, weights);

/// How many partitions cost at most `level`.
#[inline]
fn load_at(level: u64, weight: u64) -> u64 {
    ((level * weight) >> LEVEL_BITS).div_ceil(2)
}

/// The levels that give each member its least and its greatest load, when they share `total`.
fn levels(weights: &[u64], total: u64) -> (u64, u64) {
    let fill = |level| weights.iter().map(|&weight| load_at(level, weight)).sum::<u64>();
    let (mut low, mut high) =
        (0, ((2 * total + weights.len() as u64) << LEVEL_BITS) / weights.iter().sum::<u64>() + 1);
    while high - low > 1 {
        let middle = low.midpoint(high);
        match fill(middle).cmp(&total) {
            std::cmp::Ordering::Less => low = middle,
            std::cmp::Ordering::Equal => return (middle, middle),
            std::cmp::Ordering::Greater => high = middle,
        }
    }
    (low, high)
}

impl Balance {
    pub fn takers<'a>(&'a self, problem: &'a Problem, audience: u32) -> &'a [u32] {
        if self.is_one_basin { &problem.audiences.members[audience] } else { &self.takers[audience] }
    }

    /// Whether a subscriber of the audience is one of its takers.
    #[inline]
    pub fn may_take(&self, problem: &Problem, audience: u32, member: u32) -> bool {
        let audiences = &problem.audiences;
        self.is_one_basin
            || self.share_a_basin(
                audiences.cohort_of[member as usize],
                audiences.cohort_count() as u32 + audience,
            )
    }

    pub fn is_one_basin(&self) -> bool {
        self.is_one_basin
    }

    #[inline]
    pub fn share_a_basin(&self, party: u32, other: u32) -> bool {
        let basin = |party: u32| (self.basin_of[party as usize], self.price_of[party as usize]);
        basin(party) == basin(other)
    }

    /// Parts the parties that a later rank gave different prices: no partition may pass between them.
    pub fn divide_basins(&mut self, problem: &Problem, price: impl Fn(u32) -> i64) {
        if (0..self.price_of.len() as u32).any(|party| price(party) != price(0)) {
            (0..).zip(&mut self.price_of).for_each(|(party, slot)| *slot = price(party));
            self.list_takers(problem);
        }
    }

    pub fn solve(&mut self, problem: &Problem, network: &mut Network) {
        let audiences = &problem.audiences;
        let parties = audiences.cohort_count() + audiences.len();
        refill(&mut self.loads.members, problem.member_count(), Load::default());
        self.cohort_members
            .group_by_row(audiences.cohort_count(), || audiences.cohort_of.iter().copied().zip(0..));
        refill(&mut self.audience_sizes, audiences.len(), 0);
        for (topic, &audience) in problem.order.topics.iter().zip(&audiences.audience_of) {
            self.audience_sizes[audience as usize] += topic.size as i32;
        }
        self.parties.clear();
        self.parties.extend(0..parties as u32);
        refill(&mut self.basin_of, parties, 0);
        refill(&mut self.price_of, parties, 0);
        refill(&mut self.node_of, parties, 0);
        self.unsolved.clear();
        self.unsolved.push(0..parties);
        while let Some(run) = self.unsolved.pop() {
            if self.finds_cut(problem, run.clone(), network) {
                self.split(run, network);
            }
        }
        self.list_takers(problem);
    }

    fn list_takers(&mut self, problem: &Problem) {
        let audiences = &problem.audiences;
        self.is_one_basin = (0..self.basin_of.len() as u32).all(|party| self.share_a_basin(party, 0));
        let mut takers = std::mem::take(&mut self.takers);
        takers.clear();
        for audience in (0..audiences.len() as u32).filter(|_| !self.is_one_basin) {
            takers.extend(
                audiences.members[audience]
                    .iter()
                    .copied()
                    .filter(|&it| self.may_take(problem, audience, it)),
            );
            takers.finish_row();
        }
        self.takers = takers;
    }

    /// Levels one part. If its loads cannot be reached, leaves one side of a cut reached in `network`.
    fn finds_cut(&mut self, problem: &Problem, run: Range<usize>, network: &mut Network) -> bool {
        let first_audience = problem.audiences.cohort_count() as u32;
        let parties = &self.parties[run.clone()];
        let (cohorts, audiences) = parties.split_at(parties.partition_point(|&party| party < first_audience));
        let size_of = |party: u32| self.audience_sizes[(party - first_audience) as usize];
        let members =
            || cohorts.iter().flat_map(|&cohort| &self.cohort_members[cohort]).map(|&it| it as usize);
        if audiences.is_empty() {
            members().for_each(|member| self.loads.members[member] = Load::default());
            return false;
        }
        self.weights.clear();
        self.weights.extend(members().map(|member| u64::from(problem.weights[member])));
        let total: i32 = audiences.iter().map(|&party| size_of(party)).sum();
        let (low, high) = levels(&self.weights, total as u64);
        for (member, &weight) in members().zip(&self.weights) {
            self.loads.members[member] =
                Load { min: load_at(low, weight) as i32, max: load_at(high, weight) as i32 };
        }
        if cohorts.len() == 1 {
            return false;
        }
        // What holds with some of the arcs holds with all: the loads are reached, and in one basin.
        let step = problem.audiences.cohort_audiences.total() / (SAMPLED_ARCS * self.parties.len());
        if step >= 4
            && run.len() == self.parties.len()
            && self.reaches_loads(problem, run.clone(), total, step, network)
            && self.labels[..run.len()].iter().all(|&label| label == 0)
        {
            return false;
        }
        if !self.reaches_loads(problem, run.clone(), total, 1, network) {
            return true;
        }
        // The sink is the last node, so a party's label is a party, and stays within the run.
        for (&party, &label) in self.parties[run.clone()].iter().zip(&self.labels) {
            self.basin_of[party as usize] = run.start as u32 + label;
        }
        false
    }

    /// Whether the part's loads can be reached with about one in `step` of its arcs. If so, labels its basins.
    fn reaches_loads(
        &mut self,
        problem: &Problem,
        run: Range<usize>,
        total: i32,
        step: usize,
        network: &mut Network,
    ) -> bool {
        let first_audience = problem.audiences.cohort_count() as u32;
        let parties = &self.parties[run.clone()];
        let cohorts = &parties[..parties.partition_point(|&party| party < first_audience)];
        let size_of = |party: u32| self.audience_sizes[(party - first_audience) as usize];
        let sum = |cohort: u32, of: fn(Load) -> i32| -> i32 {
            self.cohort_members[cohort].iter().map(|&member| of(self.loads.members[member as usize])).sum()
        };
        network.reset(Costs::Flat);
        for &party in parties {
            let supply = if party < first_audience { -sum(party, |load| load.min) } else { size_of(party) };
            self.node_of[party as usize] = network.add_node(supply, 0);
        }
        let sink = network.add_node(0, 0);
        for &cohort in cohorts {
            let head = self.node_of[cohort as usize];
            network.add_arc(head, sink, sum(cohort, |load| load.max - load.min), 0, 0);
            let audiences = &problem.audiences.cohort_audiences[cohort];
            let step = step.min(audiences.len() / SAMPLED_ARCS).max(1);
            for &audience in audiences[cohort as usize % step..].iter().step_by(step) {
                let party = (first_audience + audience) as usize;
                if self.basin_of[party] as usize == run.start {
                    let tail = self.node_of[party];
                    network.add_arc(
                        tail,
                        head,
                        UNBOUNDED,
                        0,
                        network.excess(tail).min(-network.excess(head)),
                    );
                }
            }
        }
        network.maximise();
        if network.reach_upstream_of_deficits() {
            return false;
        }
        let least: i32 = cohorts.iter().map(|&cohort| sum(cohort, |load| load.min)).sum();
        network.add_supply(sink, least - total);
        network.maximise();
        if network.reach_downstream_of_surpluses() {
            return false;
        }
        network.label_components(&mut self.labels);
        true
    }

    fn split(&mut self, run: Range<usize>, network: &Network) {
        let is_reached = |party: u32| network.is_reached(self.node_of[party as usize]);
        let parties = &mut self.parties[run.clone()];
        parties.sort_unstable_by_key(|&party| (is_reached(party), party));
        let middle = run.start + parties.partition_point(|&party| !is_reached(party));
        assert!(run.start < middle && middle < run.end, "a cut has two sides");
        self.parties[middle..run.end].iter().for_each(|&party| self.basin_of[party as usize] = middle as u32);
        self.unsolved.extend([run.start..middle, middle..run.end]);
    }
}
