//! The strategies: each turns a problem into a target, one member for each partition.

mod round_robin;

use crate::buffers::{NONE, footprint, refill};
use crate::problem::Problem;
use crate::{Options, Strategy};

#[derive(Default)]
pub(crate) struct Solver {
    unused: Vec<u8>,
}
footprint!(Solver: unused);

impl Solver {
    pub fn solve(&mut self, problem: &Problem, options: &Options, target: &mut Vec<u32>) {
        refill(target, problem.order.partitions, NONE);
        let _: Strategy = options.strategy;
        round_robin::deal(problem, target);
    }
}
