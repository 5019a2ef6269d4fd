//! The sticky objective, rank by rank.
//!
//! Each stage leaves prices that describe *all* of its optimal solutions, and the next stage
//! chooses among only those. docs/architecture.md has the argument.

mod balance;
mod hosts;
mod lanes;
mod loads;
mod routes;
mod spread;

use super::Tools;
use crate::Spread;
use crate::leader::problem::Problem;
use crate::model::buffers::footprint;
use balance::Balance;
use hosts::HostBalance;
use lanes::Lanes;
use routes::{Goal, Routes};
use spread::Evenness;

/// Up to this size tie-break spread is exact.
const EXACT_MEMBERS: usize = 50;
const EXACT_PARTITIONS: usize = 1_000;
/// Beyond it, the refinement is left out above this many (member, topic) pairs, and abandoned after
/// this many steps. The first placement then stands, which deals each topic out in turn.
const MAX_PAIRS: usize = 2_500_000;
const MAX_STEPS: u64 = 100_000_000;

#[derive(Default)]
pub(super) struct Sticky {
    balance: Balance,
    hosts: HostBalance,
    lanes: Lanes,
    routes: Routes,
    evenness: Evenness,
    prices: Vec<i64>,
}
footprint!(Sticky: balance, hosts, lanes, routes, evenness, prices);

impl Sticky {
    pub fn solve(&mut self, problem: &Problem, spread: Spread, tools: &mut Tools, target: &mut [u32]) {
        let Self { balance, hosts, lanes, routes, evenness, prices } = self;
        balance.solve(problem, &mut tools.network);
        hosts.solve(problem, balance, &mut tools.network);
        tools.teams.reset(&problem.sites);
        lanes.build(problem, balance);

        if spread == Spread::Strict {
            lanes.split(problem);
            let sink = evenness.solve(problem, balance, lanes, &mut tools.network);
            balance.loads.narrow(problem, &tools.network, sink, prices);
            let goal = Goal::PlaceEvenly { lane_prices: &evenness.lane_prices, member_prices: prices };
            routes.build(problem, balance, lanes, goal, tools);
            tools.network.solve();
            tools.network.break_ties();
            return routes.deal(problem, lanes, tools, target);
        }

        let sink = routes.build(problem, balance, lanes, Goal::Place, tools);
        tools.network.solve();
        if Goal::Place.needs_two_passes(problem) {
            // That leaves no prices to refine the spread by.
            tools.network.break_ties();
            return routes.deal(problem, lanes, tools, target);
        }
        let is_exact =
            problem.member_count() <= EXACT_MEMBERS && problem.order.partitions <= EXACT_PARTITIONS;
        if !is_exact {
            routes.deal(problem, lanes, tools, target);
            if spread::pair_count(problem) > MAX_PAIRS || evenness.is_nearly_best(problem, balance, target) {
                return;
            }
        }
        balance.loads.narrow(problem, &tools.network, sink, prices);
        lanes.split(problem);
        routes.build(problem, balance, lanes, Goal::Spread { member_prices: prices }, tools);
        if tools.network.solve_within(if is_exact { u64::MAX } else { MAX_STEPS }) {
            routes.deal(problem, lanes, tools, target);
        }
    }
}
