//! Random groups, with everything that real ones get wrong.

use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};
use stickyrack_core::{Locality, Options, Spread, Strategy};

use crate::random::Random;

/// Every weight divides this, so that balance can be compared in whole numbers.
pub const WEIGHT_MULTIPLE: i64 = 210_000;
const WEIGHTS: [u32; 8] = [100, 100, 200, 300, 50, 7, 1, 10_000];

#[derive(Clone, Copy)]
pub struct Size {
    pub members: usize,
    pub topics: usize,
    pub partitions_per_topic: usize,
}

pub const TINY: Size = Size { members: 4, topics: 3, partitions_per_topic: 3 };
pub const SMALL: Size = Size { members: 7, topics: 4, partitions_per_topic: 9 };
pub const MEDIUM: Size = Size { members: 16, topics: 8, partitions_per_topic: 24 };

pub fn sticky_options() -> impl Iterator<Item = Options> {
    let with = |locality| Spread::ALL.map(|spread| Options { locality, spread, ..Options::default() });
    Locality::ALL.into_iter().flat_map(with)
}

pub fn all_options() -> impl Iterator<Item = Options> {
    let with = |strategy| sticky_options().map(move |options| Options { strategy, ..options });
    let all = Strategy::ALL.into_iter().flat_map(with);
    all.filter(|options| options.strategy.is_sticky() || options.spread == Spread::Tiebreak)
}

pub fn partition_count(topic: &TopicEntry) -> usize {
    match topic {
        TopicEntry::Count(count) => *count,
        TopicEntry::Replicas(partitions) => partitions.len(),
    }
}

/// Each feature is on in some groups and off in others, so that simple groups are tried too.
pub fn random_group(seed: u64, size: Size) -> GroupFile {
    let random = &mut Random(seed);
    let racks = random.below(5);
    let [has_outage, has_weights, is_mixed, has_static, has_equal_topics] =
        [0; 5].map(|_| random.below(3) == 0);
    let rack = |random: &mut Random| format!("rack-{}", random.below(racks.max(1)));

    let mut group = GroupFile::default();
    let common_size = 1 + random.below(size.partitions_per_topic);
    for topic in 0..1 + random.below(size.topics) {
        let count = if has_equal_topics { common_size } else { random.below(size.partitions_per_topic + 1) };
        let mut replicas = |_| {
            let count = if random.below(20) == 0 { 0 } else { 1 + random.below(3) };
            (0..count).map(|_| (!has_outage || random.below(4) > 0).then(|| rack(random))).collect()
        };
        let entry = match racks {
            0 => TopicEntry::Count(count),
            _ => TopicEntry::Replicas((0..count).map(&mut replicas).collect()),
        };
        group.topics.0.insert(format!("t{topic}"), entry);
    }
    for member in 0..1 + random.below(size.members) {
        group.members.push(MemberEntry {
            id: format!("m{}-{member}", random.below(10)),
            instance_id: (has_static && random.below(2) == 0).then(|| format!("pod-{member}")),
            rack: (random.below(10) > 0).then(|| rack(random)),
            weight: has_weights.then(|| WEIGHTS[random.below(WEIGHTS.len())]),
            topics: group.topics.keys().filter(|_| !is_mixed || random.below(2) == 0).cloned().collect(),
            generation: [None, Some(4), Some(5), Some(5), Some(5)][random.below(5)],
            ..MemberEntry::default()
        });
    }
    // Up to three hosts, so that their weights have a common multiple that fits an `i64`.
    let hosts = random.below(4);
    for member in &mut group.members {
        let host = (hosts > 0 && random.below(8) > 0).then(|| random.below(hosts));
        member.host = host.map(|host| format!("host-{host}"));
    }
    for is_owned in [true, false] {
        let (claims_each, claimants) = (random.below(3), 1 + random.below(group.members.len()));
        for (name, topic) in group.topics.iter() {
            for partition in -1..=partition_count(topic) as i64 {
                for _ in 0..claims_each.min(random.below(5)) {
                    let member = &mut group.members[random.below(claimants)];
                    let claims = if is_owned { &mut member.owned } else { &mut member.previous };
                    claims.0.entry(name.clone()).or_default().push(partition);
                }
            }
        }
    }
    group
}
