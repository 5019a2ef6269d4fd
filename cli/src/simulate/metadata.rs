//! Topics grow in the cluster, and a consumer learns of it only when it refreshes its metadata.
//! The leader assigns from what it knows.

use stickyrack_core::coordinator::JoinedMember;
use stickyrack_core::{Assignor, Error, RackId, wire};

use super::consumer::Context;
use super::scenario::{Profile, Scenario};

pub struct Cluster<'a> {
    scenario: &'a Scenario,
    /// For each topic, the times at which it grew and its size after each.
    growth: Vec<Vec<(u64, usize)>>,
    last_growth: Option<u64>,
}

impl<'a> Cluster<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, growth: vec![Vec::new(); scenario.topics.len()], last_growth: None }
    }

    pub fn grow(&mut self, topic: usize, partitions: usize, now: u64) {
        self.growth[topic].push((now, partitions));
        self.last_growth = Some(now);
    }

    pub fn size(&self, topic: usize) -> usize {
        self.size_before(topic, u64::MAX)
    }

    fn size_before(&self, topic: usize, time: u64) -> usize {
        let latest = self.growth[topic].iter().rfind(|it| it.0 < time);
        latest.map_or(self.scenario.topics[topic].initial_size, |it| it.1)
    }
}

/// One consumer's copy of the cluster's metadata.
pub struct Metadata {
    /// It shows all growth before this time.
    fetched_at: u64,
    /// Only in the leader: the group's topics, with the sizes that it takes to be assigned.
    watched: Vec<(usize, usize)>,
}

impl Metadata {
    pub fn new(now: u64) -> Self {
        Self { fetched_at: now + 1, watched: Vec::new() }
    }

    pub fn fetch(&mut self, time: u64) {
        self.fetched_at = time;
    }

    /// Catches up on the periodic refreshes, and returns the time of the next if it brings news.
    pub fn refresh(&mut self, cluster: &Cluster, now: u64, max_age_ms: u64) -> Option<u64> {
        self.fetched_at += now.saturating_sub(self.fetched_at) / max_age_ms * max_age_ms;
        self.is_stale(cluster).then_some(self.fetched_at + max_age_ms)
    }

    fn differs_before(&self, cluster: &Cluster, time: u64) -> bool {
        let mut watched = self.watched.iter();
        cluster.last_growth.is_some()
            && watched.any(|&(topic, size)| cluster.size_before(topic, time) != size)
    }

    pub fn is_stale(&self, cluster: &Cluster) -> bool {
        self.differs_before(cluster, u64::MAX)
    }

    pub fn has_seen_growth(&self, cluster: &Cluster) -> bool {
        self.differs_before(cluster, self.fetched_at)
    }

    /// After every JoinGroup; only the leader's lists members. A leader that must skip the
    /// assignment watches too, and as in Java takes what it sees now to have been assigned.
    pub fn watch(&mut self, members: &[JoinedMember], own: &Profile, context: &Context) {
        let names = wire::subscribed_topics(members.iter().map(|it| &it.metadata[..]));
        let topics = || names.iter().filter_map(|name| context.scenario.topic(name));
        self.refresh(context.cluster, context.now, context.scenario.settings.metadata_age_ms);
        if !topics().all(|topic| own.subscribes_to(topic)) {
            self.fetch(context.now);
        }
        let size = |topic| context.cluster.size_before(topic, self.fetched_at);
        self.watched = topics().map(|topic| (topic, size(topic))).collect();
    }

    /// The leader's step: each member's id and its assignment's bytes.
    pub fn assign(
        &self,
        assignor: &mut Assignor,
        members: &[JoinedMember],
        context: &mut Context,
    ) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let group = assignor.begin();
        for &(topic, size) in self.watched.iter().filter(|it| it.1 > 0) {
            let topic = &context.scenario.topics[topic];
            let id = group.add_topic(&topic.name, size)?;
            for (partition, names) in topic.replicas.iter().take(size).enumerate() {
                let names = names.iter().map(Option::as_deref);
                let racks = names.map(|name| name.map_or(RackId::UNKNOWN, |name| group.rack(name)));
                let racks: Vec<_> = racks.collect();
                group.set_replicas(id, partition, &racks)?;
            }
        }
        for member in members {
            group.add_member_bytes(&member.member_id, member.instance_id.as_deref(), &member.metadata)?;
        }
        let rebalance = assignor.assign(context.now)?;
        let assignments = members.iter().enumerate().map(|(index, member)| {
            let mut bytes = Vec::new();
            rebalance.write_assignment(index, &mut bytes);
            (member.member_id.clone(), bytes)
        });
        Ok(assignments.collect())
    }
}
