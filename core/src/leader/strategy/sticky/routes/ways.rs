//! The ways that a cell can go, and what each costs.

use super::Goal;
use crate::leader::problem::{Problem, Reach, Sites};
use crate::leader::strategy::sticky::lanes::Cell;
use crate::leader::strategy::teams::Teams;
use crate::model::buffers::NONE;

/// Where a cell may go. Costs are relative to going to a local member that has no claim.
#[derive(Clone, Copy)]
pub(super) struct Ways {
    /// Members with a claim and what each costs; `NONE` fills from the end.
    pub holders: [(u32, i64); 2],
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
    moved: i64,
}

const STRAYED: i64 = 1;

impl<'a> Tariff<'a> {
    pub fn new(problem: &'a Problem, teams: &'a Teams, goal: Goal<'a>) -> Self {
        // No cycle of moves can gain as much in the lower ranks as one unit of a higher is worth.
        // A cycle takes one partition from a member, unless it must also keep each topic's counts.
        let longest_cycle = match goal {
            Goal::PlaceEvenly { .. } => problem.order.partitions,
            Goal::Place | Goal::Spread { .. } => problem.member_count(),
        };
        let (factor, prices) = (longest_cycle as i64 + 2, goal.placement_prices());
        Self { sites: &problem.sites, teams, prices, remote: factor * factor, moved: factor }
    }

    fn cost_to_anyone(&self, site: u32) -> i64 {
        if self.sites.reach(site) == Reach::Everyone { 0 } else { self.remote }
    }

    /// The least cost, with the member's price, of reaching anyone from the site's pool.
    pub fn pool_price(&self, site: u32) -> i64 {
        let local = self.teams.at_site(self.sites, site).map(|team| self.teams.prices[team as usize]);
        local.fold(self.cost_to_anyone(site) + self.teams.lowest_price, i64::min)
    }

    pub fn teams_from_pool(&self, site: u32, pool_price: i64) -> impl Iterator<Item = u32> {
        self.teams
            .at_site(self.sites, site)
            .filter(move |&team| self.teams.prices[team as usize] == pool_price)
    }

    /// The cost from the site's pool to anyone, if that way is open.
    pub fn anyone_from_pool(&self, site: u32, pool_price: i64) -> Option<i64> {
        let cost = self.cost_to_anyone(site);
        match self.prices {
            None => (self.teams.at_site(self.sites, site).count() < self.teams.len()).then_some(cost),
            Some(_) => (cost + self.teams.lowest_price == pool_price).then_some(0),
        }
    }

    pub fn teams_from_anyone(&self) -> impl Iterator<Item = u32> {
        (0..self.teams.len() as u32)
            .filter(|&team| self.teams.prices[team as usize] == self.teams.lowest_price)
    }

    #[inline]
    pub fn ways(&self, cell: &Cell, pool_price: i64) -> Ways {
        let way = |member: u32| {
            if member == NONE {
                return (NONE, 0);
            }
            let remote = i64::from(self.sites.is_remote(cell.site, member, || true)) * self.remote;
            let saved =
                i64::from(member == cell.owner) * self.moved + i64::from(member == cell.home) * STRAYED;
            (member, remote - saved)
        };
        let mut holders = [way(cell.owner), way(if cell.home == cell.owner { NONE } else { cell.home })];
        let mut to_pool = true;
        if let Some(prices) = self.prices {
            let totals = holders
                .map(|(member, cost)| prices.get(member as usize).map_or(i64::MAX, |price| price + cost));
            let best = pool_price.min(totals[0]).min(totals[1]);
            holders = [0, 1].map(|way| (if totals[way] == best { holders[way].0 } else { NONE }, 0));
            to_pool = pool_price == best;
        }
        if holders[0].0 == NONE {
            holders.swap(0, 1);
        }
        Ways { holders, to_pool }
    }
}
