//! Adds one lane to the network: first it finds which nodes are needed, then it adds them.

use super::ways::{Tariff, Ways};
use super::{Entry, Goal, Map};
use crate::leader::flow::{Network, UNBOUNDED};
use crate::leader::problem::Problem;
use crate::leader::strategy::sticky::lanes::{Cell, Lane};
use crate::leader::strategy::sticky::spread::{even_counts, even_price};
use crate::model::buffers::{NONE, footprint, refill};

#[derive(Clone, Copy)]
struct Pool {
    site: u32,
    price: i64,
    is_used: bool,
    node: u32,
}

/// One member's dealings with the lane.
#[derive(Clone, Copy)]
struct Pair {
    ways_in: u32,
    /// Partitions that have no other way to go.
    fixed: i32,
    node: u32,
}

const NO_PAIR: Pair = Pair { ways_in: 0, fixed: 0, node: NONE };
/// Marks a team that needs a node.
const WANTED: u32 = NONE - 1;

/// What is indexed by site, member or team is blank between lanes.
#[derive(Default)]
pub(super) struct Scratch {
    ways: Vec<Ways>,
    pools: Vec<Pool>,
    pool_of_site: Vec<u32>,
    pairs: Vec<Pair>,
    holders: Vec<u32>,
    /// The members that have a pair node.
    paired: Vec<u32>,
    teams: Vec<u32>,
    team_nodes: Vec<u32>,
}
footprint!(Scratch: ways, pools, pool_of_site, pairs, holders, paired, teams, team_nodes);

impl Scratch {
    pub fn reset(&mut self, problem: &Problem) {
        self.pools.clear();
        self.holders.clear();
        self.paired.clear();
        self.paired.reserve(problem.member_count());
        self.teams.clear();
        refill(&mut self.pool_of_site, problem.sites.len(), NONE);
        refill(&mut self.pairs, problem.member_count(), NO_PAIR);
        refill(&mut self.team_nodes, problem.sites.rack_count, NONE);
    }
}

/// What the goal asks of the count that one member has of the lane.
#[derive(Clone, Copy)]
enum Counts<'a> {
    Free,
    Rising,
    Bounded { lane_price: i64, member_prices: &'a [i64] },
}

pub(super) struct LaneBuilder<'a> {
    lane: &'a Lane,
    counts: Counts<'a>,
    /// The starting price of the lane's nodes.
    price: i64,
    tariff: Tariff<'a>,
    network: &'a mut Network,
    map: &'a mut Map,
    scratch: &'a mut Scratch,
}

impl<'a> LaneBuilder<'a> {
    #[expect(clippy::too_many_arguments, reason = "it gathers what every step below shares")]
    pub fn new(
        lane: &'a Lane,
        number: usize,
        takers: usize,
        goal: Goal<'a>,
        tariff: Tariff<'a>,
        network: &'a mut Network,
        map: &'a mut Map,
        scratch: &'a mut Scratch,
    ) -> Self {
        let (counts, price) = match goal {
            Goal::Spread { .. } if lane.spreads => (Counts::Rising, even_price(lane, takers)),
            Goal::Spread { .. } | Goal::Place => (Counts::Free, 0),
            Goal::PlaceEvenly { lane_prices, member_prices } => {
                (Counts::Bounded { lane_price: lane_prices[number], member_prices }, 0)
            }
        };
        Self { lane, counts, price, tariff, network, map, scratch }
    }

    pub fn build(mut self, cells: &[Cell]) {
        self.survey_cells(cells);
        let needs_anyone = self.survey_pools();
        self.add_teams();
        let anyone = if needs_anyone { self.add_anyone() } else { NONE };
        self.add_pools(anyone);
        for (number, cell) in cells.iter().enumerate() {
            let entry = self.add_cell(cell, self.scratch.ways[number]);
            self.map.entries.push(entry);
        }
        self.close_pairs();

        let Scratch { pools, pool_of_site, pairs, holders, paired, teams, team_nodes, .. } = self.scratch;
        pools.drain(..).for_each(|pool| pool_of_site[pool.site as usize] = NONE);
        holders.drain(..).chain(paired.drain(..)).for_each(|member| pairs[member as usize] = NO_PAIR);
        teams.drain(..).for_each(|team| team_nodes[team as usize] = NONE);
    }

    fn survey_cells(&mut self, cells: &[Cell]) {
        let Scratch { ways, pools, pool_of_site, pairs, holders, .. } = self.scratch;
        ways.clear();
        for cell in cells {
            let pool = &mut pool_of_site[cell.site as usize];
            if *pool == NONE {
                *pool = pools.len() as u32;
                pools.push(Pool {
                    site: cell.site,
                    price: self.tariff.pool_price(cell.site),
                    is_used: false,
                    node: NONE,
                });
            }
            let pool = &mut pools[*pool as usize];
            let cell_ways = self.tariff.ways(cell, pool.price);
            pool.is_used |= cell_ways.to_pool;
            ways.push(cell_ways);
            let has_choice = cell_ways.to_pool || cell_ways.holders[1].0 != NONE;
            for (member, _) in cell_ways.holders {
                let Some(pair) = pairs.get_mut(member as usize) else { break };
                holders.push(member);
                if has_choice { pair.ways_in += 1 } else { pair.fixed += cell.count }
            }
        }
    }

    /// Marks the teams that the pools feed, and says whether any pool feeds anyone.
    fn survey_pools(&mut self) -> bool {
        let Scratch { pools, teams, team_nodes, .. } = self.scratch;
        let mut want = |team: u32| {
            if std::mem::replace(&mut team_nodes[team as usize], WANTED) == NONE {
                teams.push(team);
            }
        };
        let mut needs_anyone = false;
        for pool in pools.iter().filter(|pool| pool.is_used) {
            self.tariff.teams_from_pool(pool.site, pool.price).for_each(|(team, _)| want(team));
            needs_anyone |= self.tariff.anyone_from_pool(pool.site, pool.price).is_some();
        }
        if needs_anyone {
            self.tariff.teams_from_anyone().for_each(want);
        }
        needs_anyone
    }

    /// Adds a node, and takes the arcs that `add_arcs` adds as the ways on from it.
    fn add_junction(&mut self, supply: i32, price: i64, add_arcs: impl FnOnce(&mut Self, u32)) -> u32 {
        let (node, first_arc) = (self.network.add_node(supply, price), self.network.next_arc());
        add_arcs(self, node);
        self.map.junctions.push((node, first_arc..self.network.next_arc()));
        node
    }

    fn add_teams(&mut self) {
        let teams = self.tariff.teams;
        for place in 0..self.scratch.teams.len() {
            let team = self.scratch.teams[place];
            if let [member] = teams.members[team] {
                self.scratch.team_nodes[team as usize] =
                    if matches!(self.counts, Counts::Free) { member } else { self.pair_node(member) };
                continue;
            }
            self.scratch.team_nodes[team as usize] = self.add_junction(0, self.price, |this, node| {
                for &member in &teams.members[team] {
                    let is_shared = this.scratch.pairs[member as usize].ways_in > 0;
                    this.add_way_in(node, member, is_shared, UNBOUNDED, 0, 0);
                }
            });
        }
    }

    fn add_anyone(&mut self) -> u32 {
        self.add_junction(0, self.price, |this, node| {
            for team in this.tariff.teams_from_anyone() {
                this.network.add_arc(node, this.scratch.team_nodes[team as usize], UNBOUNDED, 0, 0);
            }
        })
    }

    fn add_pools(&mut self, anyone: u32) {
        for place in 0..self.scratch.pools.len() {
            let Pool { site, price, is_used: true, .. } = self.scratch.pools[place] else { continue };
            let start = self.tariff.starting_price(price);
            self.scratch.pools[place].node = self.add_junction(0, self.price + start, |this, node| {
                for (team, cost) in this.tariff.teams_from_pool(site, price) {
                    this.network.add_arc(node, this.scratch.team_nodes[team as usize], UNBOUNDED, cost, 0);
                }
                if let Some(cost) = this.tariff.anyone_from_pool(site, price) {
                    this.network.add_arc(node, anyone, UNBOUNDED, cost, 0);
                }
            });
        }
    }

    #[inline]
    fn add_cell(&mut self, cell: &Cell, Ways { holders, to_pool }: Ways) -> Entry {
        let pool = self.scratch.pools[self.scratch.pool_of_site[cell.site as usize] as usize].node;
        let is_shared = |this: &Self, member: u32| this.scratch.pairs[member as usize].ways_in > 1;
        match holders {
            [(NONE, _), _] => {
                self.network.add_supply(pool, cell.count);
                Entry::Node(pool)
            }
            [(member, _), (NONE, _)] if !to_pool => {
                self.network.add_supply(member, cell.count);
                Entry::Node(member)
            }
            [(member, cost), (NONE, _)] => {
                self.network.add_supply(pool, cell.count);
                self.add_way_in(pool, member, is_shared(self, member), cell.count, cost, cell.count);
                self.network.add_tie_cost(self.tariff.tie_cost(cell, member));
                Entry::Keep(self.network.next_arc() - 1)
            }
            [first, second] => {
                let pool_price = if to_pool { self.network.price(pool) } else { i64::MAX };
                let price = pool_price.min(self.price + first.1.min(second.1));
                Entry::Node(self.add_junction(cell.count, price, |this, node| {
                    for (member, cost) in holders {
                        this.add_way_in(
                            node,
                            member,
                            is_shared(this, member),
                            cell.count,
                            cost,
                            this.network.excess(node),
                        );
                        this.network.add_tie_cost(this.tariff.tie_cost(cell, member));
                    }
                    if to_pool {
                        this.network.add_arc(node, pool, UNBOUNDED, 0, 0);
                    }
                }))
            }
        }
    }

    fn bounds(&self, member: u32) -> (i32, i32) {
        match self.counts {
            Counts::Bounded { lane_price, member_prices } => {
                even_counts(self.lane, lane_price - member_prices[member as usize])
            }
            _ => (0, UNBOUNDED),
        }
    }

    /// The node that counts what `member` has of the lane, added if there is none.
    #[inline]
    fn pair_node(&mut self, member: u32) -> u32 {
        let pair = &mut self.scratch.pairs[member as usize];
        if pair.node == NONE {
            pair.node = self.network.add_node(0, self.price);
            self.scratch.paired.push(member);
            self.map.pairs.push((pair.node, member));
        }
        pair.node
    }

    /// Adds one arc that leads to `member`. `is_shared` says that the lane has others that do.
    #[inline]
    fn add_way_in(&mut self, tail: u32, member: u32, is_shared: bool, capacity: i32, cost: i64, wanted: i32) {
        let (least, most) = self.bounds(member);
        if (is_shared || least > 0) && most > 0 && !matches!(self.counts, Counts::Free) {
            self.pair_node(member);
        }
        let pair = self.scratch.pairs[member as usize];
        match self.counts {
            _ if pair.node != NONE => self.network.add_arc(tail, pair.node, capacity, cost, wanted),
            Counts::Rising => self.network.add_arc(tail, member, capacity, i64::from(pair.fixed) + 1, wanted),
            _ => self.network.add_arc(tail, member, capacity.min(most), cost, wanted),
        }
    }

    fn close_pairs(&mut self) {
        for &member in &self.scratch.paired {
            let (Pair { node, fixed, .. }, (least, most)) =
                (self.scratch.pairs[member as usize], self.bounds(member));
            self.network.add_supply(node, -least);
            self.network.add_supply(member, least);
            let cost = if let Counts::Rising = self.counts { i64::from(fixed) + 1 } else { 0 };
            self.network.add_arc(node, member, most - least, cost, self.network.excess(node));
        }
    }
}
