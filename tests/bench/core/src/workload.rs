//! A generated group. Topics and racks are numbers here, and get their names on the way out.

use stickyrack_core::file::{ByTopic, GroupFile, MemberEntry, TopicEntry};

use crate::random::Random;

/// For each member, its (topic, partition) pairs.
pub type Shares = Vec<Vec<(usize, i32)>>;

#[derive(Clone)]
pub struct Member {
    pub rack: Option<usize>,
    pub host: Option<usize>,
    pub weight: u32,
    pub topics: Vec<usize>,
}

#[derive(Clone)]
pub struct Topic {
    pub size: usize,
    /// The racks of each partition's replicas, one partition after another.
    pub racks: Vec<usize>,
}

impl Topic {
    pub fn replicas(&self) -> impl Iterator<Item = &[usize]> {
        self.racks.chunks((self.racks.len() / self.size).max(1))
    }
}

#[derive(Clone)]
pub enum Event {
    FromNothing,
    /// The last member joins the others' settled result.
    OneJoins,
    Owning(Shares),
}

#[derive(Clone)]
pub struct Workload {
    pub racks: usize,
    pub topics: Vec<Topic>,
    pub members: Vec<Member>,
    pub event: Event,
}

pub fn topic_name(topic: usize) -> String {
    format!("topic-{topic:06}")
}

pub fn rack_name(rack: usize) -> String {
    format!("rack-{rack}")
}

pub fn host_name(host: usize) -> String {
    format!("host-{host}")
}

pub fn member_id(member: usize) -> String {
    format!("member-{member:06}")
}

impl Workload {
    /// Everyone reads every topic. Members and preferred leaders rotate over the racks, and each
    /// partition's follower falls on a random other rack.
    pub(crate) fn new(members: usize, sizes: Vec<usize>, racks: usize, random: &mut Random) -> Self {
        let member = |number: usize| Member {
            rack: number.checked_rem(racks),
            host: None,
            weight: stickyrack_core::DEFAULT_WEIGHT,
            topics: (0..sizes.len()).collect(),
        };
        let members = (0..members).map(member).collect();
        let mut leaders = (0..racks).cycle();
        let topics = sizes.into_iter().map(|size| {
            let replicas =
                leaders.by_ref().take(size).map(|rack| [rack, (rack + 1 + random.below(racks - 1)) % racks]);
            Topic { size, racks: replicas.flatten().collect() }
        });
        Self { racks, topics: topics.collect(), members, event: Event::OneJoins }
    }

    /// Fills one host after another with members of one rack. A host is named for its first member.
    pub(crate) fn share_hosts(&mut self, members_a_host: usize) {
        let mut filling = vec![(0, 0); self.racks.max(1)];
        for (number, member) in self.members.iter_mut().enumerate() {
            let (host, count) = &mut filling[member.rack.unwrap_or(0)];
            if *count % members_a_host == 0 {
                *host = number;
            }
            *count += 1;
            member.host = Some(*host);
        }
    }

    pub fn partition_count(&self) -> usize {
        self.topics.iter().map(|topic| topic.size).sum()
    }

    pub fn to_file(&self) -> GroupFile {
        let topics = self.topics.iter().enumerate().map(|(number, topic)| {
            let replicas =
                topic.replicas().map(|racks| racks.iter().map(|&rack| Some(rack_name(rack))).collect());
            let entry = if self.racks == 0 {
                TopicEntry::Count(topic.size)
            } else {
                TopicEntry::Replicas(replicas.collect())
            };
            (topic_name(number), entry)
        });
        let members = self.members.iter().enumerate().map(|(number, member)| {
            let mut owned = ByTopic::<Vec<i64>>::default();
            if let Event::Owning(shares) = &self.event {
                for &(topic, partition) in &shares[number] {
                    owned.0.entry(topic_name(topic)).or_default().push(partition.into());
                }
            }
            MemberEntry {
                id: member_id(number),
                rack: member.rack.map(rack_name),
                host: member.host.map(host_name),
                weight: Some(member.weight).filter(|&weight| weight != stickyrack_core::DEFAULT_WEIGHT),
                topics: member.topics.iter().copied().map(topic_name).collect(),
                owned,
                ..MemberEntry::default()
            }
        });
        GroupFile { topics: ByTopic(topics.collect()), members: members.collect(), ..GroupFile::default() }
    }
}
