//! Adds one lane to the network: first it finds which nodes are needed, then it adds them.

use super::ways::{Tariff, Ways};
use super::{Entry, Goal, Map};
use crate::leader::flow::{Network, UNBOUNDED};
use crate::leader::problem::Problem;
use crate::leader::strategy::sticky::lanes::{Cell, Kind, Lane};
use crate::leader::strategy::sticky::spread::{even_counts, even_price};
use crate::model::buffers::{NONE, footprint, refill};

#[derive(Clone, Copy)]
struct Pool {
    /// The audience that `price` is for.
    audience: u32,
    price: i64,
    is_listed: bool,
    is_used: bool,
    node: u32,
}

const NO_POOL: Pool = Pool { audience: NONE, price: 0, is_listed: false, is_used: false, node: NONE };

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
    /// For each of the audience's kinds.
    ways: Vec<Ways>,
    /// The lane's sites.
    sites: Vec<u32>,
    pools: Vec<Pool>,
    pairs: Vec<Pair>,
    /// The members that have a pair node.
    paired: Vec<u32>,
    teams: Vec<u32>,
    team_nodes: Vec<u32>,
}
footprint!(Scratch: ways, sites, pools, pairs, paired, teams, team_nodes);

impl Scratch {
    pub fn reset(&mut self, problem: &Problem) {
        self.sites.clear();
        self.paired.clear();
        self.paired.reserve(problem.member_count());
        self.teams.clear();
        refill(&mut self.pools, problem.sites.len(), NO_POOL);
        refill(&mut self.pairs, problem.member_count(), NO_PAIR);
        refill(&mut self.team_nodes, problem.sites.rack_count, NONE);
    }

    /// Finds the ways of an audience's kinds, once for all of its lanes.
    pub fn price(&mut self, audience: u32, kinds: &[Kind], tariff: &Tariff) {
        self.ways.clear();
        self.ways.extend(kinds.iter().map(|kind| {
            let pool = &mut self.pools[kind.site as usize];
            if pool.audience != audience {
                (pool.audience, pool.price) = (audience, tariff.pool_price(kind.site));
            }
            tariff.ways(kind, pool.price)
        }));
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

    pub fn build(mut self, kinds: &[Kind], cells: &[Cell]) {
        self.survey_cells(cells);
        let needs_anyone = self.survey_pools();
        self.add_teams();
        let anyone = if needs_anyone { self.add_anyone() } else { NONE };
        self.add_pools(anyone);
        for cell in cells {
            let entry =
                self.add_cell(&kinds[cell.kind as usize], cell.count, self.scratch.ways[cell.kind as usize]);
            self.map.entries.push(entry);
        }
        self.close_pairs();

        let Scratch { ways, sites, pools, pairs, paired, teams, team_nodes } = self.scratch;
        for site in sites.drain(..) {
            let pool = &mut pools[site as usize];
            (pool.is_listed, pool.is_used) = (false, false);
        }
        teams.drain(..).for_each(|team| team_nodes[team as usize] = NONE);
        if matches!(self.counts, Counts::Free) {
            return;
        }
        if pairs.len() <= 4 * cells.len() {
            paired.clear();
            return pairs.fill(NO_PAIR);
        }
        let holders = cells.iter().flat_map(|cell| ways[cell.kind as usize].holders).filter(|&it| it != NONE);
        holders.chain(paired.drain(..)).for_each(|member| pairs[member as usize] = NO_PAIR);
    }

    fn survey_cells(&mut self, cells: &[Cell]) {
        let Scratch { ways, sites, pools, pairs, .. } = self.scratch;
        let counts_pairs = !matches!(self.counts, Counts::Free);
        for cell in cells {
            let &Ways { holders, site, to_pool, .. } = &ways[cell.kind as usize];
            let pool = &mut pools[site as usize];
            if !pool.is_listed {
                pool.is_listed = true;
                sites.push(site);
            }
            pool.is_used |= to_pool;
            if counts_pairs {
                let has_choice = to_pool | (holders[1] != NONE);
                for member in holders {
                    let Some(pair) = pairs.get_mut(member as usize) else { break };
                    pair.ways_in += u32::from(has_choice);
                    pair.fixed += i32::from(!has_choice) * cell.count;
                }
            }
        }
    }

    /// Marks the teams that the pools feed, and says whether any pool feeds anyone.
    fn survey_pools(&mut self) -> bool {
        let Scratch { sites, pools, teams, team_nodes, .. } = self.scratch;
        let mut want = |team: u32| {
            if std::mem::replace(&mut team_nodes[team as usize], WANTED) == NONE {
                teams.push(team);
            }
        };
        let mut needs_anyone = false;
        for &site in sites.iter() {
            let Pool { price, is_used: true, .. } = pools[site as usize] else { continue };
            self.tariff.teams_from_pool(site, price).for_each(|(team, _)| want(team));
            needs_anyone |= self.tariff.anyone_from_pool(site, price).is_some();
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
                if matches!(this.counts, Counts::Free) {
                    return this.network.add_free_arcs(node, &teams.members[team]);
                }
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
        for place in 0..self.scratch.sites.len() {
            let site = self.scratch.sites[place];
            let Pool { price, is_used: true, .. } = self.scratch.pools[site as usize] else { continue };
            let start = self.tariff.starting_price(price);
            self.scratch.pools[site as usize].node =
                self.add_junction(0, self.price + start, |this, node| {
                    for (team, cost) in this.tariff.teams_from_pool(site, price) {
                        this.network.add_arc(
                            node,
                            this.scratch.team_nodes[team as usize],
                            UNBOUNDED,
                            cost,
                            0,
                        );
                    }
                    if let Some(cost) = this.tariff.anyone_from_pool(site, price) {
                        this.network.add_arc(node, anyone, UNBOUNDED, cost, 0);
                    }
                });
        }
    }

    #[inline]
    fn add_cell(&mut self, kind: &Kind, count: i32, Ways { holders, costs, site, to_pool }: Ways) -> Entry {
        let pool = self.scratch.pools[site as usize].node;
        let is_shared = |this: &Self, member: u32| this.scratch.pairs[member as usize].ways_in > 1;
        match holders {
            [NONE, _] => {
                self.network.add_supply(pool, count);
                Entry::Node(pool)
            }
            [member, NONE] if !to_pool => {
                self.network.add_supply(member, count);
                Entry::Node(member)
            }
            [member, NONE] => {
                self.network.add_supply(pool, count);
                self.add_way_in(pool, member, is_shared(self, member), count, costs[0], count);
                self.network.add_tie_cost(self.tariff.tie_cost(kind, member));
                Entry::Keep(self.network.next_arc() - 1)
            }
            _ => {
                let pool_price = if to_pool { self.network.price(pool) } else { i64::MAX };
                let price = pool_price.min(self.price + costs[0].min(costs[1]));
                Entry::Node(self.add_junction(count, price, |this, node| {
                    for (member, cost) in holders.into_iter().zip(costs) {
                        let wanted = this.network.excess(node);
                        this.add_way_in(node, member, is_shared(this, member), count, cost, wanted);
                        this.network.add_tie_cost(this.tariff.tie_cost(kind, member));
                    }
                    if to_pool {
                        this.network.add_arc(node, pool, UNBOUNDED, 0, 0);
                    }
                }))
            }
        }
    }

    #[inline]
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
    #[inline(always)]
    fn add_way_in(&mut self, tail: u32, member: u32, is_shared: bool, capacity: i32, cost: i64, wanted: i32) {
        if matches!(self.counts, Counts::Free) {
            return self.network.add_arc(tail, member, capacity, cost, wanted);
        }
        let (least, most) = self.bounds(member);
        if (is_shared || least > 0) && most > 0 {
            self.pair_node(member);
        }
        let pair = self.scratch.pairs[member as usize];
        let (head, capacity, cost) = match self.counts {
            _ if pair.node != NONE => (pair.node, capacity, cost),
            Counts::Rising => (member, capacity, i64::from(pair.fixed) + 1),
            _ => (member, capacity.min(most), cost),
        };
        self.network.add_arc(tail, head, capacity, cost, wanted);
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
