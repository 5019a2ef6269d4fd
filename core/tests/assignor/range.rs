//! Range and round robin. The Java tests compare them with Kafka's own classes.

use std::collections::BTreeMap;

use serde_json::json;
use stickyrack_core::file::TopicEntry;
use stickyrack_core::{Locality, Options, Strategy};

use crate::groups::{Size, random_group};
use crate::model::{Model, Partition};
use crate::oracle::each_choice;
use crate::run::{assign, group, spelt};

const RANGE: Options = Options {
    host: stickyrack_core::Host::NONE,
    strategy: Strategy::Range,
    locality: Locality::Replica,
    spread: stickyrack_core::Spread::Tiebreak,
    weight: 100,
    balance: stickyrack_core::Balance::Count,
    costs: Vec::new(),
    load_window_ms: 60_000,
};

#[test]
fn static_members_come_first_and_names_sort_as_in_java() {
    let group = group(json!({"topics": {"t": 5}, "members": [
        {"id": "\u{ff5e}", "topics": ["t"]},
        {"id": "🦀", "topics": ["t"]},
        {"id": "a", "instance_id": "pod-2", "topics": ["t"]},
        {"id": "b", "instance_id": "pod-10", "topics": ["t"]},
    ]}));
    assert_eq!(spelt(&assign(&group, RANGE).target), ["t-4", "t-3", "t-2", "t-0 t-1"]);
    let round_robin = Options { strategy: Strategy::RoundRobin, ..RANGE };
    assert_eq!(spelt(&assign(&group, round_robin).target), ["t-3", "t-2", "t-1", "t-0 t-4"]);
}

#[test]
fn range_finds_the_local_placement_that_a_greedy_pass_misses() {
    let group = group(json!({"topics": {"t": [["a", "b"], ["a", "c"]]}, "members": [
        {"id": "1", "rack": "a", "topics": ["t"]}, {"id": "2", "rack": "b", "topics": ["t"]},
    ]}));
    assert_eq!(spelt(&assign(&group, RANGE).target), ["t-1", "t-0"]);
}

/// Also sarama#2243 and KAFKA-14891: racks must not split partition n of co-partitioned topics.
#[test]
fn range_keeps_its_counts_and_bundles_and_is_nearest_to_replicas_leaders_and_plain_range() {
    let size = Size { members: 4, topics: 4, partitions_per_topic: 5 };
    for (seed, locality) in (0..2_000).zip(Locality::ALL.into_iter().cycle()) {
        let (group, options) = (random_group(seed, size), Options { locality, ..RANGE });
        let model = Model::new(&group, &options);
        let target = model.members_in(&assign(&group, options).target);
        let plain = assign(&group, Options { locality: Locality::Off, ..RANGE }).target;
        let plain_member = |it: &Partition| {
            plain.iter().position(|share| share.contains(&(it.topic.clone(), it.number))).unwrap()
        };
        let is_healthy = group.topics.values().all(|topic| match topic {
            TopicEntry::Replicas(partitions) => partitions.iter().flatten().all(Option::is_some),
            TopicEntry::Count(_) => true,
        });
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for (partition, &member) in model.partitions.iter().zip(&target) {
            let size = model.partitions.iter().filter(|other| other.topic == partition.topic).count();
            sets.entry((size, &partition.subscribers)).or_default().push((partition, member));
        }
        for ((size, subscribers), partitions) in sets {
            let is_even = |members: &[usize]| {
                let count = |member| members.iter().filter(|&&it| it == member).count();
                subscribers.iter().all(|&it| count(it).wrapping_sub(size / subscribers.len()) <= 1)
            };
            let plain: Vec<_> = partitions[..size].iter().map(|&(it, _)| plain_member(it)).collect();
            let distance = |members: &[usize]| {
                let placed = partitions.iter().map(|&(it, _)| (it, members[it.number as usize]));
                let [remote, off_leader, ..] = model.measure(placed).1;
                let strays = members.iter().zip(&plain).filter(|(ours, plain)| is_healthy && ours != plain);
                (remote, if locality == Locality::Nearest { off_leader } else { 0 }, strays.count())
            };
            let ours: Vec<_> = partitions[..size].iter().map(|&(_, member)| member).collect();
            assert!(partitions.iter().all(|(it, member)| ours[it.number as usize] == *member), "seed {seed}");
            assert!(is_even(&ours), "seed {seed}");
            // Members without racks get plain range.
            if group.members.iter().any(|member| member.rack.is_some()) {
                each_choice(&vec![&subscribers[..]; size], &mut Vec::new(), &mut |members| {
                    assert!(!is_even(members) || distance(&ours) <= distance(members), "seed {seed}");
                });
            }
        }
    }
}
