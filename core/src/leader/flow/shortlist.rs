//! Rounds on a few of a dense network's arcs.
//!
//! Nested subscriptions make a network with millions of arcs, whose flow must follow a long chain of
//! few of them. That takes a round for each link, so those rounds should not look at the others.

use super::search::Prices;
use super::{Network, list_edges};
use crate::model::buffers::refill;

/// Each node keeps this many empty arcs: those to the neighbours that have the fewest others.
const KEPT: usize = 8;

impl Network {
    pub(super) fn suits_a_shortlist(&self) -> bool {
        self.arcs.len() > 4 * KEPT * self.nodes.len()
    }

    /// Pushes all that fits along tight, shortlisted arcs. The prices stay, so every arc keeps the
    /// invariant, and full rounds find whatever this misses.
    pub(super) fn push_along_shortlist(&mut self) {
        refill(&mut self.is_shortlisted, self.arcs.len(), false);
        for node in 0..self.nodes.len() as u32 {
            let mut scarcest = [(usize::MAX, 0); KEPT];
            for edge in &self.edges[node] {
                let (rank, number) = (self.edges[edge.neighbour].len(), edge.arc());
                let arc = &self.arcs[number];
                if arc.flow > 0 {
                    self.is_shortlisted[number] = true;
                } else if rank < scarcest[KEPT - 1].0
                    && self.scale.unit_cost(arc, 0) == self.price(arc.tail) - self.price(arc.head)
                {
                    scarcest[KEPT - 1] = (rank, number);
                    scarcest.sort_unstable();
                }
            }
            for (_, number) in scarcest.into_iter().filter(|&(rank, _)| rank != usize::MAX) {
                self.is_shortlisted[number] = true;
            }
        }
        self.steps += 2 * self.arcs.len() as u64;
        list_edges(&mut self.shortlist, self.nodes.len(), &self.arcs, |number| self.is_shortlisted[number]);
        std::mem::swap(&mut self.edges, &mut self.shortlist);
        while self.round(Prices::Fixed).is_some() {}
        std::mem::swap(&mut self.edges, &mut self.shortlist);
    }
}

#[cfg(test)]
mod tests {
    use crate::leader::flow::{Costs, Network, UNBOUNDED};

    /// Such networks are too large for the oracles, but the prices prove a flow optimal.
    #[test]
    fn a_nested_network_is_solved_and_keeps_the_invariant() {
        const LINKS: u32 = 400;
        for (costs, cost) in [(Costs::Flat, 0), (Costs::Rising, 1)] {
            let mut network = Network::default();
            network.reset(costs);
            for _ in 0..LINKS {
                network.add_node(-500, 0);
            }
            for link in 0..LINKS {
                let topic = network.add_node(500, 0);
                for member in (link.saturating_sub(2)..LINKS).rev() {
                    network.add_arc(topic, member, UNBOUNDED, cost, 0);
                }
            }
            network.solve();
            assert!(!network.is_shortlisted.is_empty(), "cost {cost}");
            let mut sent = vec![0; network.node_count()];
            for arc in &network.arcs {
                let gap = network.price(arc.tail) - network.price(arc.head);
                let unit_cost = |unit: i32| cost * i64::from(unit + 1);
                assert!(arc.flow >= 0 && unit_cost(arc.flow) >= gap);
                assert!(arc.flow == 0 || unit_cost(arc.flow - 1) <= gap);
                sent[arc.tail as usize] += arc.flow;
                sent[arc.head as usize] += arc.flow;
            }
            assert!(sent.iter().all(|&units| units == 500));
        }
    }
}
