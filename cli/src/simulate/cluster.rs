//! The topics as brokers describe them. There is one broker for each rack, and one with none.

use std::collections::BTreeMap;
use std::sync::Arc;

use stickyrack_core::member::{Metadata, TopicMetadata};
use stickyrack_core::wire::ErrorCode;

use super::scenario::{Scenario, Topic};

const BROKER_WITHOUT_RACK: i32 = -1;

pub struct Cluster<'a> {
    scenario: &'a Scenario,
    brokers: BTreeMap<&'a str, i32>,
    /// For each topic, its size and its [`TopicMetadata::replicas`].
    topics: Vec<(usize, Vec<i32>)>,
}

impl<'a> Cluster<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let topics = vec![Default::default(); scenario.topics.len()];
        let mut cluster = Self { scenario, brokers: BTreeMap::new(), topics };
        for (index, topic) in scenario.topics.iter().enumerate() {
            cluster.grow(index, topic.initial_size);
        }
        cluster
    }

    pub fn grow(&mut self, topic: usize, new_size: usize) {
        let Topic { replicas: racks, .. } = &self.scenario.topics[topic];
        let (size, replicas) = &mut self.topics[topic];
        for partition in std::mem::replace(size, new_size)..new_size {
            let racks = racks.get(partition).map_or(&[][..], |racks| racks);
            replicas.push(racks.len() as i32);
            replicas.extend(racks.iter().map(|rack| {
                let next = self.brokers.len() as i32;
                rack.as_ref().map_or(BROKER_WITHOUT_RACK, |rack| *self.brokers.entry(rack).or_insert(next))
            }));
        }
    }

    pub fn size(&self, topic: usize) -> usize {
        self.topics[topic].0
    }

    pub fn describe(&self, names: &[Arc<str>]) -> Metadata {
        let topics = names.iter().map(|name| {
            let topic = self.scenario.topic(name).filter(|&topic| self.size(topic) > 0);
            TopicMetadata {
                name: name.to_string(),
                code: topic.map_or(ErrorCode::UnknownTopicOrPartition.code(), |_| 0),
                id: 0,
                replicas: topic.map(|topic| self.topics[topic].1.clone()).unwrap_or_default(),
            }
        });
        let racks = self.brokers.iter().map(|(&rack, &broker)| (broker, rack.into()));
        Metadata { racks: racks.collect(), topics: topics.collect() }
    }
}
