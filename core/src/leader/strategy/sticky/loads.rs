//! The loads that the ranks so far allow, and the end of a network that enforces them.
//!
//! ```text
//! member ─> host ─> sink
//! ```
//!
//! Each node keeps its least load, and passes on what it has above that.

use crate::leader::flow::Network;
use crate::leader::problem::Problem;
use crate::model::buffers::footprint;

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub min: i32,
    pub max: i32,
}

impl Load {
    /// Keeps the loads that a best flow can give, if the arc for what is above the least has this gap.
    pub fn narrow(&mut self, gap: i64) {
        match gap {
            ..0 => self.max = self.min,
            0 => {}
            1.. => self.min = self.max,
        }
    }
}

#[derive(Default)]
pub(super) struct Loads {
    pub members: Vec<Load>,
    /// Empty where hosts rule nothing out: then members lead straight to the sink.
    pub hosts: Vec<Load>,
}
footprint!(Loads: members, hosts);

impl Loads {
    /// Adds the members to an empty network, so that each one's node has its own number.
    pub fn add_members(&self, network: &mut Network) {
        for load in &self.members {
            network.add_node(-load.min, 0);
        }
    }

    /// Adds the sink, and the hosts' nodes after it. Returns the sink.
    pub fn add_sink(&self, problem: &Problem, network: &mut Network) -> u32 {
        let sink = network.add_node(-(problem.order.partitions as i32), 0);
        for load in &self.hosts {
            network.add_node(-load.min, 0);
        }
        let members =
            (0..).zip(&self.members).map(|(node, load)| (node, self.outlet(problem, sink, node), load));
        let hosts = (sink + 1..).zip(&self.hosts).map(|(node, load)| (node, sink, load));
        for (node, outlet, load) in members.chain(hosts) {
            network.add_supply(outlet, load.min);
            if load.min < load.max {
                network.add_arc(node, outlet, load.max - load.min, 0, network.excess(node));
            }
        }
        sink
    }

    /// Takes the members' prices from a solved network, and narrows the loads to the optimal ones.
    pub fn narrow(&mut self, problem: &Problem, network: &Network, sink: u32, prices: &mut Vec<i64>) {
        prices.clear();
        for member in 0..self.members.len() as u32 {
            prices.push(network.price(member));
            let gap = network.price(member) - network.price(self.outlet(problem, sink, member));
            self.members[member as usize].narrow(gap);
        }
        for (node, load) in (sink + 1..).zip(&mut self.hosts) {
            load.narrow(network.price(node) - network.price(sink));
        }
    }

    fn outlet(&self, problem: &Problem, sink: u32, member: u32) -> u32 {
        if self.hosts.is_empty() { sink } else { sink + 1 + problem.hosts.host_of[member as usize] }
    }
}
