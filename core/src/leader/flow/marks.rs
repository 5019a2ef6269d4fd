//! A byte for each arc, so that a round need not fetch most of the arcs themselves.
//!
//! A member's arcs lie far apart, so each look at one misses the cache, while the marks fit in it.

use super::{Arc, Costs};

#[derive(Clone, Copy)]
pub(super) struct Mark(u8);

impl Costs {
    /// The `cost` of an idle arc.
    #[inline]
    pub(super) fn usual(self) -> i64 {
        (self == Self::Rising).into()
    }
}

impl Mark {
    /// Must be taken again after every change of the arc's flow.
    #[inline]
    pub fn of(costs: Costs, arc: &Arc) -> Self {
        let is_idle = (arc.flow == 0) & (arc.cost == costs.usual());
        Self(u8::from(arc.flow < arc.capacity) | u8::from(arc.flow > 0) << 1 | u8::from(is_idle) << 2)
    }

    /// Whether the arc's flow can rise, or else whether it can fall, whatever the prices.
    #[inline]
    pub fn is_open(self, adds_flow: bool) -> bool {
        self.0 >> u8::from(!adds_flow) & 1 == 1
    }

    /// Empty and of the network's usual cost, as nearly all of a dense network's arcs are.
    #[inline]
    pub fn is_idle(self) -> bool {
        self.0 & 4 != 0
    }
}
