//! The objective as docs/assignment.md words it, written plainly and apart from the core.

use std::collections::BTreeMap;

use stickyrack_core::file::{ByTopic, GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Locality, Options, Spread};

use crate::groups::{WEIGHT_MULTIPLE, partition_count};
use crate::run::Share;

/// The ranks in their order under the options, so that `<` is "better".
pub type Cost = [i64; 7];

pub struct Partition {
    pub topic: String,
    pub number: i32,
    pub subscribers: Vec<usize>,
    pub owner: Option<usize>,
    home: Option<usize>,
    racks: Vec<Option<String>>,
    /// `None` where no replica is listed, or none at all has a rack.
    leader: Option<Option<String>>,
}

pub struct Model<'a> {
    pub group: &'a GroupFile,
    pub partitions: Vec<Partition>,
    /// Each member's host, as the first member on it.
    pub hosts: Vec<usize>,
    /// What a host's load squared is multiplied by.
    pub host_scales: Vec<i64>,
    spread: Spread,
    ranks_leaders: bool,
}

fn least_multiple(a: i64, b: i64) -> i64 {
    let (mut divisor, mut rest) = (a, b);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    a / divisor * b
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
                    leader: None,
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
            partition.leader = partition.racks.first().cloned().filter(|_| some_replica_has_a_rack);
            partition.racks.truncate(match options.locality {
                Locality::Nearest | Locality::Replica if some_replica_has_a_rack => usize::MAX,
                Locality::Leader if some_replica_has_a_rack => 1,
                _ => 0,
            });
        }
        let members = &group.members;
        let host = |member: usize| {
            let name = members[member].host.as_ref().filter(|name| !name.is_empty());
            members.iter().position(|it| name.is_some() && it.host.as_ref() == name).unwrap_or(member)
        };
        let hosts: Vec<_> = (0..members.len()).map(host).collect();
        let mut weights = vec![0; members.len()];
        hosts
            .iter()
            .zip(members)
            .for_each(|(&host, it)| weights[host] += i64::from(it.weight.unwrap_or(100)));
        let multiple = weights.iter().fold(1, |multiple, &weight| least_multiple(multiple, weight.max(1)));
        let host_scales = weights.iter().map(|&weight| multiple / weight.max(1)).collect();
        let ranks_leaders = options.locality == Locality::Nearest;
        Self { group, partitions, hosts, host_scales, spread: options.spread, ranks_leaders }
    }

    pub fn ranked(&self, [balance, hosts]: [i64; 2], placement: [i64; 4], spread: i64) -> Cost {
        let [remote, off_leader, moved, strayed] = placement;
        let off_leader = if self.ranks_leaders { off_leader } else { 0 };
        match self.spread {
            Spread::Tiebreak => [balance, hosts, remote, off_leader, moved, strayed, spread],
            Spread::Strict => [balance, hosts, spread, remote, off_leader, moved, strayed],
        }
    }

    /// Whether the partition would be remote, off its leader, moved and strayed on this member.
    pub fn placement(&self, partition: &Partition, member: usize) -> [i64; 4] {
        let Partition { owner, home, racks, leader, .. } = partition;
        let rack = &self.group.members[member].rack;
        let is_local = racks.is_empty()
            || (rack.is_some() && racks.contains(rack))
            || (racks.contains(&None) && [*owner, *home].contains(&Some(member)));
        let is_off_leader = match leader {
            None => false,
            Some(None) => ![*owner, *home].contains(&Some(member)),
            Some(leader) => leader != rack,
        };
        [!is_local, is_off_leader, owner.is_some_and(|it| it != member), home.is_some_and(|it| it != member)]
            .map(i64::from)
    }

    /// What a member's load squared is multiplied by.
    pub fn scale(&self, member: usize) -> i64 {
        WEIGHT_MULTIPLE / i64::from(self.group.members[member].weight.unwrap_or(100))
    }

    /// `target` has a member for each partition.
    pub fn cost(&self, target: &[usize]) -> Cost {
        let (balances, placement, spread) = self.measure(self.partitions.iter().zip(target.iter().copied()));
        self.ranked(balances, placement, spread)
    }

    /// The arguments of [`Self::ranked`], for partitions and their members.
    pub fn measure<'p>(
        &self,
        placed: impl Iterator<Item = (&'p Partition, usize)>,
    ) -> ([i64; 2], [i64; 4], i64) {
        let [mut loads, mut host_loads] = [0; 2].map(|_| vec![0; self.group.members.len()]);
        let (mut counts, mut placement) = (BTreeMap::new(), [0; 4]);
        for (partition, member) in placed {
            loads[member] += 1;
            host_loads[self.hosts[member]] += 1;
            *counts.entry((member, &partition.topic)).or_insert(0) += 1;
            let costs = self.placement(partition, member);
            placement = std::array::from_fn(|rank| placement[rank] + costs[rank]);
        }
        let balance = loads.iter().enumerate().map(|(member, load)| load * load * self.scale(member)).sum();
        let hosts = host_loads.iter().zip(&self.host_scales).map(|(load, scale)| load * load * scale).sum();
        ([balance, hosts], placement, counts.values().map(|count| count * count).sum())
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
