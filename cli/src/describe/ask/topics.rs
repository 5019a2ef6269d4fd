//! Topics, and the racks of their replicas.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError::{InvalidTopicException, UnknownTopicOrPartition};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{self as kafka, MetadataRequest};

use super::brokers::BrokerId;
use super::{Brokers, Notes, refusal, topic_name};

#[derive(Clone, Default)]
pub struct Partition {
    pub leader: Option<BrokerId>,
    pub leader_rack: Option<String>,
    /// Each replica's, the preferred leader's first.
    pub racks: Vec<Option<String>>,
    /// Those of the replicas that may serve a consumer.
    pub in_sync_racks: Vec<String>,
    /// The offset after the last record that consumers can see.
    pub end: Option<i64>,
    /// How fast that grows.
    pub records_per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
}

/// A topic that does not exist has no partitions. One that may not be described is left out.
#[derive(Clone, Default)]
pub struct Topics(pub BTreeMap<String, Vec<Partition>>);

impl Topics {
    pub fn get(&self, topic: &str, number: i32) -> Option<&Partition> {
        self.0.get(topic)?.get(usize::try_from(number).ok()?)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (&str, i32, &Partition)> {
        self.0.iter().flat_map(|(topic, all)| (0..).zip(all).map(move |(number, it)| (&**topic, number, it)))
    }

    pub(super) fn get_mut(&mut self, topic: &str, number: i32) -> Option<&mut Partition> {
        self.0.get_mut(topic)?.get_mut(usize::try_from(number).ok()?)
    }
}

pub(super) fn describe(
    brokers: &Brokers,
    names: &BTreeSet<&str>,
    notes: &mut Notes,
) -> Result<Topics, String> {
    let wanted = names.iter().map(|name| MetadataRequestTopic::default().with_name(Some(topic_name(name))));
    let reply = brokers.metadata(MetadataRequest::default().with_topics(Some(wanted.collect())));
    let rack = |broker: &kafka::BrokerId| brokers.rack(broker.0).map(str::to_owned);
    let mut topics = Topics::default();
    for mut topic in reply.map_err(|error| error.to_string())?.topics {
        let name = topic.name.unwrap_or_default().to_string();
        if ![0, UnknownTopicOrPartition.code(), InvalidTopicException.code()].contains(&topic.error_code) {
            let cause = refusal(topic.error_code, "Describe");
            notes.add(format!("no lag, racks or best assignment ({cause})"), Some(&name));
            continue;
        }
        topic.partitions.sort_by_key(|it| it.partition_index);
        let partitions = topic.partitions.iter().map(|it| Partition {
            leader: Some(it.leader_id.0).filter(|&id| id >= 0),
            leader_rack: rack(&it.leader_id),
            racks: it.replica_nodes.iter().map(rack).collect(),
            in_sync_racks: it.isr_nodes.iter().filter_map(rack).collect(),
            ..Partition::default()
        });
        topics.0.insert(name, partitions.collect());
    }
    Ok(topics)
}
