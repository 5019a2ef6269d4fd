//! A second cost, minimised among the flows that are best for the first.
//!
//! It does what one weighted cost would, where the weights of so many ranks could overflow.

use super::{Costs, Network};

impl Network {
    /// Gives the arc that was added last a second cost. Its capacity must be bounded.
    #[inline]
    pub fn add_tie_cost(&mut self, cost: i64) {
        if cost != 0 {
            self.tie_costs.push((self.next_arc() - 1, cost));
        }
    }

    /// Solves a solved network of flat costs for its second costs. The prices mean nothing afterwards.
    pub fn break_ties(&mut self) {
        debug_assert!(self.scale.costs == Costs::Flat);
        if self.tie_costs.is_empty() {
            return;
        }
        // An arc that is not tight has the same flow in every best flow, so it is set aside.
        self.fixed_flows.clear();
        self.fixed_flows.reserve(self.nodes.len() + self.tie_costs.len());
        for (number, arc) in (0..).zip(&mut self.arcs) {
            if arc.cost != self.nodes[arc.tail as usize].price - self.nodes[arc.head as usize].price {
                self.fixed_flows.extend((arc.flow > 0).then_some((number, arc.flow)));
                (arc.flow, arc.capacity) = (0, 0);
            }
            arc.cost = 0;
        }
        self.tie_costs.iter().for_each(|&(number, cost)| self.arcs[number as usize].cost = cost);
        self.nodes.iter_mut().for_each(|node| node.price = 0);
        self.rounds = 0;
        self.rescale(0);
        self.solve();
        self.fixed_flows.iter().for_each(|&(number, flow)| self.arcs[number as usize].flow = flow);
    }
}
