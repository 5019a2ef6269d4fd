//! The strategies: each turns a problem into a target, one member for each partition.

pub(crate) mod load;
mod range;
mod round_robin;
mod sticky;
mod teams;

use crate::leader::flow::{Dealer, Network};
use crate::leader::problem::Problem;
use crate::model::buffers::{NONE, footprint};
use crate::{Options, Strategy};

/// The buffers that the strategies share.
#[derive(Default)]
struct Tools {
    network: Network,
    dealer: Dealer,
    teams: teams::Teams,
}
footprint!(Tools: network, dealer, teams);

#[derive(Default)]
pub(crate) struct Solver {
    tools: Tools,
    sticky: sticky::Sticky,
    range: range::Range,
    load: load::Search,
}
footprint!(Solver: tools, sticky, range, load);

impl Solver {
    pub fn solve(&mut self, problem: &Problem, options: &Options, target: &mut Vec<u32>) {
        target.resize(problem.order.partitions, NONE);
        match options.strategy {
            Strategy::CooperativeSticky | Strategy::Sticky if problem.is_by_load => {
                self.load.solve(problem, target)
            }
            Strategy::CooperativeSticky | Strategy::Sticky => {
                self.sticky.solve(problem, options.spread, &mut self.tools, target);
            }
            Strategy::Range | Strategy::CooperativeRange => {
                self.range.solve(problem, &mut self.tools, target)
            }
            Strategy::RoundRobin | Strategy::CooperativeRoundRobin => round_robin::deal(problem, target),
        }
    }
}
