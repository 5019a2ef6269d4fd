//! The workloads, and the shapes that try to make the solver slow. docs/benchmarks.md lists them.

use crate::random::Random;
use crate::workload::{Event, Workload};

pub const WORKLOADS: [&str; 6] = ["typical", "large", "drifted", "mixed", "huge", "huge-racks"];
pub const SHAPES: [&str; 15] = [
    "chain",
    "uneven-chain",
    "nested",
    "barely-nested",
    "loosely-nested",
    "rack-each",
    "many-racks",
    "weight-each",
    "one-giant",
    "one-topic",
    "tiny-topics",
    "idle-members",
    "hoarder",
    "lumpy",
    "huge-drifted",
];

/// `members` that all read `topics` of `size` partitions over three racks, when one joins.
pub fn plain(members: usize, topics: usize, size: usize, seed: u64) -> Workload {
    Workload::new(members, vec![size; topics], 3, &mut Random(seed))
}

fn owned_by(workload: &Workload, mut owner: impl FnMut(usize, usize) -> usize) -> Event {
    let mut shares = vec![Vec::new(); workload.members.len()];
    for (number, topic) in workload.topics.iter().enumerate() {
        (0..topic.size)
            .for_each(|partition| shares[owner(number, partition)].push((number, partition as i32)));
    }
    Event::Owning(shares)
}

/// A workload or a shape by name. `divisor` shrinks its members and its topics or their sizes.
/// With `+hosts` behind the name, four members share each host.
pub fn generate(name: &str, seed: u64, divisor: usize) -> Option<Workload> {
    if let Some(name) = name.strip_suffix("+hosts") {
        let mut workload = generate(name, seed, divisor)?;
        workload.share_hosts(4);
        return Some(workload);
    }
    let random = &mut Random(seed);
    let (members, topics, size, racks) = match name {
        "typical" => (12, 4, 24, 3),
        "large" => (100, 100, 100, 3),
        "drifted" => (100, 100, 100, 4),
        "mixed" => (500, 200, 100, 3),
        "huge" => (2_000, 500, 2_000, 0),
        "chain" | "uneven-chain" | "nested" | "barely-nested" | "loosely-nested" => (2_000, 2_000, 500, 3),
        "rack-each" => (2_000, 500, 2_000, 2_000),
        "many-racks" => (2_000, 500, 2_000, 30),
        "huge-racks" | "weight-each" | "one-giant" | "hoarder" | "lumpy" | "huge-drifted" => {
            (2_000, 500, 2_000, 3)
        }
        "one-topic" => (2_000, 1, 1_000_000, 3),
        "tiny-topics" => (100, 100_000, 1, 3),
        "idle-members" => (100_000, 10, 1_000, 3),
        _ => return None,
    };
    let [members, topics, size] = [members, topics, size].map(|count: usize| count.div_ceil(divisor));
    let size_of = |topic: usize| if name == "uneven-chain" { 1 + 2 * size * topic / topics } else { size };
    let mut workload =
        Workload::new(members, (0..topics).map(size_of).collect(), racks.min(members.max(4)), random);
    for (number, member) in workload.members.iter_mut().enumerate() {
        match name {
            "drifted" => member.rack = Some([0, 0, 0, 0, 1, 1, 1, 2, 2, 3][number % 10]),
            "mixed" => {
                random.shuffle(&mut member.topics);
                member.topics.truncate(topics.div_ceil(2));
                member.topics.sort_unstable();
            }
            "chain" | "uneven-chain" => member.topics = (number..topics.min(number + 2)).collect(),
            "loosely-nested" => member.topics.truncate(number + 3),
            "barely-nested" => member.topics.truncate(number + 2),
            "nested" => member.topics.truncate(number + 1),
            "weight-each" => member.weight = 1 + 5 * number as u32,
            "one-giant" => member.weight = if number == 0 { 10_000 } else { 1 },
            _ => {}
        }
    }
    workload.event = match name {
        "huge" => Event::FromNothing,
        "drifted" | "huge-drifted" => owned_by(&workload, |_, _| random.below(members)),
        "hoarder" => owned_by(&workload, |_, _| 0),
        // Each member owns one run of one topic, as if spread had never counted.
        "lumpy" => {
            owned_by(&workload, |topic, partition| (topic * size + partition) * members / (topics * size))
        }
        _ => Event::OneJoins,
    };
    Some(workload)
}
