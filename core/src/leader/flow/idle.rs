//! A bit for each arc, so that a round on a dense network need not fetch the arcs themselves.
//!
//! Nearly all of them are *idle*: empty, with room, and of the network's usual cost. A member's arcs
//! lie far apart, so each look at one misses the cache, while all the bits fit in it.

use super::{Arc, Costs};
use crate::model::buffers::footprint;

/// Until it is filled, no arc is known to be idle.
#[derive(Default)]
pub(super) struct Idle {
    words: Vec<u64>,
}
footprint!(Idle: words);

impl Costs {
    /// The `cost` of an idle arc.
    #[inline]
    pub(super) fn usual(self) -> i64 {
        (self == Self::Rising).into()
    }
}

#[inline]
fn bit(costs: Costs, number: usize, arc: &Arc) -> u64 {
    u64::from(arc.flow == 0 && arc.capacity > 0 && arc.cost == costs.usual()) << (number % 64)
}

impl Idle {
    /// Forgets every arc, and makes room for `arcs` of them.
    pub fn reset(&mut self, arcs: usize) {
        self.words.clear();
        self.words.reserve(arcs.div_ceil(64));
    }

    pub fn is_filled(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn fill(&mut self, costs: Costs, arcs: &[Arc]) {
        let word =
            |arcs: &[Arc]| arcs.iter().enumerate().map(|(number, arc)| bit(costs, number, arc)).sum::<u64>();
        self.words.extend(arcs.chunks(64).map(word));
    }

    /// Must follow every change of an arc's flow.
    #[inline]
    pub fn update(&mut self, costs: Costs, number: usize, arc: &Arc) {
        if let Some(word) = self.words.get_mut(number / 64) {
            *word = *word & !(1 << (number % 64)) | bit(costs, number, arc);
        }
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.words.get(number / 64).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }
}
