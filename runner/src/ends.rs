//! The end offsets that `balance=load` measures, over connections that last for one look-up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, ListOffsetsRequest, ListOffsetsResponse};
use stickyrack_cluster::{Address, Result};
use stickyrack_core::member::{Event, Position};

use crate::directory::Directory;
use crate::requests::metadata_request;
use crate::state::Shared;

/// For the metadata, and again for the leaders. A dead one delays the others' answers by this much.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const A_CONSUMER: BrokerId = BrokerId(-1);
const LATEST: i64 = -1;

impl Shared {
    /// Gives the member whatever could be found.
    pub fn measure(self: &Arc<Self>, partitions: &[Position]) {
        let replies = ask_leaders(&self.directory, partitions).unwrap_or_default();
        let ends = replies.iter().flat_map(|reply| &reply.topics).flat_map(|topic| {
            let found = topic.partitions.iter().filter(|it| it.error_code == 0 && it.offset >= 0);
            found.map(|it| Position::new(topic.name.as_str(), it.partition_index, it.offset))
        });
        let ends: Vec<_> = ends.collect();
        let _ = self.change(|state| {
            state.is_measuring = false;
            state.handle(Event::Ends(&ends))
        });
    }
}

fn ask_leaders(directory: &Directory, partitions: &[Position]) -> Result<Vec<ListOffsetsResponse>> {
    let mut wanted: BTreeMap<&str, Vec<i32>> = BTreeMap::new();
    partitions.iter().for_each(|it| wanted.entry(&it.topic).or_default().push(it.partition));
    wanted.values_mut().for_each(|numbers| numbers.sort_unstable());
    let deadline = Instant::now() + LONGEST_WAIT;
    let request = metadata_request(wanted.keys().copied());
    let metadata = directory.dial(None, deadline)?.call(4..=12, |_| request, deadline)?;

    let mut led: BTreeMap<i32, Vec<ListOffsetsTopic>> = BTreeMap::new();
    for topic in &metadata.topics {
        let Some(name) = &topic.name else { continue };
        let Some(numbers) = wanted.get(name.as_str()) else { continue };
        for it in topic.partitions.iter().filter(|it| numbers.binary_search(&it.partition_index).is_ok()) {
            let topics = led.entry(it.leader_id.0).or_default();
            let mut entry = (topics.pop_if(|last| last.name == *name))
                .unwrap_or_else(|| ListOffsetsTopic::default().with_name(name.clone()));
            let partition = ListOffsetsPartition::default().with_partition_index(it.partition_index);
            entry.partitions.push(partition.with_timestamp(LATEST));
            topics.push(entry);
        }
    }

    let deadline = Instant::now() + LONGEST_WAIT;
    Ok(std::thread::scope(|scope| {
        let asking = metadata.brokers.iter().filter_map(|broker| {
            let topics = led.remove(&broker.node_id.0)?;
            let request = ListOffsetsRequest::default().with_replica_id(A_CONSUMER).with_topics(topics);
            let address = Address::new(&broker.host, broker.port);
            let ask = move || directory.dial(Some(&address), deadline)?.call(1..=7, |_| request, deadline);
            std::thread::Builder::new().name("stickyrack-ends".into()).spawn_scoped(scope, ask).ok()
        });
        let asking: Vec<_> = asking.collect();
        asking.into_iter().filter_map(|thread| thread.join().ok()?.ok()).collect()
    }))
}
