//! The ways that a cell can go, and what each costs.

use super::Goal;
use crate::leader::problem::{Problem, Reach, Sites};
use crate::leader::strategy::sticky::lanes::Kind;
use crate::leader::strategy::teams::Teams;
use crate::model::buffers::NONE;

/// Where a kind may go. Costs are relative to going to a nearest member that has no claim.
#[derive(Clone, Copy)]
pub(super) struct Ways {
    /// Members with a claim; `NONE` fills from the end.
    pub holders: [u32; 2],
    pub costs: [i64; 2],
    pub site: u32,
    pub to_pool: bool,
}

/// Prices the ways of one audience. Given the members' prices from an optimal placement, it allows
/// only the ways that such a placement can use, and they cost nothing.
#[derive(Clone, Copy)]
pub(super) struct Tariff<'a> {
    sites: &'a Sites,
    pub teams: &'a Teams,
    prices: Option<&'a [i64]>,
    remote: i64,
    off_leader: i64,
    moved: i64,
    /// Whether moved and strayed are left to the network's second cost.
    has_two_passes: bool,
}

const STRAYED: i64 = 1;
/// A price can be a whole cycle of the top rank's costs, and this to the fourth fits an `i64`.
const LONGEST_CYCLE_FOR_FOUR_RANKS: usize = 30_000;

impl Goal<'_> {
    /// A cycle of moves takes one partition from a member, unless it must also keep each topic's counts.
    fn longest_cycle(self, problem: &Problem) -> usize {
        match self {
            Self::PlaceEvenly { .. } => problem.order.partitions,
            _ if problem.sites.ranks_leaders => problem.member_count().min(problem.order.partitions),
            _ => problem.member_count(),
        }
    }

    /// Whether the ranks are too many for one weighted cost, so that ties must be broken afterwards.
    pub fn needs_two_passes(self, problem: &Problem) -> bool {
        let is_strict = matches!(self, Self::PlaceEvenly { .. });
        problem.sites.ranks_leaders
            && (is_strict || self.longest_cycle(problem) > LONGEST_CYCLE_FOR_FOUR_RANKS)
    }
}

impl<'a> Tariff<'a> {
    pub fn new(problem: &'a Problem, teams: &'a Teams, goal: Goal<'a>) -> Self {
        // No cycle of moves can gain as much in the lower ranks as one unit of a higher is worth.
        let factor = goal.longest_cycle(problem) as i64 + 2;
        let has_two_passes = goal.needs_two_passes(problem);
        let off_leader = if has_two_passes { 1 } else { factor * factor };
        let remote = if problem.sites.ranks_leaders { off_leader * factor } else { off_leader };
        let (sites, prices) = (&problem.sites, goal.placement_prices());
        Self { sites, teams, prices, remote, off_leader, moved: factor, has_two_passes }
    }

    fn cost_to_anyone(&self, site: u32) -> i64 {
        i64::from(self.sites.reach(site) != Reach::Everyone) * self.remote
            + i64::from(self.sites.has_lead(site)) * self.off_leader
    }

    fn local_teams(&self, site: u32) -> impl Iterator<Item = (u32, i64)> {
        self.teams.at_site(self.sites, site).map(|(team, is_off)| (team, i64::from(is_off) * self.off_leader))
    }

    /// The least cost, with the member's price, of reaching anyone from the site's pool.
    pub fn pool_price(&self, site: u32) -> i64 {
        let local = self.local_teams(site).map(|(team, cost)| cost + self.teams.prices[team as usize]);
        local.fold(self.cost_to_anyone(site) + self.teams.lowest_price, i64::min)
    }

    /// The teams that are open to the site's pool, with their costs.
    pub fn teams_from_pool(&self, site: u32, pool_price: i64) -> impl Iterator<Item = (u32, i64)> {
        self.local_teams(site).filter_map(move |(team, cost)| match self.prices {
            None => Some((team, cost)),
            Some(_) => (cost + self.teams.prices[team as usize] == pool_price).then_some((team, 0)),
        })
    }

    /// The cost from the site's pool to anyone, if that way is open.
    pub fn anyone_from_pool(&self, site: u32, pool_price: i64) -> Option<i64> {
        let cost = self.cost_to_anyone(site);
        match self.prices {
            None => (self.local_teams(site).count() < self.teams.len()).then_some(cost),
            Some(_) => (cost + self.teams.lowest_price == pool_price).then_some(0),
        }
    }

    /// The price of a pool's node before the network is solved: that of its cheapest way on.
    pub fn starting_price(&self, pool_price: i64) -> i64 {
        if self.prices.is_none() { pool_price } else { 0 }
    }

    pub fn teams_from_anyone(&self) -> impl Iterator<Item = u32> {
        (0..self.teams.len() as u32)
            .filter(|&team| self.teams.prices[team as usize] == self.teams.lowest_price)
    }

    #[inline]
    fn saved(&self, kind: &Kind, member: u32) -> i64 {
        i64::from(member == kind.owner) * self.moved + i64::from(member == kind.home) * STRAYED
    }

    /// The second cost of the way from a cell to one of its holders.
    #[inline]
    pub fn tie_cost(&self, kind: &Kind, member: u32) -> i64 {
        if self.has_two_passes { -self.saved(kind, member) } else { 0 }
    }

    #[inline]
    fn cost_to_holder(&self, kind: &Kind, member: u32) -> i64 {
        let remote = i64::from(self.sites.is_remote(kind.site, member, || true)) * self.remote;
        let is_off = self.sites.is_off_leader(kind.site, self.sites.rack_of[member as usize], true);
        let saved = if self.has_two_passes { 0 } else { self.saved(kind, member) };
        remote + i64::from(is_off) * self.off_leader - saved
    }

    #[inline]
    pub fn ways(&self, kind: &Kind, pool_price: i64) -> Ways {
        let mut ways = Ways { holders: [NONE; 2], costs: [0; 2], site: kind.site, to_pool: true };
        let (mut best, mut open) = (pool_price, 0);
        for member in [kind.owner, if kind.home == kind.owner { NONE } else { kind.home }] {
            if member == NONE {
                continue;
            }
            let cost = self.cost_to_holder(kind, member);
            match self.prices.map(|prices| prices[member as usize] + cost) {
                None => ways.costs[open] = cost,
                Some(total) if total < best => (best, open, ways.to_pool) = (total, 0, false),
                Some(total) if total > best => continue,
                Some(_) => {}
            }
            ways.holders[open] = member;
            open += 1;
        }
        ways
    }
}
