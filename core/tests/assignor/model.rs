//! The objective as docs/assignment.md words it, written plainly and apart from the core.

use std::collections::BTreeMap;

use stickyrack_core::file::{ByTopic, GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Locality, Options, Spread};

use crate::groups::{WEIGHT_MULTIPLE, partition_count};
use crate::run::Share;

/// The ranks in their order under the options, so that `<` is "better".
pub type Cost = [i64; 5];

pub struct Partition {
    pub topic: String,
    pub number: i32,
    pub subscribers: Vec<usize>,
    pub owner: Option<usize>,
    home: Option<usize>,
    racks: Vec<Option<String>>,
}

pub struct Model<'a> {
    pub group: &'a GroupFile,
    pub partitions: Vec<Partition>,
    spread: Spread,
}

impl<'a> Model<'a> {
    pub fn new(group: &'a GroupFile, options: &Options) -> Self {
        let mut partitions = Vec::new();
        for (topic, entry) in group.topics.iter() {
            let subscribers: Vec<_> =
                (0..group.members.len()).filter(|&m| group.members[m].topics.contains(topic)).collect();
            for number in (0..partition_count(entry)).filter(|_| !subscribers.is_empty()) {
                let winner = |list: fn(&MemberEntry) -> &ByTopic<Vec<i64>>| {
                    let lists = |&m: &usize| {
                        list(&group.members[m]).get(topic).is_some_and(|it| it.contains(&(number as i64)))
                    };
                    let generation = |m: usize| group.members[m].generation.unwrap_or(-1);
                    let mut claimants: Vec<_> = subscribers.iter().copied().filter(lists).collect();
                    let highest = claimants.iter().map(|&m| generation(m)).max()?;
                    claimants.retain(|&m| generation(m) == highest);
                    (claimants.len() == 1).then(|| claimants[0])
                };
                partitions.push(Partition {
                    topic: topic.clone(),
                    number: number as i32,
                    subscribers: subscribers.clone(),
                    owner: winner(|member| &member.owned),
                    home: winner(|member| &member.previous),
                    racks: if let TopicEntry::Replicas(all) = entry {
                        all[number].clone()
                    } else {
                        Vec::new()
                    },
                });
            }
        }
        let some_replica_has_a_rack = partitions.iter().any(|it| it.racks.iter().any(Option::is_some));
        for partition in &mut partitions {
            partition.racks.truncate(match options.locality {
                Locality::Nearest | Locality::Replica if some_replica_has_a_rack => usize::MAX,
                Locality::Leader if some_replica_has_a_rack => 1,
                _ => 0,
            });
        }
        Self { group, partitions, spread: options.spread }
    }

    pub fn ranked(&self, balance: i64, [remote, moved, strayed]: [i64; 3], spread: i64) -> Cost {
        match self.spread {
            Spread::Tiebreak => [balance, remote, moved, strayed, spread],
            Spread::Strict => [balance, spread, remote, moved, strayed],
        }
    }

    /// Whether the partition would be remote, moved and strayed on this member.
    pub fn placement(&self, partition: &Partition, member: usize) -> [i64; 3] {
        let Partition { owner, home, racks, .. } = partition;
        let rack = &self.group.members[member].rack;
        let is_local = racks.is_empty()
            || (rack.is_some() && racks.contains(rack))
            || (racks.contains(&None) && [*owner, *home].contains(&Some(member)));
        [!is_local, owner.is_some_and(|it| it != member), home.is_some_and(|it| it != member)].map(i64::from)
    }

    /// What a member's load squared is multiplied by.
    pub fn scale(&self, member: usize) -> i64 {
        WEIGHT_MULTIPLE / i64::from(self.group.members[member].weight.unwrap_or(100))
    }

    /// `target` has a member for each partition.
    pub fn cost(&self, target: &[usize]) -> Cost {
        let (mut loads, mut counts, mut placement) =
            (vec![0; self.group.members.len()], BTreeMap::new(), [0; 3]);
        for (partition, &member) in self.partitions.iter().zip(target) {
            loads[member] += 1;
            *counts.entry((member, &partition.topic)).or_insert(0) += 1;
            let costs = self.placement(partition, member);
            placement = [0, 1, 2].map(|rank| placement[rank] + costs[rank]);
        }
        let balance = loads.iter().enumerate().map(|(member, load)| load * load * self.scale(member)).sum();
        self.ranked(balance, placement, counts.values().map(|count| count * count).sum())
    }

    /// Each partition's member. Fails unless each is with exactly one subscriber.
    pub fn members_in(&self, shares: &[Share]) -> Vec<usize> {
        assert_eq!(shares.iter().map(Vec::len).sum::<usize>(), self.partitions.len());
        let member_of = |partition: &Partition| {
            let has = |&&member: &&usize| {
                shares[member].iter().any(|it| (&it.0, it.1) == (&partition.topic, partition.number))
            };
            *partition.subscribers.iter().find(has).expect("a subscriber has the partition")
        };
        self.partitions.iter().map(member_of).collect()
    }
}
