//! The two ends of lag: what groups have committed, and where partitions end.

use std::collections::BTreeMap;

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{BrokerId, GroupId, ListOffsetsRequest, OffsetFetchRequest};
use stickyrack_cluster::Connection;

use super::{Brokers, Group, Notes, Topics, refusal, topic_name};

const LATEST: i64 = -1;
const A_CONSUMER: BrokerId = BrokerId(-1);

type Committed = BTreeMap<String, BTreeMap<i32, i64>>;

/// The two layouts of the reply have the same fields, in different types.
macro_rules! committed {
    ($reply:expr) => {{
        let topics = $reply.topics.iter().map(|topic| {
            let known = topic.partitions.iter().filter(|it| it.error_code == 0 && it.committed_offset >= 0);
            (topic.name.to_string(), known.map(|it| (it.partition_index, it.committed_offset)).collect())
        });
        if $reply.error_code == 0 { Ok(topics.collect()) } else { Err($reply.error_code) }
    }};
}

pub(super) fn add_committed(brokers: &Brokers, groups: &mut [Group], notes: &mut Notes) {
    let items = groups.iter_mut().map(|it| (it.coordinator, it));
    for (batch, mut answer) in brokers.each(items, |broker, batch| fetch_committed(brokers, broker, batch)) {
        for group in batch {
            match answer.as_mut().map(|it| it.remove(&group.id)) {
                Ok(Some(Ok(committed))) => group.committed = Some(committed),
                Ok(Some(Err(code))) => {
                    notes.add(format!("no lag ({})", refusal(code, "Describe")), Some(&group.id))
                }
                Ok(None) => notes.add("no lag (the broker left the group out)".into(), Some(&group.id)),
                Err(cause) => notes.add(format!("no lag ({cause})"), Some(&group.id)),
            }
        }
    }
}

fn fetch_committed(
    brokers: &Brokers,
    broker: &Connection,
    batch: &[&mut Group],
) -> stickyrack_cluster::Result<BTreeMap<String, Result<Committed, i16>>> {
    let (ids, request) = (batch.iter().map(|it| GroupId(it.id.clone().into())), OffsetFetchRequest::default);
    let version = broker.version::<OffsetFetchRequest>(2..=8)?;
    if version == 8 {
        let groups = ids.map(|id| OffsetFetchRequestGroup::default().with_group_id(id).with_topics(None));
        let reply = broker.call(8..=8, |_| request().with_groups(groups.collect()), brokers.deadline())?;
        return Ok(reply.groups.iter().map(|it| (it.group_id.to_string(), committed!(it))).collect());
    }
    let requests: Vec<_> = ids.map(|id| request().with_group_id(id).with_topics(None)).collect();
    let replies = broker.pipeline(&requests, version, brokers.deadline())?;
    Ok(batch.iter().zip(replies).map(|(group, reply)| (group.id.clone(), committed!(reply))).collect())
}

/// A partition whose leader does not answer has no end afterwards.
pub(super) fn add_ends(brokers: &Brokers, topics: &mut Topics, notes: &mut Notes) {
    for (topic, ..) in topics.partitions().filter(|it| it.2.leader.is_none()) {
        notes.add("no lag (a partition has no leader)".into(), Some(topic));
    }
    let led = topics.partitions().filter_map(|(topic, number, it)| Some((it.leader?, (topic, number))));
    let answers = brokers.each(led, |broker, batch| {
        let topics = batch.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let partition = ListOffsetsPartition::default().with_timestamp(LATEST);
            let partitions = run.iter().map(|it| partition.clone().with_partition_index(it.1));
            ListOffsetsTopic::default().with_name(topic_name(run[0].0)).with_partitions(partitions.collect())
        });
        let request = ListOffsetsRequest::default().with_replica_id(A_CONSUMER).with_topics(topics.collect());
        broker.call(1..=7, |_| request, brokers.deadline())
    });
    let answers: Vec<_> = answers.into_iter().map(|it| it.1).collect();
    topics.0.values_mut().flatten().for_each(|it| it.end = None);
    for answer in answers {
        let reply =
            answer.inspect_err(|cause| notes.add(format!("no lag for some partitions ({cause})"), None));
        for topic in reply.map(|it| it.topics).unwrap_or_default() {
            for found in topic.partitions {
                if found.error_code != 0 {
                    notes.add(
                        format!("no lag ({})", refusal(found.error_code, "Describe")),
                        Some(&topic.name),
                    );
                } else if let Some(partition) = topics.get_mut(&topic.name, found.partition_index) {
                    partition.end = Some(found.offset).filter(|&end| end >= 0);
                }
            }
        }
    }
}
