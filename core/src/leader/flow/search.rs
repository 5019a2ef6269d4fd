//! One round of the solver: reprice until paths are tight, then push along them.
//!
//! A round runs from *sources* to *targets*. With `UPSTREAM` the sources are the deficits and the
//! search runs against the flow; otherwise they are the surpluses.

use std::cmp::Reverse;

use super::{Edge, Mark, Network, Node};
use crate::model::buffers::NONE;

/// Settling a node of a large network misses the cache, and takes about as long as this many edges.
const STEPS_TO_SETTLE: u64 = 12;
/// Most networks are solved within this many rounds.
const QUICK_ROUNDS: u32 = 4;

/// A node with more edges than this finds nearly all of its neighbours settled, and their marks far apart.
const CROWD: usize = 192;

/// Whether a round may change them. If not, it uses only the paths that are tight already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prices {
    Free,
    Fixed,
}

/// A bit for each of up to 64 edges, the first one's lowest.
#[inline]
fn bits(edges: &[Edge], is_set: impl Fn(&Edge) -> bool) -> u64 {
    edges.iter().rev().fold(0, |bits, edge| bits << 1 | u64::from(is_set(edge)))
}

impl Network {
    /// Gives the greatest change of price, or `None` if no surplus can reach a deficit.
    pub(super) fn round(&mut self, prices: Prices) -> Option<i64> {
        if self.surpluses.is_empty() || self.deficits.is_empty() {
            return None;
        }
        // A search gives every target a tight path, so the more numerous side makes the targets.
        // But it leads each only to its nearest source, and along a chain that is the same one for
        // all. So in a slow network the sides take turns.
        self.rounds += 1;
        let is_upstream = match self.rounds {
            ..=QUICK_ROUNDS => self.deficits.len() <= self.surpluses.len(),
            round => round % 2 == 0,
        };
        let distance = if is_upstream { self.run::<true>(prices) } else { self.run::<false>(prices) };
        let nodes = &self.nodes;
        self.surpluses.retain(|&node| nodes[node as usize].excess > 0);
        self.deficits.retain(|&node| nodes[node as usize].excess < 0);
        distance
    }

    /// After [`Self::maximise`]: finds the nodes that can still send to a deficit, and says whether
    /// there are any.
    pub fn reach_upstream_of_deficits(&mut self) -> bool {
        self.search::<true>(usize::MAX, Prices::Free);
        !self.settled.is_empty()
    }

    /// The same for the nodes that a surplus can still send to.
    pub fn reach_downstream_of_surpluses(&mut self) -> bool {
        self.search::<false>(usize::MAX, Prices::Free);
        !self.settled.is_empty()
    }

    pub fn is_reached(&self, node: u32) -> bool {
        self.rank[node as usize] != NONE
    }

    fn run<const UPSTREAM: bool>(&mut self, prices: Prices) -> Option<i64> {
        let targets = if UPSTREAM { self.surpluses.len() } else { self.deficits.len() };
        let (found, furthest) = self.search::<UPSTREAM>(targets, prices);
        self.steps += STEPS_TO_SETTLE * self.settled.len() as u64;
        if found == 0 {
            return None;
        }
        for &node in &self.settled {
            let node = &mut self.nodes[node as usize];
            node.price += if UPSTREAM { node.distance - furthest } else { furthest - node.distance };
        }
        for place in 0..self.settled.len() {
            let node = self.settled[place];
            if Self::wants::<UPSTREAM>(&self.nodes[node as usize]) > 0 {
                self.push::<UPSTREAM>(node);
            }
        }
        Some(furthest)
    }

    /// Positive at a target, negative at a source.
    #[inline]
    fn wants<const UPSTREAM: bool>(node: &Node) -> i32 {
        if UPSTREAM { node.excess } else { -node.excess }
    }

    /// Dijkstra's search, breadth first among equals, until it has settled `targets` targets.
    /// Gives how many it settled, and the distance that it got to.
    fn search<const UPSTREAM: bool>(&mut self, targets: usize, prices: Prices) -> (usize, i64) {
        let Self { scale, nodes, arcs, edges, marks, settled, rank, offers, frontier, steps, .. } = self;
        let (scale, nodes, arcs, marks, rank) =
            (*scale, &mut nodes[..], &arcs[..], &marks[..], &mut rank[..]);
        let idle_cost = scale.idle_cost();
        for node in
            settled.drain(..).chain(offers.drain(..)).chain(frontier.drain().map(|Reverse((_, node))| node))
        {
            rank[node as usize] = NONE;
            nodes[node as usize].distance = i64::MAX;
        }
        let (mut found, mut distance, mut scanned) = (0, 0, 0);
        macro_rules! settle {
            ($node:expr) => {{
                let node = &mut nodes[$node as usize];
                (node.distance, node.cursor) = (distance, 0);
                found += usize::from(Self::wants::<UPSTREAM>(node) > 0);
                rank[$node as usize] = settled.len() as u32;
                settled.push($node);
            }};
        }
        for &source in if UPSTREAM { &self.deficits } else { &self.surpluses } {
            settle!(source);
        }
        while found < targets {
            let Some(&node) = settled.get(scanned) else {
                if prices == Prices::Fixed {
                    break;
                }
                for node in offers.drain(..).filter(|&node| rank[node as usize] == NONE) {
                    frontier.push(Reverse((nodes[node as usize].distance, node)));
                }
                let Some(&Reverse((nearest, _))) = frontier.peek() else { break };
                while let Some(&Reverse((next, node))) = frontier.peek()
                    && next == nearest
                {
                    frontier.pop();
                    if rank[node as usize] == NONE {
                        distance = nearest;
                        settle!(node);
                    }
                }
                continue;
            };
            scanned += 1;
            let price = nodes[node as usize].price;
            *steps += edges[node].len() as u64;
            let is_crowded = edges[node].len() > CROWD;
            for edges in edges[node].chunks(64) {
                let is_new = |edge: &Edge| rank[edge.neighbour as usize] == NONE;
                let is_open = |edge: &Edge| marks[edge.arc()].is_open(edge.is_from_head() == UPSTREAM);
                // No processor can guess which edges lead on, so they are found without a branch.
                let mut leads = if is_crowded {
                    let first = edges.iter().position(is_new).unwrap_or(edges.len());
                    bits(&edges[first..], |edge| is_new(edge) && is_open(edge)).unbounded_shl(first as u32)
                } else {
                    bits(edges, |edge| is_new(edge) & is_open(edge))
                };
                while leads != 0 {
                    let edge = edges[leads.trailing_zeros() as usize];
                    leads &= leads - 1;
                    let (neighbour, adds_flow) = (edge.neighbour, edge.is_from_head() == UPSTREAM);
                    let cost = if marks[edge.arc()].is_idle() {
                        idle_cost
                    } else {
                        let arc = &arcs[edge.arc()];
                        scale.unit_cost(arc, arc.flow - i32::from(!adds_flow))
                    };
                    let other = &mut nodes[neighbour as usize];
                    let gap = if edge.is_from_head() { other.price - price } else { price - other.price };
                    let slack = if adds_flow { cost - gap } else { gap - cost };
                    if slack == 0 && rank[neighbour as usize] == NONE {
                        settle!(neighbour);
                    } else if distance + slack < other.distance {
                        other.distance = distance + slack;
                        offers.push(neighbour);
                    }
                }
            }
        }
        (found, distance)
    }

    /// The gap of the arc of an edge of a node at `price`.
    #[inline]
    fn gap(&self, price: i64, edge: Edge) -> i64 {
        let other = self.price(edge.neighbour);
        if edge.is_from_head() { other - price } else { price - other }
    }

    /// How many units a push can move along the edge without breaking the invariant.
    #[inline]
    fn room<const UPSTREAM: bool>(&self, price: i64, edge: Edge) -> i32 {
        let (arc, gap) = (&self.arcs[edge.arc()], self.gap(price, edge));
        if edge.is_from_head() == UPSTREAM {
            arc.flow - self.scale.units_below(arc, gap)
        } else {
            self.scale.units_below(arc, gap + 1) - arc.flow
        }
    }

    /// Whether [`Self::room`] is above 0, given that the arc is open that way.
    #[inline]
    fn is_tight<const UPSTREAM: bool>(&self, price: i64, edge: Edge) -> bool {
        if self.marks[edge.arc()].is_idle() {
            return self.scale.idle_cost() == self.gap(price, edge);
        }
        let arc = &self.arcs[edge.arc()];
        self.scale.unit_cost(arc, arc.flow - i32::from(edge.is_from_head() == UPSTREAM))
            == self.gap(price, edge)
    }

    /// Serves `target` along tight edges to ever earlier settled nodes, so no path can loop.
    fn push<const UPSTREAM: bool>(&mut self, target: u32) {
        self.path.clear();
        let mut node = target;
        while self.is_reached(node) {
            let Node { price, cursor, .. } = self.nodes[node as usize];
            if Self::wants::<UPSTREAM>(&self.nodes[node as usize]) < 0 {
                self.augment::<UPSTREAM>(target, node);
                if self.excess(target) == 0 {
                    return;
                }
                node = target;
                continue;
            }
            let (edges, rank) = (&self.edges[node][cursor as usize..], self.rank[node as usize]);
            let is_open = |&edge: &Edge| {
                self.rank[edge.neighbour as usize] < rank
                    && self.marks[edge.arc()].is_open(edge.is_from_head() != UPSTREAM)
                    && self.is_tight::<UPSTREAM>(price, edge)
            };
            if let Some(skipped) = edges.iter().position(is_open) {
                self.steps += skipped as u64 + 1;
                self.nodes[node as usize].cursor += skipped as u32;
                self.path.push((node, edges[skipped]));
                node = edges[skipped].neighbour;
            } else {
                self.steps += edges.len() as u64;
                self.rank[node as usize] = NONE;
                node = self.path.pop().map_or(target, |(before, _)| before);
            }
        }
    }

    fn augment<const UPSTREAM: bool>(&mut self, target: u32, source: u32) {
        let rooms = self.path.iter().map(|&(node, edge)| self.room::<UPSTREAM>(self.price(node), edge));
        let units = rooms.fold(self.excess(target).abs().min(self.excess(source).abs()), i32::min);
        for (_, edge) in self.path.drain(..) {
            let (number, is_head) = (edge.arc(), edge.is_from_head());
            self.arcs[number].flow += if is_head == UPSTREAM { -units } else { units };
            self.marks[number] = Mark::of(self.scale.costs, &self.arcs[number]);
        }
        let change = if UPSTREAM { units } else { -units };
        self.add_supply(target, -change);
        self.add_supply(source, change);
    }
}
