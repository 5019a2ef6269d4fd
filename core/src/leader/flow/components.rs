//! The strongly connected components of the residual network.
//!
//! Two flows that meet the same demands differ by cycles, so none of them can use an empty arc
//! between two components.

use super::Network;
use crate::model::buffers::{NONE, refill};

impl Network {
    /// Labels each node with the least one that it can both send to and get from. It ends the
    /// solving of this network, whose search buffers it takes over.
    pub fn label_components(&mut self, labels: &mut Vec<u32>) {
        // Tarjan's search. `open` holds the visited nodes that have no label yet, and `low` the
        // earliest place in it that each is known to reach.
        let Self { nodes, marks, edges, settled: open, rank: low, path, .. } = self;
        refill(labels, nodes.len(), NONE);
        refill(low, nodes.len(), NONE);
        open.clear();
        path.clear();
        nodes.iter_mut().for_each(|node| node.cursor = 0);
        for root in 0..nodes.len() as u32 {
            let mut next = (low[root as usize] == NONE).then_some(root);
            while let Some(node) = next {
                let at = node as usize;
                if low[at] == NONE {
                    low[at] = open.len() as u32;
                    open.push(node);
                }
                let mut unvisited = None;
                for &edge in &edges[node][nodes[at].cursor as usize..] {
                    let (neighbour, has_room) =
                        (edge.neighbour, marks[edge.arc()].is_open(!edge.is_from_head()));
                    if has_room && labels[neighbour as usize] == NONE {
                        // The cursor stays on this edge, to take the neighbour's `low` afterwards.
                        if low[neighbour as usize] == NONE {
                            unvisited = Some(edge);
                            break;
                        }
                        low[at] = low[at].min(low[neighbour as usize]);
                    }
                    nodes[at].cursor += 1;
                }
                if let Some(edge) = unvisited {
                    path.push((node, edge));
                    next = Some(edge.neighbour);
                    continue;
                }
                if open[low[at] as usize] == node {
                    let least = open[low[at] as usize..].iter().fold(node, |least, &peer| least.min(peer));
                    open.drain(low[at] as usize..).for_each(|peer| labels[peer as usize] = least);
                }
                next = path.pop().map(|(before, _)| before);
            }
        }
    }
}
