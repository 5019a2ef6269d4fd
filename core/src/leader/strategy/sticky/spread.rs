//! Spread with nothing but balance and hosts above it: exactly, for `spread=strict`, and as a lower bound.

use super::Balance;
use super::lanes::{Lane, Lanes};
use crate::leader::flow::{Costs, Network, UNBOUNDED};
use crate::leader::problem::{Problem, Topic};
use crate::model::buffers::{footprint, refill};

/// The (member, topic) pairs that a network for spread has an arc for.
pub(super) fn pair_count(problem: &Problem) -> usize {
    let topics = problem.order.topics.iter().zip(&problem.audiences.audience_of);
    topics
        .filter(|(topic, _)| topic.size > 1)
        .map(|(_, &audience)| problem.audiences.members[audience].len())
        .sum()
}

/// The price at which each of `takers` would have an even share of the lane.
pub(super) fn even_price(lane: &Lane, takers: usize) -> i64 {
    if lane.spreads { (lane.size as usize).div_ceil(takers) as i64 } else { 0 }
}

/// The least and the most of a lane that a member may have, given the gap between their prices.
#[inline]
pub(super) fn even_counts(lane: &Lane, gap: i64) -> (i32, i32) {
    match lane.spreads {
        true => ((gap - 1).max(0) as i32, gap.max(0) as i32),
        false => (0, if gap == 0 { UNBOUNDED } else { 0 }),
    }
}

#[derive(Default)]
pub(super) struct Evenness {
    pub lane_prices: Vec<i64>,
    counts: Vec<u32>,
}
footprint!(Evenness: lane_prices, counts);

impl Evenness {
    /// Solves for spread alone, and returns the sink.
    pub fn solve(
        &mut self,
        problem: &Problem,
        balance: &Balance,
        lanes: &Lanes,
        network: &mut Network,
    ) -> u32 {
        network.reset(Costs::Rising);
        balance.loads.add_members(network);
        let first_lane = network.node_count() as u32;
        for lane in &lanes.lanes {
            let takers = balance.takers(problem, lane.audience);
            let node = network.add_node(lane.size, even_price(lane, takers.len()));
            takers
                .iter()
                .for_each(|&member| network.add_arc(node, member, UNBOUNDED, lane.spreads.into(), 0));
        }
        let sink = balance.loads.add_sink(problem, network);
        network.solve();
        self.lane_prices.clear();
        self.lane_prices.extend((first_lane..sink).map(|node| network.price(node)));
        sink
    }

    /// Whether the target's spread is within half a percent of sharing each topic evenly, which
    /// nothing can beat.
    pub fn is_nearly_best(&mut self, problem: &Problem, balance: &Balance, target: &[u32]) -> bool {
        let topics = || problem.order.topics.iter().zip(&problem.audiences.audience_of);
        let even_spread = |(topic, &audience): (&Topic, &u32)| {
            let takers = balance.takers(problem, audience).len() as u32;
            let [takers, share, extra] = [takers, topic.size / takers, topic.size % takers].map(u64::from);
            takers * share * share + extra * (2 * share + 1)
        };
        let mut allowance = topics().map(even_spread).sum::<u64>() / 200;
        refill(&mut self.counts, problem.member_count(), 0);
        let counts = &mut self.counts[..];
        topics().all(|(topic, audience)| {
            // Counts start from the topic's first index, which no earlier topic's exceeds.
            let mut spread = 0;
            for &member in &target[topic.partitions()] {
                let count = counts[member as usize].max(topic.start);
                spread += 2 * u64::from(count - topic.start) + 1;
                counts[member as usize] = count + 1;
            }
            allowance
                .checked_sub(spread - even_spread((topic, audience)))
                .map(|left| allowance = left)
                .is_some()
        })
    }
}
