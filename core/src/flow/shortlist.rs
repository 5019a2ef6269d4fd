//! Rounds on a few of a dense network's arcs.
//!
//! Nested subscriptions make a network with millions of arcs, whose flow must follow a long chain of
//! few of them. That takes a round for each link, so those rounds should not look at the others.

use super::search::Prices;
use super::{Costs, Edge, Network, list_edges};
use crate::buffers::refill;

/// Each node keeps this many empty arcs: those to the neighbours that have the fewest others.
const KEPT: usize = 8;

impl Network {
    /// With rising costs it is the prices that need the rounds, and they depend on every arc.
    pub(super) fn suits_a_shortlist(&self) -> bool {
        self.scale.costs == Costs::Flat && self.arcs.len() > 4 * KEPT * self.nodes.len()
    }

    /// Pushes all that fits along tight, shortlisted arcs. The prices stay, so every arc keeps the
    /// invariant, and full rounds find whatever this misses.
    pub(super) fn push_along_shortlist(&mut self) {
        refill(&mut self.is_shortlisted, self.arcs.len(), false);
        for node in 0..self.nodes.len() as u32 {
            let mut scarcest = [(usize::MAX, 0); KEPT];
            for &Edge { neighbour, side } in &self.edges[node] {
                let (rank, number) = (self.edges[neighbour].len(), side as usize / 2);
                let arc = &self.arcs[number];
                if arc.flow > 0 {
                    self.is_shortlisted[number] = true;
                } else if rank < scarcest[KEPT - 1].0
                    && arc.cost == self.price(arc.tail) - self.price(arc.head)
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
