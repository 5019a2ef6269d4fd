//! Judging anyone's assignment, without the core. It holds for what the workloads have: equal
//! weights, known racks, no hosts, no homes and no contested claims.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use stickyrack_core::file::{GroupFile, TopicEntry};

/// `{member: {topic: [partitions]}}`
pub type Assignment = BTreeMap<String, BTreeMap<String, Vec<usize>>>;

#[derive(Serialize)]
pub struct Quality {
    min_load: i64,
    max_load: i64,
    /// The sum of squared loads.
    balance: i64,
    remote: i64,
    off_leader: i64,
    moved: i64,
    pub spread: i64,
}

struct Partition<'a> {
    racks: &'a [Option<String>],
    owner: Option<usize>,
    member: usize,
}

struct Topic<'a> {
    subscribers: Vec<usize>,
    partitions: Vec<Partition<'a>>,
    /// By member.
    counts: Vec<i64>,
}

pub struct Judge<'a> {
    group: &'a GroupFile,
    topics: Vec<Topic<'a>>,
    loads: Vec<i64>,
}

/// Balance, remote, off-leader, moved and spread.
type Cost = [i64; 5];

impl<'a> Judge<'a> {
    /// Panics unless each partition is with exactly one subscriber.
    pub fn new(group: &'a GroupFile, assignment: &Assignment) -> Self {
        let members = group.members.len();
        let topic = |entry: &'a TopicEntry| {
            let racks: Vec<&[_]> = match entry {
                TopicEntry::Count(count) => vec![&[]; *count],
                TopicEntry::Replicas(all) => all.iter().map(Vec::as_slice).collect(),
            };
            let partitions =
                racks.into_iter().map(|racks| Partition { racks, owner: None, member: usize::MAX });
            Topic { subscribers: Vec::new(), partitions: partitions.collect(), counts: vec![0; members] }
        };
        let mut topics: Vec<_> = group.topics.values().map(topic).collect();
        let place: HashMap<_, _> = group.topics.keys().zip(0..).collect();
        let mut loads = vec![0; members];
        for (member, entry) in group.members.iter().enumerate() {
            entry.topics.iter().for_each(|name| topics[place[name]].subscribers.push(member));
            for (name, numbers) in entry.owned.iter() {
                numbers
                    .iter()
                    .for_each(|&it| topics[place[name]].partitions[it as usize].owner = Some(member));
            }
            for (name, numbers) in &assignment[&entry.id] {
                let topic = &mut topics[place[name]];
                assert!(numbers.is_empty() || topic.subscribers.last() == Some(&member), "not a subscriber");
                for &number in numbers {
                    assert_eq!(
                        std::mem::replace(&mut topic.partitions[number].member, member),
                        usize::MAX,
                        "given twice"
                    );
                }
                topic.counts[member] = numbers.len() as i64;
                loads[member] += numbers.len() as i64;
            }
        }
        assert!(topics.iter().flat_map(|topic| &topic.partitions).all(|it| it.member < members), "not given");
        Self { group, topics, loads }
    }

    fn placement(&self, partition: &Partition, member: usize) -> [i64; 3] {
        let is_remote =
            !partition.racks.is_empty() && !partition.racks.contains(&self.group.members[member].rack);
        let is_off_leader =
            partition.racks.first().is_some_and(|rack| *rack != self.group.members[member].rack);
        [is_remote.into(), is_off_leader.into(), partition.owner.is_some_and(|owner| owner != member).into()]
    }

    pub fn quality(&self) -> Quality {
        let placements =
            || self.topics.iter().flat_map(|topic| &topic.partitions).map(|it| self.placement(it, it.member));
        Quality {
            min_load: self.loads.iter().copied().min().unwrap_or(0),
            max_load: self.loads.iter().copied().max().unwrap_or(0),
            balance: self.loads.iter().map(|load| load * load).sum(),
            remote: placements().map(|[remote, ..]| remote).sum(),
            off_leader: placements().map(|[_, off_leader, _]| off_leader).sum(),
            moved: placements().map(|[.., moved]| moved).sum(),
            spread: self.topics.iter().flat_map(|topic| &topic.counts).map(|count| count * count).sum(),
        }
    }

    /// The spread if each topic were shared evenly, which no assignment beats.
    pub fn even_spread(&self) -> i64 {
        let even = |topic: &Topic| {
            let (size, takers) = (topic.partitions.len() as i64, topic.subscribers.len() as i64);
            takers * (size / takers).pow(2) + size % takers * (2 * (size / takers) + 1)
        };
        self.topics.iter().map(even).sum()
    }

    /// Whether Bellman-Ford settles, which proves that no cycle of moves improves the ranks.
    pub fn proves_optimal(&self) -> bool {
        const PASSES: usize = 200;
        let members = self.loads.len();
        let (sink, pair) = (members, |topic: usize, member: usize| (topic + 1) * (members + 1) + member);
        let mut best = vec![Cost::default(); pair(self.topics.len(), 0)];
        (0..PASSES).any(|_| {
            let mut is_settled = true;
            let mut relax = |from: usize, to: usize, cost: Cost| {
                let offer = std::array::from_fn(|rank| best[from][rank] + cost[rank]);
                if offer < best[to] {
                    (best[to], is_settled) = (offer, false);
                }
            };
            for (member, load) in self.loads.iter().enumerate() {
                relax(member, sink, [2 * load + 1, 0, 0, 0, 0]);
                relax(sink, member, [1 - 2 * load, 0, 0, 0, 0]);
            }
            for (number, topic) in self.topics.iter().enumerate() {
                for &member in &topic.subscribers {
                    relax(pair(number, member), member, [0, 0, 0, 0, 2 * topic.counts[member] + 1]);
                    relax(member, pair(number, member), [0, 0, 0, 0, 1 - 2 * topic.counts[member]]);
                }
                for partition in &topic.partitions {
                    let now = self.placement(partition, partition.member);
                    for &member in &topic.subscribers {
                        let [remote, off_leader, moved] = self.placement(partition, member);
                        relax(
                            pair(number, partition.member),
                            pair(number, member),
                            [0, remote - now[0], off_leader - now[1], moved - now[2], 0],
                        );
                    }
                }
            }
            is_settled
        })
    }
}
