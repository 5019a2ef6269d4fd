//! Rank 2: among the balanced loads, those with the least sum over hosts of load² / weight.
//!
//! Balance leaves some members a choice of one *extra* partition. A host's k-th partition costs
//! (2k - 1) / weight. Only arcs into the sink have a cost, so the best flows depend on the order of
//! the costs alone, and each fraction can be replaced by its place in that order.
//!
//! ```text
//! audience ─> cohort ─(an arc for each extra)─> host ─(the same, each at its cost)─> sink
//! ```

use std::cmp::Ordering;

use super::Balance;
use super::loads::Load;
use crate::leader::flow::{Costs, Network, UNBOUNDED};
use crate::leader::problem::Problem;
use crate::model::buffers::{footprint, refill};

/// The partition that takes a host to `load`.
#[derive(Clone, Copy)]
struct Extra {
    host: u32,
    load: i32,
    cost: i64,
}

#[derive(Default)]
pub(super) struct HostBalance {
    extras: Vec<Extra>,
}
footprint!(HostBalance: extras);

impl HostBalance {
    /// Narrows the members' loads and the audiences' takers, and gives each host its loads.
    pub fn solve(&mut self, problem: &Problem, balance: &mut Balance, network: &mut Network) {
        let Problem { audiences, hosts, .. } = problem;
        // A group with no choice to make must leave room for a smaller one that has.
        self.extras.clear();
        self.extras.reserve(problem.member_count());
        balance.loads.hosts.clear();
        balance.loads.hosts.reserve(hosts.len());
        if !hosts.some_are_shared() || balance.loads.members.iter().all(|load| load.min == load.max) {
            return;
        }
        self.list_extras(problem, balance);
        let taken =
            problem.order.partitions as i32 - balance.loads.hosts.iter().map(|it| it.min).sum::<i32>();

        // Nodes: the parties by their own numbers, the hosts, the sink.
        network.reset(Costs::Flat);
        let first_audience = audiences.cohort_count() as u32;
        let first_host = first_audience + audiences.len() as u32;
        for _ in 0..first_host as usize + hosts.len() {
            network.add_node(0, 0);
        }
        // In one basin the cheapest extras are nearly always the answer, so the flow starts from them.
        let dearest = if balance.is_one_basin() { self.extras[taken as usize - 1].cost } else { 0 };
        let sink = network.add_node(-taken, -dearest);
        for extra in &self.extras {
            network.add_arc(first_host + extra.host, sink, 1, extra.cost, -network.excess(sink));
        }
        let ends =
            || audiences.cohort_of.iter().zip(&hosts.host_of).map(|(&it, &host)| (it, first_host + host));
        for ((cohort, host), load) in ends().zip(&balance.loads.members) {
            network.add_supply(cohort, -load.min);
            if load.min < load.max {
                network.add_arc(cohort, host, 1, 0, -network.excess(host));
            }
        }
        for (audience, &size) in (first_audience..).zip(&balance.audience_sizes) {
            network.add_supply(audience, size);
        }
        for cohort in 0..first_audience {
            for audience in audiences.cohort_audiences[cohort].iter().map(|it| first_audience + it) {
                if balance.share_a_basin(audience, cohort) {
                    let wanted = network.excess(audience).min(-network.excess(cohort));
                    network.add_arc(audience, cohort, UNBOUNDED, 0, wanted);
                }
            }
        }
        network.solve();

        for ((cohort, host), load) in ends().zip(&mut balance.loads.members) {
            load.narrow(network.price(cohort) - network.price(host));
        }
        for extra in &self.extras {
            let gap = network.price(first_host + extra.host) - network.price(sink);
            let load = &mut balance.loads.hosts[extra.host as usize];
            load.min += i32::from(extra.cost < gap);
            load.max -= i32::from(extra.cost > gap);
        }
        balance.divide_basins(problem, |party| network.price(party));
    }

    /// Lists the extras from the cheapest, and gives each host the loads that its members allow.
    fn list_extras(&mut self, problem: &Problem, balance: &mut Balance) {
        let (hosts, loads) = (&problem.hosts, &mut balance.loads);
        refill(&mut loads.hosts, hosts.len(), Load::default());
        for (&host, load) in hosts.host_of.iter().zip(&loads.members) {
            loads.hosts[host as usize].min += load.min;
            loads.hosts[host as usize].max += load.max;
        }
        for (host, load) in (0..).zip(&loads.hosts) {
            self.extras.extend((load.min + 1..=load.max).map(|load| Extra { host, load, cost: 0 }));
        }
        let compare = |a: &Extra, b: &Extra| -> Ordering {
            let scaled =
                |it: &Extra, other: &Extra| (2 * it.load as u64 - 1) * hosts.weights[other.host as usize];
            scaled(a, b).cmp(&scaled(b, a))
        };
        self.extras.sort_unstable_by(|a, b| compare(a, b).then(a.host.cmp(&b.host)));
        for (cost, equals) in (0..).zip(self.extras.chunk_by_mut(|a, b| compare(a, b).is_eq())) {
            equals.iter_mut().for_each(|extra| extra.cost = cost);
        }
    }
}
