//! Groups with uneven traffic, and the yardstick, worked out apart from the core.

use fastrand::Rng;
use stickyrack_core::file::{GroupFile, MemberEntry, TopicEntry};

pub type Partition = (String, i32);

/// Topics differ up to a hundredfold, and one partition in twelve has a hot key. There are three racks.
pub fn skewed_group(seed: u64) -> GroupFile {
    let random = &mut Rng::with_seed(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let (mut group, replicas) = (GroupFile::default(), if random.bool() { 1 } else { 3 });
    for topic in 0..random.usize(3..9) {
        let (size, rate, shift) =
            (6 * random.usize(2..9), 10.0 * 100_f64.powf(random.f64()), random.usize(..3));
        let racks =
            |number| (0..replicas).map(|it| Some(format!("az-{}", (number + shift + it) % 3))).collect();
        let load = |_| {
            Some(
                rate * (0.7 + 0.6 * random.f64())
                    * if random.u8(..12) == 0 { 2.0 + 6.0 * random.f64() } else { 1.0 },
            )
        };
        group.loads.0.insert(format!("t{topic}"), (0..size).map(load).collect());
        group.topics.0.insert(format!("t{topic}"), TopicEntry::Replicas((0..size).map(racks).collect()));
    }
    for member in 0..3 * random.usize(2..6) {
        group.members.push(MemberEntry {
            id: format!("m{member:02}"),
            rack: Some(format!("az-{}", member % 3)),
            topics: group.topics.keys().cloned().collect(),
            ..MemberEntry::default()
        });
    }
    group
}

pub fn load_of(group: &GroupFile, (topic, number): &Partition) -> f64 {
    group.loads[topic][*number as usize].unwrap()
}

pub fn partitions(group: &GroupFile) -> Vec<Partition> {
    group
        .loads
        .iter()
        .flat_map(|(topic, loads)| (0..loads.len() as i32).map(|it| (topic.clone(), it)))
        .collect()
}

pub fn weight(member: &MemberEntry) -> f64 {
    f64::from(member.weight.unwrap_or(100)) / 100.0
}

pub fn busiest(group: &GroupFile, shares: &[Vec<Partition>]) -> f64 {
    let level = |(share, member): (&Vec<_>, _)| {
        share.iter().map(|it| load_of(group, it)).sum::<f64>() / weight(member)
    };
    shares.iter().zip(&group.members).map(level).fold(0.0, f64::max)
}

pub fn yardstick(group: &GroupFile) -> f64 {
    let (mut partitions, mut levels) = (partitions(group), vec![0.0; group.members.len()]);
    partitions.sort_by(|a, b| load_of(group, b).total_cmp(&load_of(group, a)));
    for partition in partitions {
        let takers = group.members.iter().enumerate().filter(|(_, it)| it.topics.contains(&partition.0));
        let outcomes =
            takers.map(|(index, it)| (index, levels[index] + load_of(group, &partition) / weight(it)));
        if let Some((index, level)) = outcomes.min_by(|a, b| a.1.total_cmp(&b.1)) {
            levels[index] = level;
        }
    }
    levels.into_iter().fold(0.0, f64::max)
}

/// The median and the greatest.
pub fn summary(mut values: Vec<f64>) -> (f64, f64) {
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2], values[values.len() - 1])
}
