//! An assignment under change: who has what, how much each member and host bears, and what a step is worth.

use super::yardstick::Item;
use crate::leader::problem::Problem;
use crate::model::buffers::{NONE, footprint, refill};

/// A hundredth of the load going across zones counts as much as this many hundredths of the partitions moving.
const CROSS_ZONE_PRICE: f64 = 4.0;
/// What a step costs, in moves, that moves nothing further and even pays for itself.
const LEAST_PRICE: f64 = 0.1;

#[derive(Default)]
pub(super) struct Buffers {
    target: Vec<u32>,
    /// Each member's partitions are a list through `links`, which has the one before and the one after.
    firsts: Vec<u32>,
    links: Vec<[u32; 2]>,
    audience_of: Vec<u32>,
    counts: Vec<u32>,
    borne: Vec<f64>,
    borne_by_host: Vec<f64>,
    /// For each rack, and at the end for all.
    roomiest: Vec<u32>,
}
footprint!(Buffers: target, firsts, links, audience_of, counts, borne, borne_by_host, roomiest);

/// Loads for each unit of weight.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    pub member: f64,
    /// Infinite where no two members share a host.
    pub host: f64,
}

pub(super) struct Board<'a> {
    pub problem: &'a Problem,
    pub loads: &'a [f64],
    pub items: &'a [Item],
    /// Where each partition is without a move, or `NONE`.
    pub anchors: &'a [u32],
    pub caps: Levels,
    pub mean_load: f64,
    /// Whether a partition with an owner must stay there.
    pub is_pinned: bool,
    /// How many more steps may be weighed.
    pub budget: i64,
    pub buffers: &'a mut Buffers,
}

impl Board<'_> {
    /// Nobody has anything.
    pub fn clear(&mut self) {
        let (it, members, partitions) = (&mut *self.buffers, self.problem.member_count(), self.loads.len());
        refill(&mut it.target, partitions, NONE);
        refill(&mut it.firsts, members, NONE);
        it.links.resize(partitions, [NONE; 2]);
        it.audience_of.resize(partitions, 0);
        self.items.iter().for_each(|&(partition, audience)| it.audience_of[partition as usize] = audience);
        refill(&mut it.counts, members, 0);
        refill(&mut it.borne, members, 0.0);
        refill(&mut it.borne_by_host, self.problem.hosts.len(), 0.0);
    }

    pub fn target(&self) -> &[u32] {
        &self.buffers.target
    }

    #[inline]
    pub fn member_of(&self, partition: u32) -> u32 {
        self.buffers.target[partition as usize]
    }

    #[inline]
    pub fn audience_of(&self, partition: u32) -> u32 {
        self.buffers.audience_of[partition as usize]
    }

    #[inline]
    pub fn load(&self, partition: u32) -> f64 {
        self.loads[partition as usize]
    }

    #[inline]
    pub fn count(&self, member: u32) -> u32 {
        self.buffers.counts[member as usize]
    }

    #[inline]
    pub fn weight(&self, member: u32) -> f64 {
        self.problem.weights[member as usize].into()
    }

    /// The member's load for each unit of its weight.
    #[inline]
    pub fn level(&self, member: u32) -> f64 {
        self.buffers.borne[member as usize] / self.weight(member)
    }

    #[inline]
    fn host(&self, member: u32) -> usize {
        self.problem.hosts.host_of[member as usize] as usize
    }

    pub fn members(&self) -> std::ops::Range<u32> {
        0..self.problem.member_count() as u32
    }

    /// The member's first partition, or `NONE`.
    #[inline]
    pub fn first_of(&self, member: u32) -> u32 {
        self.buffers.firsts[member as usize]
    }

    #[inline]
    pub fn after(&self, partition: u32) -> u32 {
        self.buffers.links[partition as usize][1]
    }

    #[inline]
    pub fn share(&self, member: u32) -> impl Iterator<Item = u32> {
        let some = |partition: u32| Some(partition).filter(|&it| it != NONE);
        std::iter::successors(some(self.first_of(member)), move |&it| some(self.after(it)))
    }

    #[inline]
    pub fn may_move(&self, partition: u32) -> bool {
        !self.is_pinned || self.problem.claims.owner(partition as usize) == NONE
    }

    #[inline]
    pub fn may_take(&self, member: u32, partition: u32) -> bool {
        let subscribers = &self.problem.audiences.members[self.audience_of(partition)];
        subscribers.len() == self.problem.member_count() || subscribers.binary_search(&member).is_ok()
    }

    pub fn give(&mut self, partition: u32, member: u32) {
        let (load, from, index) = (self.load(partition), self.member_of(partition), partition as usize);
        if from != NONE {
            let (host, it) = (self.host(from), &mut *self.buffers);
            let [before, after] = it.links[index];
            *it.links.get_mut(before as usize).map_or(&mut it.firsts[from as usize], |it| &mut it[1]) = after;
            if let Some(links) = it.links.get_mut(after as usize) {
                links[0] = before;
            }
            it.counts[from as usize] -= 1;
            it.borne[from as usize] -= load;
            it.borne_by_host[host] -= load;
        }
        let (host, it) = (self.host(member), &mut *self.buffers);
        let after = std::mem::replace(&mut it.firsts[member as usize], partition);
        (it.links[index], it.target[index]) = ([NONE, after], member);
        if let Some(links) = it.links.get_mut(after as usize) {
            links[0] = partition;
        }
        it.counts[member as usize] += 1;
        it.borne[member as usize] += load;
        it.borne_by_host[host] += load;
    }

    #[inline]
    fn own_room(&self, member: u32) -> f64 {
        self.caps.member * self.weight(member) - self.buffers.borne[member as usize]
    }

    #[inline]
    fn host_room(&self, host: usize) -> f64 {
        self.caps.host * self.problem.hosts.weights[host] as f64 - self.buffers.borne_by_host[host]
    }

    /// How much the member can take from `from`, which may be `NONE`. Negative if it has too much.
    #[inline]
    pub fn room(&self, member: u32, from: u32) -> f64 {
        if self.caps.host.is_infinite() || (from != NONE && self.host(from) == self.host(member)) {
            return self.own_room(member);
        }
        self.own_room(member).min(self.host_room(self.host(member)))
    }

    /// The worst of the members and of the hosts, each as a multiple of its cap.
    pub fn fullness(&self) -> Levels {
        let hosts = self.buffers.borne_by_host.iter().zip(&self.problem.hosts.weights);
        Levels {
            member: self.members().map(|it| self.level(it)).fold(0.0, f64::max) / self.caps.member,
            host: hosts.map(|(borne, &weight)| borne / weight as f64).fold(0.0, f64::max) / self.caps.host,
        }
    }

    /// By how much shifting `load` lessens what the two and their hosts bear beyond their caps. Excess counts
    /// in squares, so that it can flow through members that are full. No member suffers for a host.
    #[inline]
    pub fn relief(&self, from: u32, to: u32, load: f64) -> f64 {
        let pain = |room: f64, weight: f64| room.min(0.0).powi(2) / weight;
        let pains = |(from, from_weight), (to, to_weight)| {
            [0.0, load].map(|shifted| pain(from + shifted, from_weight) + pain(to - shifted, to_weight))
        };
        let [mut before, mut after] =
            pains((self.own_room(from), self.weight(from)), (self.own_room(to), self.weight(to)));
        if self.caps.host.is_finite() && self.host(from) != self.host(to) && after <= before {
            let of = |member| {
                (self.host_room(self.host(member)), self.problem.hosts.weights[self.host(member)] as f64)
            };
            let hosts = pains(of(from), of(to));
            (before, after) = (before + hosts[0], after + hosts[1]);
        }
        // Rounding must not pass for progress.
        if after < before * 0.999_999 { before.sqrt() - after.sqrt() } else { 0.0 }
    }

    /// 0 in the leader's rack, 1 in another replica's, and more elsewhere, as far as `locality` tells them apart.
    #[inline]
    pub fn distance(&self, partition: u32, member: u32) -> f64 {
        let Problem { sites, claims, .. } = self.problem;
        if !sites.is_on {
            return 0.0;
        }
        let (site, is_holder) = (sites.of(partition as usize), claims.is_holder(partition as usize, member));
        let is_off_leader = sites.is_off_leader(site, sites.rack_of[member as usize], is_holder);
        f64::from(u8::from(sites.is_remote(site, member, || is_holder)) + u8::from(is_off_leader))
    }

    /// What giving the partition to `to` adds to the moves and to the cross-zone load, in moves.
    #[inline]
    pub fn cost(&self, partition: u32, to: u32) -> f64 {
        let (from, anchor) = (self.member_of(partition), self.anchors[partition as usize]);
        let moves = f64::from(i8::from(from == anchor) - i8::from(to == anchor));
        let further = self.distance(partition, to) - self.distance(partition, from);
        moves + CROSS_ZONE_PRICE * further * self.load(partition) / self.mean_load
    }

    /// The share of the load that is further away than it could be, and what the whole assignment costs in moves.
    pub fn bill(&self) -> (f64, f64) {
        let (mut far, mut cost) = (0.0, 0.0);
        for (partition, &member) in (0..).zip(self.target()) {
            let (distance, share) = (self.distance(partition, member), self.load(partition) / self.mean_load);
            far += distance.min(1.0) * share;
            cost +=
                f64::from(member != self.anchors[partition as usize]) + CROSS_ZONE_PRICE * distance * share;
        }
        (far / self.loads.len() as f64, cost)
    }

    #[inline]
    pub fn worth(gain: f64, cost: f64) -> f64 {
        gain / cost.max(LEAST_PRICE)
    }

    /// Finds the subscriber with the most room in each rack, and of all, for [`Self::takers`].
    pub fn survey(&mut self, audience: u32, from: u32) {
        let (members, sites) = (&self.problem.audiences.members[audience], &self.problem.sites);
        refill(&mut self.buffers.roomiest, sites.rack_count + 1, NONE);
        for &member in members.iter().filter(|&&it| it != from) {
            let room = self.room(member, from);
            for place in [sites.rack_of[member as usize] as usize, sites.rack_count] {
                let best = self.buffers.roomiest[place];
                if best != NONE && self.room(best, from) >= room {
                    break;
                }
                self.buffers.roomiest[place] = member;
            }
        }
        self.budget -= (members.len() + sites.rack_count) as i64;
    }

    /// The few members that are worth weighing for the partition.
    #[inline]
    pub fn takers(&self, partition: u32) -> impl Iterator<Item = u32> {
        let sites = &self.problem.sites;
        let places = sites.racks(sites.of(partition as usize)).iter().map(|&rack| rack as usize);
        places.chain([sites.rack_count]).map(|place| self.buffers.roomiest[place]).filter(|&it| it != NONE)
    }
}
