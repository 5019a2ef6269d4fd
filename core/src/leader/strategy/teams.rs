//! Subscribers by rack. Routing partitions through a node for each *team* takes an arc for each
//! rack and one for each member, and not their product.

use crate::leader::problem::Sites;
use crate::model::buffers::{NONE, Rows, footprint, refill};

#[derive(Default)]
pub(super) struct Teams {
    /// Of each team, the members at its lowest price.
    pub members: Rows<u32>,
    /// Each team's lowest price.
    pub prices: Vec<i64>,
    pub lowest_price: i64,
    sizes: Vec<usize>,
    racks: Vec<u32>,
    team_of_rack: Vec<u32>,
}
footprint!(Teams: members, prices, sizes, racks, team_of_rack);

/// The rack that decides a member's team. Without locality there is one team.
#[inline]
pub(super) fn team_rack(sites: &Sites, member: u32) -> u32 {
    if sites.is_on { sites.rack_of[member as usize] } else { 0 }
}

impl Teams {
    pub fn len(&self) -> usize {
        self.racks.len()
    }

    pub fn reset(&mut self, sites: &Sites) {
        self.racks.clear();
        refill(&mut self.team_of_rack, sites.rack_count, NONE);
    }

    pub fn form(&mut self, members: &[u32], rack_of: impl Fn(u32) -> u32, price: impl Fn(u32) -> i64) {
        self.racks.drain(..).for_each(|rack| self.team_of_rack[rack as usize] = NONE);
        self.prices.clear();
        self.sizes.clear();
        for &member in members {
            let (team, price) = (&mut self.team_of_rack[rack_of(member) as usize], price(member));
            if *team == NONE {
                *team = self.racks.len() as u32;
                self.racks.push(rack_of(member));
                self.prices.push(price);
                self.sizes.push(0);
            }
            let (lowest, size) = (&mut self.prices[*team as usize], &mut self.sizes[*team as usize]);
            if price < *lowest {
                (*lowest, *size) = (price, 0);
            }
            *size += usize::from(price == *lowest);
        }
        self.lowest_price = self.prices.iter().copied().min().unwrap_or(0);
        let mut filler =
            self.members.refill_by_sizes(self.racks.len(), |sizes| sizes.copy_from_slice(&self.sizes));
        for &member in members {
            let team = self.team_of_rack[rack_of(member) as usize];
            if price(member) == self.prices[team as usize] {
                filler.put(team, member);
            }
        }
    }

    pub fn rack(&self, team: u32) -> u32 {
        self.racks[team as usize]
    }

    /// The team in a rack, or `NONE`.
    #[inline]
    pub fn in_rack(&self, rack: u32) -> u32 {
        self.team_of_rack[rack as usize]
    }

    /// The teams that are local to a site, each with whether it is off the leader.
    #[inline]
    pub fn at_site(&self, sites: &Sites, site: u32) -> impl Iterator<Item = (u32, bool)> {
        let teams =
            sites.racks(site).iter().map(move |&it| (self.in_rack(it), sites.is_off_leader(site, it, false)));
        teams.filter(|&(team, _)| team != NONE)
    }
}
