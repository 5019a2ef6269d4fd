//! Minimum-cost flow, the one solver behind every rank of every objective.
//!
//! It is primal-dual. Each node has a price, and an arc's *gap* is its tail's price less its head's.
//! The invariant: an arc carries every unit that costs less than its gap, and none that costs more.
//! A flow that keeps it and leaves no node with an excess is optimal, whatever it started from. So
//! callers start from what is owned, and the work follows the change.

mod components;
mod dealer;
mod marks;
mod search;
mod shortlist;
mod ties;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

pub(crate) use dealer::Dealer;
use marks::Mark;
use search::Prices;

use crate::model::buffers::{NONE, Rows, footprint};

/// A capacity that no flow reaches.
pub(crate) const UNBOUNDED: i32 = 1 << 30;

/// What an arc's `cost` means throughout one network.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Costs {
    /// Every unit costs `cost`.
    #[default]
    Flat,
    /// The first unit costs `cost` and each further one 1 more, which minimises a sum of squares.
    /// An arc of cost 0 is free.
    Rising,
}

#[derive(Clone, Copy)]
pub(crate) struct Arc {
    cost: i64,
    pub tail: u32,
    pub head: u32,
    pub flow: i32,
    capacity: i32,
}

#[derive(Clone, Copy)]
struct Node {
    price: i64,
    /// From the current search's sources; `i64::MAX` between searches.
    distance: i64,
    /// Supply that has yet to leave; negative where demand has yet to be met.
    excess: i32,
    /// The first of its edges that pushing has not ruled out.
    cursor: u32,
}

/// An arc as seen from one of its ends.
#[derive(Clone, Copy, Default)]
struct Edge {
    neighbour: u32,
    /// Twice the arc's number, plus one if seen from its head.
    side: u32,
}

impl Edge {
    #[inline]
    fn arc(self) -> usize {
        self.side as usize / 2
    }

    #[inline]
    fn is_from_head(self) -> bool {
        self.side % 2 == 1
    }
}

/// How rising costs are read: the low `shift` bits are dropped, so that runs of units cost the
/// same and move together.
#[derive(Clone, Copy, Default)]
struct Scale {
    costs: Costs,
    shift: u32,
}

impl Scale {
    #[inline]
    fn rises(self, arc: &Arc) -> bool {
        self.costs == Costs::Rising && arc.cost > 0
    }

    /// The cost of the arc's unit number `unit`, from 0.
    #[inline]
    fn unit_cost(self, arc: &Arc, unit: i32) -> i64 {
        if self.rises(arc) { (arc.cost + i64::from(unit)) >> self.shift } else { arc.cost }
    }

    /// The cost of an idle arc's first unit.
    #[inline]
    fn idle_cost(self) -> i64 {
        self.costs.usual() >> self.shift
    }

    /// How many of the arc's units cost less than `gap`.
    #[inline]
    fn units_below(self, arc: &Arc, gap: i64) -> i32 {
        if self.rises(arc) {
            ((gap << self.shift) - arc.cost).clamp(0, arc.capacity.into()) as i32
        } else if arc.cost < gap {
            arc.capacity
        } else {
            0
        }
    }

    /// The flow nearest to `wanted` that keeps the invariant.
    #[inline]
    fn admit(self, arc: &Arc, gap: i64, wanted: i32) -> i32 {
        wanted.max(self.units_below(arc, gap)).min(self.units_below(arc, gap + 1))
    }
}

#[derive(Default)]
pub(crate) struct Network {
    scale: Scale,
    nodes: Vec<Node>,
    arcs: Vec<Arc>,
    edges: Rows<Edge>,
    marks: Vec<Mark>,
    surpluses: Vec<u32>,
    deficits: Vec<u32>,
    /// The nodes that the last search settled, in order.
    settled: Vec<u32>,
    /// Each node's place in `settled`, or `NONE`.
    rank: Vec<u32>,
    /// Nodes with a distance that `frontier` has yet to get. Most are settled before it needs them.
    offers: Vec<u32>,
    frontier: BinaryHeap<Reverse<(i64, u32)>>,
    path: Vec<(u32, Edge)>,
    /// The work done, in edges looked at, which is what a budget counts.
    steps: u64,
    rounds: u32,
    shortlist: Rows<Edge>,
    is_shortlisted: Vec<bool>,
    /// Arcs by number: with their second costs, and with the flows that the first costs fixed.
    tie_costs: Vec<(u32, i64)>,
    fixed_flows: Vec<(u32, i32)>,
}
footprint!(Network: nodes, arcs, edges, marks, surpluses, deficits, settled, rank, offers, frontier, path, shortlist, is_shortlisted,
    tie_costs, fixed_flows);

impl Network {
    pub fn reset(&mut self, costs: Costs) {
        self.scale = Scale { costs, shift: 0 };
        self.nodes.clear();
        self.arcs.clear();
        self.edges.clear();
        self.tie_costs.clear();
        self.settled.clear();
        self.rank.clear();
        self.offers.clear();
        self.frontier.clear();
        (self.steps, self.rounds) = (0, 0);
    }

    /// `price` is a guess, but must leave no unbounded arc of flat cost cheaper than its gap.
    #[inline]
    pub fn add_node(&mut self, supply: i32, price: i64) -> u32 {
        self.nodes.push(Node { price, distance: i64::MAX, excess: supply, cursor: 0 });
        self.nodes.len() as u32 - 1
    }

    #[inline]
    pub fn add_supply(&mut self, node: u32, supply: i32) {
        self.nodes[node as usize].excess += supply;
    }

    /// Adds an arc that starts with as nearly `wanted` units as the prices allow.
    #[inline(always)]
    pub fn add_arc(&mut self, tail: u32, head: u32, capacity: i32, cost: i64, wanted: i32) {
        let mut arc = Arc { cost, tail, head, flow: 0, capacity };
        let nodes = &mut self.nodes[..];
        arc.flow = self.scale.admit(&arc, nodes[tail as usize].price - nodes[head as usize].price, wanted);
        nodes[tail as usize].excess -= arc.flow;
        nodes[head as usize].excess += arc.flow;
        self.arcs.push(arc);
    }

    /// Adds empty, unbounded arcs of no cost. No head may be cheaper than the tail.
    #[inline]
    pub fn add_free_arcs(&mut self, tail: u32, heads: &[u32]) {
        debug_assert!(heads.iter().all(|&head| self.price(head) >= self.price(tail)));
        self.arcs.extend(heads.iter().map(|&head| Arc { cost: 0, tail, head, flow: 0, capacity: UNBOUNDED }));
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The number that the next arc will get.
    #[inline]
    pub fn next_arc(&self) -> u32 {
        self.arcs.len() as u32
    }

    #[inline]
    pub fn arcs(&self, range: Range<u32>) -> &[Arc] {
        &self.arcs[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn price(&self, node: u32) -> i64 {
        self.nodes[node as usize].price
    }

    #[inline]
    pub fn excess(&self, node: u32) -> i32 {
        self.nodes[node as usize].excess
    }

    /// Solves a network whose supply can all reach its demand.
    pub fn solve(&mut self) {
        self.solve_within(u64::MAX);
    }

    /// [`Self::solve`], or false if `budget` steps were not enough.
    pub fn solve_within(&mut self, budget: u64) -> bool {
        /// Rising costs let a round move one unit along each arc. After this many, try coarser.
        const PATIENCE: u32 = 6;
        self.prepare();
        let (mut may_coarsen, mut repricings) = (self.scale.costs == Costs::Rising, 0);
        let mut rounds_at_one_price = 0;
        loop {
            if self.surpluses.is_empty() {
                if self.scale.shift == 0 {
                    return true;
                }
                may_coarsen = false;
                self.rescale(self.scale.shift - 1);
                continue;
            }
            if self.steps > budget {
                return false;
            }
            let distance = self.round(Prices::Free).expect("every partition can reach a subscriber");
            repricings += u32::from(distance > 0);
            rounds_at_one_price = if distance > 0 { 0 } else { rounds_at_one_price + 1 };
            // Making a shortlist takes as long as several rounds.
            if rounds_at_one_price > PATIENCE && !self.surpluses.is_empty() && self.suits_a_shortlist() {
                rounds_at_one_price = 0;
                self.push_along_shortlist();
            }
            if may_coarsen && repricings > PATIENCE {
                repricings = 0;
                let largest =
                    self.surpluses.iter().chain(&self.deficits).map(|&node| self.excess(node).abs()).max();
                if largest.unwrap_or(0) >> self.scale.shift > 16 {
                    self.rescale(self.scale.shift + 3);
                }
            }
        }
    }

    /// Moves as much supply to demand as the arcs allow. It may be called again with more demand.
    pub fn maximise(&mut self) {
        self.prepare();
        while self.round(Prices::Free).is_some() {}
    }

    fn prepare(&mut self) {
        if self.edges.len() != self.nodes.len() {
            list_edges(&mut self.edges, self.nodes.len(), &self.arcs, |_| true);
            self.rank.resize(self.nodes.len(), NONE);
        }
        self.marks.clear();
        self.marks.extend(self.arcs.iter().map(|arc| Mark::of(self.scale.costs, arc)));
        self.surpluses.clear();
        self.deficits.clear();
        // Room for the worst case, so that a smaller network never allocates.
        for list in [&mut self.surpluses, &mut self.deficits, &mut self.settled, &mut self.offers] {
            list.reserve(self.nodes.len().saturating_sub(list.len()));
        }
        self.frontier.reserve(self.nodes.len().saturating_sub(self.frontier.len()));
        for (node, Node { excess, .. }) in (0..).zip(&self.nodes) {
            match excess {
                1.. => self.surpluses.push(node),
                0 => {}
                ..0 => self.deficits.push(node),
            }
        }
    }

    fn rescale(&mut self, shift: u32) {
        for node in &mut self.nodes {
            node.price = node.price << self.scale.shift >> shift;
        }
        self.scale.shift = shift;
        for arc in &mut self.arcs {
            let (tail, head) = (arc.tail as usize, arc.head as usize);
            let change =
                self.scale.admit(arc, self.nodes[tail].price - self.nodes[head].price, arc.flow) - arc.flow;
            arc.flow += change;
            self.nodes[tail].excess -= change;
            self.nodes[head].excess += change;
        }
        self.steps += self.arcs.len() as u64;
        self.prepare();
    }
}

/// Lists the chosen arcs at both of their ends.
#[inline]
fn list_edges(edges: &mut Rows<Edge>, nodes: usize, arcs: &[Arc], is_chosen: impl Fn(usize) -> bool) {
    let chosen = || arcs.iter().zip(0..).filter(|&(_, number)| is_chosen(number as usize));
    let mut filler = edges.refill_by_sizes(nodes, |degrees| {
        for (arc, _) in chosen() {
            degrees[arc.tail as usize] += 1;
            degrees[arc.head as usize] += 1;
        }
    });
    for (arc, number) in chosen() {
        filler.put(arc.tail, Edge { neighbour: arc.head, side: number * 2 });
        filler.put(arc.head, Edge { neighbour: arc.tail, side: number * 2 + 1 });
    }
}
