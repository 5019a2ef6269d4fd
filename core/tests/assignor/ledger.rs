//! The leader's memory of static members.

use std::collections::BTreeMap;

use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Assignor, Options};

use crate::random::Random;
use crate::run::{Share, assign_with, claims};

const HOUR_MS: u64 = 3_600_000;

/// Static members over one topic, which hold it in an order that no fresh assignment has.
struct Cluster {
    leader: Assignor,
    partitions: usize,
    held: BTreeMap<usize, Share>,
    generation: i32,
    now_ms: u64,
}

impl Cluster {
    fn new(members: usize, each: usize, seed: u64) -> Self {
        let mut partitions: Share = (0..members * each).map(|number| ("t".into(), number as i32)).collect();
        Random(seed).shuffle(&mut partitions);
        let held = partitions.chunks(each).map(<[_]>::to_vec).enumerate().collect();
        let leader = Assignor::new(Options::default());
        let mut cluster = Self { leader, partitions: members * each, held, generation: 1, now_ms: 0 };
        cluster.settle();
        cluster
    }

    fn settle(&mut self) {
        loop {
            let mut group = GroupFile::default();
            group.topics.0.insert("t".into(), TopicEntry::Count(self.partitions));
            group.members.extend(self.held.iter().map(|(pod, share)| MemberEntry {
                id: format!("m{pod}-{}", self.generation),
                instance_id: Some(format!("pod-{pod}")),
                topics: vec!["t".into()],
                generation: Some(self.generation),
                owned: claims(share),
                ..MemberEntry::default()
            }));
            let outcome = assign_with(&mut self.leader, &group, self.now_ms);
            self.generation += 1;
            self.leader.on_assignment(self.generation, [], None, self.now_ms);
            self.held.values_mut().zip(&outcome.assignment).for_each(|(held, share)| held.clone_from(share));
            if outcome.assignment == outcome.target {
                return;
            }
        }
    }

    fn evict(&mut self, pod: usize) {
        self.held.remove(&pod);
        self.settle();
    }

    fn start(&mut self, pods: &[usize]) {
        self.held.extend(pods.iter().map(|&pod| (pod, Share::new())));
        self.settle();
    }
}

#[test]
fn an_evicted_member_gets_its_own_partitions_back() {
    for seed in 0..50 {
        let mut cluster = Cluster::new(2 + seed as usize % 5, 1 + seed as usize % 7, seed);
        let before = cluster.held.clone();
        cluster.evict(1);
        cluster.settle();
        cluster.start(&[1]);
        assert_eq!(cluster.held, before, "seed {seed}");
    }
}

#[test]
fn members_that_restart_within_one_rebalance_do_not_swap() {
    let mut cluster = Cluster::new(4, 5, 1);
    let before = cluster.held.clone();
    cluster.now_ms += 1000 * HOUR_MS;
    cluster.start(&[0, 2, 3]);
    assert_eq!(cluster.held, before);
}

#[test]
fn an_evicted_leader_gets_its_partitions_back_from_its_successor() {
    for seed in 0..20 {
        let mut cluster = Cluster::new(4, 5, seed);
        let before = cluster.held.clone();
        cluster.leader = Assignor::new(Options::default());
        cluster.evict(0);
        cluster.start(&[0]);
        assert_eq!(cluster.held, before, "seed {seed}");
    }
}

#[test]
fn an_absent_member_is_remembered_for_a_day() {
    for (hours, is_remembered) in [(24, true), (25, false)] {
        let mut cluster = Cluster::new(4, 20, 1);
        let before = cluster.held.clone();
        cluster.evict(1);
        cluster.now_ms += hours * HOUR_MS;
        cluster.start(&[1]);
        assert_eq!(cluster.held == before, is_remembered);
    }
}

#[test]
fn a_leader_that_missed_rebalances_trusts_no_old_record() {
    let mut cluster = Cluster::new(4, 20, 1);
    let before = cluster.held.clone();
    cluster.leader.on_assignment(7, [], None, 0);
    cluster.start(&[0, 1]);
    assert_ne!(cluster.held, before);
}

#[test]
fn ever_new_instance_ids_do_not_grow_the_ledger_for_ever() {
    let mut cluster = Cluster::new(1, 1, 1);
    let mut sizes = (1..=40).map(|wave| {
        cluster.held = (wave * 1000..wave * 1000 + 1000).map(|pod| (pod + 100_000, Share::new())).collect();
        cluster.settle();
        cluster.leader.buffer_bytes()
    });
    assert_eq!(sizes.nth(15), sizes.last());
}
