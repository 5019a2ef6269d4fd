//! Which members share a machine.

use super::Order;
use crate::model::buffers::{NONE, footprint, refill};
use crate::model::group::Group;

#[derive(Default)]
pub(crate) struct Hosts {
    /// Each member's host. A member that names none is alone on one.
    pub host_of: Vec<u32>,
    /// The sum of each host's members' weights.
    pub weights: Vec<u64>,
    /// For each of the group's host names, its number here.
    numbers: Vec<u32>,
}
footprint!(Hosts: host_of, weights, numbers);

impl Hosts {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// If not, balancing the hosts is balancing the members.
    pub fn some_are_shared(&self) -> bool {
        self.len() < self.host_of.len()
    }

    pub(super) fn build(&mut self, group: &Group, order: &Order) {
        self.host_of.clear();
        self.weights.clear();
        refill(&mut self.numbers, group.host_names.len(), NONE);
        for member in order.members.iter().map(|&position| &group.members[position as usize]) {
            let mut unnamed = NONE;
            let host = member.host.map_or(&mut unnamed, |name| &mut self.numbers[name as usize]);
            if *host == NONE {
                *host = self.weights.len() as u32;
                self.weights.push(0);
            }
            self.weights[*host as usize] += u64::from(member.weight);
            self.host_of.push(*host);
        }
    }
}
