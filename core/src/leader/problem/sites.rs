//! Where each partition is local. Partitions that are as near to the same members share a *site*.

use super::Order;
use crate::Locality;
use crate::model::buffers::{Lists, NONE, footprint, refill};
use crate::model::group::{Group, RackId};

/// Who reads a site locally, besides the members in its racks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Racks,
    /// A rack is unknown, so the partition's owner and home count as local too.
    Holders,
    Everyone,
}

// A site's *lead* is its preferred leader's rack, or one of these.
/// No member is nearer to the leader than another, or leaders do not count.
const NO_LEAD: u32 = NONE;
/// The leader's rack is unknown, so only the partition's owner and home count as being in it.
const HOLDERS_LEAD: u32 = NONE - 1;

/// What the solver asks of a site for every claim.
#[derive(Clone, Copy)]
struct Summary {
    /// A bit for each of the first 64 racks that reads it locally.
    local_racks: u64,
    lead: u32,
    reach: Reach,
}

#[derive(Default)]
pub(crate) struct Sites {
    /// Each member's rack, numbered among the members' racks. Having none is a rack of its own,
    /// which no site contains.
    pub rack_of: Vec<u32>,
    pub rack_count: usize,
    /// Whether some replica has a rack.
    pub has_racks: bool,
    /// Whether, besides, locality is asked for.
    pub is_on: bool,
    /// Whether, besides, some site has a lead.
    pub ranks_leaders: bool,
    pub some_member_has_a_rack: bool,
    /// Empty while locality is off: then every partition is at [`Self::EVERYWHERE`].
    site_of: Vec<u32>,
    /// Each site as its [`Reach`], its lead, then its racks in order.
    sites: Lists,
    summaries: Vec<Summary>,
    site_of_layout: Vec<u32>,
    /// For each [`RackId`], its number among the members' racks, or `NONE`.
    member_rack: Vec<u32>,
    /// For each [`RackId`], whether a replica of some partition to assign is there.
    has_replica: Vec<bool>,
    scratch: Vec<u32>,
}
footprint!(Sites: rack_of, site_of, sites, summaries, site_of_layout, member_rack, has_replica, scratch);

impl Sites {
    const EVERYWHERE: u32 = 0;

    pub fn len(&self) -> usize {
        self.sites.len()
    }

    #[inline]
    pub fn of(&self, partition: usize) -> u32 {
        self.site_of.get(partition).copied().unwrap_or(Self::EVERYWHERE)
    }

    #[inline]
    pub fn reach(&self, site: u32) -> Reach {
        self.summaries[site as usize].reach
    }

    #[inline]
    pub fn racks(&self, site: u32) -> &[u32] {
        &self.sites[site][2..]
    }

    pub fn has_replica(&self, rack: RackId) -> bool {
        self.has_replica.get(rack.0 as usize) == Some(&true)
    }

    /// `is_holder` says whether `member` is the partition's owner or home.
    #[inline]
    pub fn is_remote(&self, site: u32, member: u32, is_holder: impl FnOnce() -> bool) -> bool {
        let rack = self.rack_of[member as usize];
        let Summary { local_racks, reach, .. } = self.summaries[site as usize];
        let is_local = match local_racks.checked_shr(rack) {
            Some(bits) => bits & 1 == 1,
            None => reach == Reach::Everyone || self.racks(site).contains(&rack),
        };
        !(reach == Reach::Holders && is_holder()) & !is_local
    }

    /// Whether a member in `rack` is further from the site's leader than some other could be.
    #[inline]
    pub fn is_off_leader(&self, site: u32, rack: u32, is_holder: bool) -> bool {
        match self.summaries[site as usize].lead {
            NO_LEAD => false,
            HOLDERS_LEAD => !is_holder,
            lead => lead != rack,
        }
    }

    /// Whether those in none of the site's racks are off its leader.
    #[inline]
    pub fn has_lead(&self, site: u32) -> bool {
        self.summaries[site as usize].lead != NO_LEAD
    }

    pub(super) fn build(&mut self, group: &Group, order: &Order, locality: Locality) {
        self.number_member_racks(group, order);
        self.sites.clear();
        self.sites.intern(&[Reach::Everyone as u32, NO_LEAD]);
        refill(
            &mut self.summaries,
            1,
            Summary { local_racks: u64::MAX, lead: NO_LEAD, reach: Reach::Everyone },
        );
        self.site_of.clear();
        refill(&mut self.has_replica, group.rack_names.len(), false);
        if group.rack_names.len() > 0 {
            refill(&mut self.site_of_layout, group.layouts.len(), NONE);
            let mut site_of = std::mem::take(&mut self.site_of);
            site_of.resize(order.partitions, Self::EVERYWHERE);
            for topic in &order.topics {
                let layouts = group.partitions(topic.id).unwrap_or_default();
                for (site, &layout) in site_of[topic.partitions()].iter_mut().zip(layouts) {
                    if self.site_of_layout[layout as usize] == NONE {
                        self.site_of_layout[layout as usize] = self.intern(&group.layouts[layout], locality);
                    }
                    *site = self.site_of_layout[layout as usize];
                }
            }
            self.site_of = site_of;
        }
        self.has_racks = self.has_replica.contains(&true);
        self.is_on = self.has_racks && locality != Locality::Off;
        self.ranks_leaders = self.is_on && (0..self.len() as u32).any(|site| self.has_lead(site));
        if !self.is_on {
            self.site_of.clear();
        }
    }

    fn number_member_racks(&mut self, group: &Group, order: &Order) {
        let no_rack = group.rack_names.len();
        refill(&mut self.member_rack, no_rack + 1, NONE);
        self.rack_of.clear();
        self.rack_count = 0;
        for &position in &order.members {
            let rack = &mut self.member_rack[no_rack.min(group.members[position as usize].rack.0 as usize)];
            if *rack == NONE {
                *rack = self.rack_count as u32;
                self.rack_count += 1;
            }
            self.rack_of.push(*rack);
        }
        self.some_member_has_a_rack = self.member_rack[..no_rack].iter().any(|&rack| rack != NONE);
    }

    fn intern(&mut self, replicas: &[u32], locality: Locality) -> u32 {
        if replicas.is_empty() {
            return Self::EVERYWHERE;
        }
        let is_known = |&&rack: &&u32| rack != RackId::UNKNOWN.0;
        replicas.iter().filter(is_known).for_each(|&rack| self.has_replica[rack as usize] = true);
        let (replicas, lead) = match locality {
            Locality::Nearest if is_known(&&replicas[0]) => {
                (replicas, self.member_rack[replicas[0] as usize])
            }
            Locality::Nearest => (replicas, HOLDERS_LEAD),
            Locality::Replica => (replicas, NO_LEAD),
            Locality::Leader => (&replicas[..1], NO_LEAD),
            Locality::Off => return Self::EVERYWHERE,
        };
        let racks = replicas.iter().filter(is_known).map(|&rack| self.member_rack[rack as usize]);
        self.scratch.clear();
        self.scratch.extend(racks.filter(|&rack| rack != NONE));
        self.scratch.sort_unstable();
        self.scratch.dedup();
        let reach = if replicas.contains(&RackId::UNKNOWN.0) { Reach::Holders } else { Reach::Racks };
        let local_racks = self.scratch.iter().filter_map(|&rack| 1_u64.checked_shl(rack)).sum();
        self.scratch.extend([reach as u32, lead]);
        self.scratch.rotate_right(2);
        let site = self.sites.intern(&self.scratch);
        self.summaries.resize(self.sites.len(), Summary { local_racks, lead, reach });
        site
    }
}
