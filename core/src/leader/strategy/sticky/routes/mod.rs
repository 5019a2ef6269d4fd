//! The network that places cells on members, and the way back from its flow to a target.
//!
//! ```text
//! cell ──────────────── to its owner or home ───────────────┐
//!   └─> pool (lane, site) ─> team (lane, rack) ─> pair (lane, member) ─> member ─> host, sink
//!         └─> anyone (lane) ──┘
//! ```
//!
//! Nodes are left out where they would have no choice to make. A cell that can go to one holder is
//! an arc from its pool, which has the supply. A pair with one way in is that arc. A team of one
//! is its member's pair.

mod builder;
mod nests;
mod ways;

use std::ops::Range;

use super::lanes::Lanes;
use super::{Balance, Tools};
use crate::leader::flow::Costs;
use crate::leader::problem::Problem;
use crate::leader::strategy::teams::team_rack;
use crate::model::buffers::{NONE, footprint, refill};
use builder::{LaneBuilder, Scratch};
use nests::Nests;
use ways::Tariff;

#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// The fewest remote, then off-leader, then moved, then strayed partitions.
    Place,
    /// The same, among the counts that these prices of the best spread allow.
    PlaceEvenly { lane_prices: &'a [i64], member_prices: &'a [i64] },
    /// The best spread, among the ways that these prices of the best placement allow.
    Spread { member_prices: &'a [i64] },
}

impl<'a> Goal<'a> {
    fn placement_prices(self) -> Option<&'a [i64]> {
        if let Self::Spread { member_prices } = self { Some(member_prices) } else { None }
    }
}

const ROOM_FOR_PAIRS: usize = 50_000;

/// Where a cell's partitions enter the network.
#[derive(Clone, Copy)]
enum Entry {
    Node(u32),
    /// As many as this arc carries go to its head, and the rest on from its tail.
    Keep(u32),
}

/// What [`Routes::deal`] needs to know about the network.
#[derive(Default)]
struct Map {
    entries: Vec<Entry>,
    /// Nodes that share out what reaches them, with their arcs; each after those that it feeds.
    junctions: Vec<(u32, Range<u32>)>,
    /// Each pair node and its member.
    pairs: Vec<(u32, u32)>,
}
footprint!(Map: entries, junctions, pairs);

#[derive(Default)]
pub(super) struct Routes {
    map: Map,
    scratch: Scratch,
    nests: Nests,
    /// The dealer's stop for each node, and for each cell.
    node_stops: Vec<u32>,
    cell_stops: Vec<u32>,
}
footprint!(Routes: map, scratch, nests, node_stops, cell_stops);

impl Routes {
    /// Fills the network, and returns its sink.
    pub fn build(
        &mut self,
        problem: &Problem,
        balance: &Balance,
        lanes: &Lanes,
        goal: Goal,
        tools: &mut Tools,
    ) -> u32 {
        let Tools { network, teams, .. } = tools;
        let Self { map, scratch, nests, .. } = self;
        let prices = goal.placement_prices();
        network.reset(if prices.is_some() { Costs::Rising } else { Costs::Flat });
        balance.loads.add_members(network);
        map.entries.clear();
        map.junctions.clear();
        map.pairs.clear();
        // A large group may need no pair nodes where a smaller one does.
        map.pairs.reserve(lanes.cells.len().min(ROOM_FOR_PAIRS));
        map.entries.reserve(lanes.cells.len());
        scratch.reset(problem);
        let audiences = problem.audiences.len() as u32;
        let takers = |audience: u32| balance.takers(problem, audience);
        let rack_of = |member: u32| team_rack(&problem.sites, member);
        let is_nested =
            matches!(goal, Goal::Place) && nests::are_worthwhile(problem.member_count(), audiences, takers);
        if is_nested {
            nests.build(problem.member_count(), rack_of, audiences, takers, teams, |heads| {
                let (node, first_arc) = (network.add_node(0, 0), network.next_arc());
                network.add_free_arcs(node, heads);
                map.junctions.push((node, first_arc..network.next_arc()));
            });
        }
        let mut audience = NONE;
        for (number, lane) in lanes.lanes.iter().enumerate() {
            let (takers, kinds) = (takers(lane.audience), &lanes.kinds[lane.audience]);
            if std::mem::replace(&mut audience, lane.audience) != lane.audience {
                match prices {
                    Some(prices) => teams.form(takers, rack_of, |member| prices[member as usize]),
                    None if is_nested => teams.form(nests.outlets(audience), |node| nests.rack(node), |_| 0),
                    None => teams.form(takers, rack_of, |_| 0),
                }
                scratch.price(audience, kinds, &Tariff::new(problem, teams, goal));
            }
            let tariff = Tariff::new(problem, teams, goal);
            let builder = LaneBuilder::new(lane, number, takers.len(), goal, tariff, network, map, scratch);
            builder.build(kinds, &lanes.cells[lane.cells.clone()]);
        }
        balance.loads.add_sink(problem, network)
    }

    /// Fills the target from the solved network.
    pub fn deal(&mut self, problem: &Problem, lanes: &Lanes, tools: &mut Tools, target: &mut [u32]) {
        let Tools { network, dealer, .. } = tools;
        let Self { map, node_stops: stops, cell_stops, .. } = self;
        dealer.reset(problem.member_count());
        refill(stops, network.node_count(), NONE);
        (0..problem.member_count()).for_each(|member| stops[member] = member as u32);
        map.pairs.iter().for_each(|&(node, member)| stops[node as usize] = member);
        for (node, arcs) in &map.junctions {
            let outlets = network.arcs(arcs.clone()).iter().map(|arc| (stops[arc.head as usize], arc.flow));
            stops[*node as usize] = dealer.junction(outlets);
        }
        cell_stops.clear();
        cell_stops.extend(map.entries.iter().zip(&lanes.cells).map(|(&entry, cell)| match entry {
            Entry::Node(node) => stops[node as usize],
            Entry::Keep(arc) => {
                let arc = network.arcs(arc..arc + 1)[0];
                let (kept, released) = (stops[arc.head as usize], stops[arc.tail as usize]);
                match arc.flow {
                    0 => released,
                    all if all == cell.count => kept,
                    some => dealer.junction([(kept, some), (released, cell.count - some)]),
                }
            }
        }));
        for (member, &cell) in target.iter_mut().zip(&lanes.cell_of) {
            *member = dealer.deal(cell_stops[cell as usize]);
        }
    }
}
