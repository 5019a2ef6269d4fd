//! The sticky objective, rank by rank.
//!
//! Each stage leaves prices that describe *all* of its optimal solutions, and the next stage
//! chooses among only those. docs/architecture.md has the argument.

mod balance;
mod lanes;
mod routes;
mod spread;

use super::Tools;
use crate::Spread;
use crate::leader::flow::Network;
use crate::leader::problem::Problem;
use crate::model::buffers::footprint;
use balance::Balance;
use lanes::{Grain, Lanes};
use routes::{Goal, Routes};
use spread::Evenness;

/// Up to this size tie-break spread is exact.
const EXACT_MEMBERS: usize = 50;
const EXACT_PARTITIONS: usize = 1_000;
/// Beyond it, the refinement is left out above this many (member, topic) pairs, and abandoned after
/// this many steps. The first placement then stands, which deals each topic out in turn.
const MAX_PAIRS: usize = 2_500_000;
const MAX_STEPS: u64 = 100_000_000;

/// The loads that a member may have without worsening any rank so far.
#[derive(Clone, Copy, Default)]
struct Load {
    min: i32,
    max: i32,
}

/// Adds the members to an empty network, so that each one's node has its own number.
fn add_members(network: &mut Network, loads: &[Load]) {
    for load in loads {
        network.add_node(-load.min, 0);
    }
}

/// Adds the sink, which takes what members have above their least load, and returns it.
fn add_sink(network: &mut Network, loads: &[Load], partitions: usize) -> u32 {
    let sink = network.add_node(loads.iter().map(|load| load.min).sum::<i32>() - partitions as i32, 0);
    for (member, load) in (0..).zip(loads).filter(|(_, load)| load.min < load.max) {
        network.add_arc(member, sink, load.max - load.min, 0, network.excess(member));
    }
    sink
}

/// Takes the members' prices from a solved network, and narrows their loads to the optimal ones.
fn narrow(network: &Network, sink: u32, loads: &mut [Load], prices: &mut Vec<i64>) {
    prices.clear();
    prices.extend((0..loads.len() as u32).map(|member| network.price(member)));
    for (load, price) in loads.iter_mut().zip(prices) {
        match (*price).cmp(&network.price(sink)) {
            std::cmp::Ordering::Less => load.max = load.min,
            std::cmp::Ordering::Equal => {}
            std::cmp::Ordering::Greater => load.min = load.max,
        }
    }
}

#[derive(Default)]
pub(super) struct Sticky {
    balance: Balance,
    lanes: Lanes,
    routes: Routes,
    evenness: Evenness,
    prices: Vec<i64>,
}
footprint!(Sticky: balance, lanes, routes, evenness, prices);

impl Sticky {
    pub fn solve(&mut self, problem: &Problem, spread: Spread, tools: &mut Tools, target: &mut [u32]) {
        let Self { balance, lanes, routes, evenness, prices } = self;
        balance.solve(problem, &mut tools.network);
        tools.teams.reset(&problem.sites);

        if spread == Spread::Strict {
            lanes.build(problem, balance, Grain::Topic);
            let sink = evenness.solve(problem, balance, lanes, &mut tools.network);
            narrow(&tools.network, sink, &mut balance.loads, prices);
            let goal = Goal::PlaceEvenly { lane_prices: &evenness.lane_prices, member_prices: prices };
            routes.build(problem, balance, lanes, goal, tools);
            tools.network.solve();
            return routes.deal(problem, lanes, tools, target);
        }

        lanes.build(problem, balance, Grain::Audience);
        let sink = routes.build(problem, balance, lanes, Goal::Place, tools);
        tools.network.solve();
        let is_exact =
            problem.member_count() <= EXACT_MEMBERS && problem.order.partitions <= EXACT_PARTITIONS;
        if !is_exact {
            routes.deal(problem, lanes, tools, target);
            if spread::pair_count(problem) > MAX_PAIRS || evenness.is_nearly_best(problem, balance, target) {
                return;
            }
        }
        narrow(&tools.network, sink, &mut balance.loads, prices);
        lanes.build(problem, balance, Grain::Topic);
        routes.build(problem, balance, lanes, Goal::Spread { member_prices: prices }, tools);
        if tools.network.solve_within(if is_exact { u64::MAX } else { MAX_STEPS }) {
            routes.deal(problem, lanes, tools, target);
        }
    }
}
