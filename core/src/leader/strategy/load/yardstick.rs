//! The yardstick: the heaviest partitions are dealt first, each to whoever it leaves lightest for its weight.

use std::cmp::Reverse;

use crate::leader::problem::Problem;
use crate::model::buffers::{Rows, footprint, refill};

/// A partition, with its topic's audience.
pub(super) type Item = (u32, u32);

/// Members, or hosts, with the same topics and weight. Only the lightest of them can be next.
#[derive(Clone, Copy, Default)]
struct Class {
    start: usize,
    end: usize,
    weight: f64,
}

#[derive(Default)]
pub(super) struct Yardstick {
    /// The heaviest first.
    pub items: Vec<Item>,
    /// Each one's load and number. Each class's part is a heap, with the lightest on top.
    heaps: Vec<(f64, u32)>,
    classes: Vec<Class>,
    classes_of: Rows<u32>,
}
footprint!(Yardstick: items, heaps, classes, classes_of);

impl Yardstick {
    pub fn sort(&mut self, problem: &Problem, loads: &[f64]) {
        self.items.clear();
        for (topic, &audience) in problem.order.topics.iter().zip(&problem.audiences.audience_of) {
            self.items.extend(topic.partitions().map(|index| (index as u32, audience)));
        }
        // No load is negative, so their bits are in their order.
        self.items.sort_unstable_by_key(|&(index, _)| (Reverse(loads[index as usize].to_bits()), index));
    }

    /// Returns the busiest member's load for each unit of its weight, and tells where each partition went.
    pub fn of_members(&mut self, problem: &Problem, loads: &[f64], give: impl FnMut(u32, u32)) -> f64 {
        let Problem { audiences, weights, .. } = problem;
        let cohort = |member: u32| audiences.cohort_of[member as usize];
        self.classify(weights.len(), |member| (cohort(member), weights[member as usize].into()));
        self.classes_of.group_by_row(audiences.len(), || {
            self.classes.iter().zip(0..).flat_map(|(class, number)| {
                audiences.cohort_audiences[cohort(self.heaps[class.start].1)]
                    .iter()
                    .map(move |&it| (it, number))
            })
        });
        self.deal(loads, |audience| audience, give)
    }

    /// The same for hosts, as if each could take any partition.
    pub fn of_hosts(&mut self, problem: &Problem, loads: &[f64]) -> f64 {
        self.classify(problem.hosts.len(), |host| (0, problem.hosts.weights[host as usize]));
        self.classes_of.group_by_row(1, || (0..self.classes.len() as u32).map(|class| (0, class)));
        self.deal(loads, |_| 0, |_, _| {})
    }

    fn classify(&mut self, count: usize, kind: impl Fn(u32) -> (u32, u64)) {
        refill(&mut self.heaps, count, (0.0, 0));
        self.heaps.iter_mut().zip(0..).for_each(|(entry, number)| entry.1 = number);
        self.heaps.sort_unstable_by_key(|&(_, number)| (kind(number), number));
        self.classes.clear();
        for alike in self.heaps.chunk_by(|a, b| kind(a.1) == kind(b.1)) {
            let start = self.classes.last().map_or(0, |it| it.end);
            self.classes.push(Class { start, end: start + alike.len(), weight: kind(alike[0].1).1 as f64 });
        }
    }

    fn deal(&mut self, loads: &[f64], row: impl Fn(u32) -> u32, mut give: impl FnMut(u32, u32)) -> f64 {
        let mut busiest = 0.0_f64;
        for &(partition, audience) in &self.items {
            let load = loads[partition as usize];
            let classes = self.classes_of[row(audience)].iter().map(|&it| self.classes[it as usize]);
            let outcomes = classes.map(|it| ((self.heaps[it.start].0 + load) / it.weight, it));
            let (outcome, class) =
                outcomes.min_by(|a, b| a.0.total_cmp(&b.0)).expect("a topic has a subscriber");
            let heap = &mut self.heaps[class.start..class.end];
            give(partition, heap[0].1);
            heap[0].0 += load;
            sink_top(heap);
            busiest = busiest.max(outcome);
        }
        busiest
    }
}

/// The standard heap owns its memory, and these share one buffer.
fn sink_top(heap: &mut [(f64, u32)]) {
    let mut at = 0;
    while 2 * at + 1 < heap.len() {
        let left = 2 * at + 1;
        let child = left + usize::from(heap.get(left + 1).is_some_and(|right| right.0 < heap[left].0));
        if heap[at].0 <= heap[child].0 {
            break;
        }
        heap.swap(at, child);
        at = child;
    }
}
