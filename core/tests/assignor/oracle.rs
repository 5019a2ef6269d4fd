//! Two slow ways to the best cost, which share nothing with the solver.

use std::collections::{BTreeMap, VecDeque};

use crate::model::{Cost, Model};

/// Calls `visit` with every way to pick one item from each list.
pub fn each_choice(lists: &[&[usize]], picked: &mut Vec<usize>, visit: &mut impl FnMut(&[usize])) {
    let Some(list) = lists.get(picked.len()) else { return visit(picked) };
    for &item in *list {
        picked.push(item);
        each_choice(lists, picked, visit);
        picked.pop();
    }
}

pub fn brute_force(model: &Model) -> Cost {
    let mut best = [i64::MAX; 7];
    let lists: Vec<_> = model.partitions.iter().map(|partition| &partition.subscribers[..]).collect();
    each_choice(&lists, &mut Vec::new(), &mut |target| best = best.min(model.cost(target)));
    best
}

/// Arcs of one unit, each followed by its reverse.
#[derive(Default)]
struct Graph {
    arcs: Vec<(usize, Cost, bool)>,
    leaving: Vec<Vec<usize>>,
}

fn add(a: Cost, b: Cost) -> Cost {
    std::array::from_fn(|rank| a[rank] + b[rank])
}

impl Graph {
    fn node(&mut self) -> usize {
        self.leaving.push(Vec::new());
        self.leaving.len() - 1
    }

    fn arc(&mut self, tail: usize, head: usize, cost: Cost) {
        self.leaving[tail].push(self.arcs.len());
        self.leaving[head].push(self.arcs.len() + 1);
        self.arcs.extend([(head, cost, true), (tail, cost.map(|part| -part), false)]);
    }

    /// Sends one unit along the cheapest path, by Bellman-Ford, and returns its cost.
    fn send(&mut self, from: usize, to: usize) -> Cost {
        let mut best = vec![([i64::MAX; 7], 0); self.leaving.len()];
        best[from].0 = [0; 7];
        let mut queue = VecDeque::from([from]);
        while let Some(node) = queue.pop_front() {
            for &arc in &self.leaving[node] {
                let (head, cost, is_open) = self.arcs[arc];
                if is_open && add(best[node].0, cost) < best[head].0 {
                    best[head] = (add(best[node].0, cost), arc);
                    queue.push_back(head);
                }
            }
        }
        let mut node = to;
        while node != from {
            let arc = best[node].1;
            (self.arcs[arc].2, self.arcs[arc ^ 1].2) = (false, true);
            node = self.arcs[arc ^ 1].0;
        }
        best[to].0
    }
}

/// Partition to (member, topic) to member to host to sink, with the ranks as a vector of costs.
pub fn plain_flow(model: &Model) -> Cost {
    let mut graph = Graph::default();
    let sink = graph.node();
    let members: Vec<_> = model.group.members.iter().map(|_| graph.node()).collect();
    let hosts: Vec<_> = members.iter().map(|_| graph.node()).collect();
    for host in (0..members.len()).filter(|host| model.hosts.contains(host)) {
        for load in 0..model.partitions.len() as i64 {
            let cost = model.ranked([0, (2 * load + 1) * model.host_scales[host]], [0; 4], 0);
            graph.arc(hosts[host], sink, cost);
        }
    }
    let (mut pairs, mut loads, mut sources) = (BTreeMap::new(), vec![0; members.len()], Vec::new());
    for partition in &model.partitions {
        let source = graph.node();
        sources.push(source);
        for &member in &partition.subscribers {
            let (pair, count) = pairs.entry((member, &partition.topic)).or_insert_with(|| (graph.node(), 0));
            graph.arc(source, *pair, model.ranked([0; 2], model.placement(partition, member), 0));
            graph.arc(*pair, members[member], model.ranked([0; 2], [0; 4], 2 * *count + 1));
            graph.arc(
                members[member],
                hosts[model.hosts[member]],
                model.ranked([(2 * loads[member] + 1) * model.scale(member), 0], [0; 4], 0),
            );
            *count += 1;
            loads[member] += 1;
        }
    }
    sources.into_iter().fold([0; 7], |total, source| add(total, graph.send(source, sink)))
}
