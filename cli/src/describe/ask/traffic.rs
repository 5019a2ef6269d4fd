//! How fast each partition's end grows, and that times what an offset takes on the wire.
//!
//! The size comes from the headers of a few new batches, as they are compressed. No record is decoded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};

use super::{Brokers, Notes, Topics, offsets, refusal, topic_name};

/// So many of a topic's busiest partitions are fetched from. The others get their mean size.
const SAMPLED_PARTITIONS: usize = 4;
const SAMPLED_BYTES: i32 = 32 << 10;
/// A broker sends a first batch whole, whatever its size, so this bounds the bytes in hand.
const FETCHES_AT_ONCE: usize = 16;

#[derive(Clone, Copy, Default)]
struct Extent {
    bytes: f64,
    offsets: f64,
}

struct Growth {
    topic: String,
    number: i32,
    from: i64,
    offsets: i64,
}

/// A request that is answered at once, and opens no fetch session. It names its topic up to version 12.
pub(super) fn fetch(topic: &str, number: i32, offset: i64, bytes: i32) -> FetchRequest {
    let partition = FetchPartition::default().with_partition(number).with_fetch_offset(offset);
    let topic = FetchTopic::default().with_topic(topic_name(topic));
    let topic = topic.with_partitions(vec![partition.with_partition_max_bytes(bytes)]);
    FetchRequest::default().with_max_bytes(bytes).with_topics(vec![topic])
}

pub(super) fn add_rates(
    brokers: &Brokers,
    topics: &mut Topics,
    read: &BTreeSet<&str>,
    sample: Duration,
    notes: &mut Notes,
) {
    let started = Instant::now();
    let starts = topics.partitions().filter(|it| read.contains(it.0));
    let starts: Vec<_> =
        starts.filter_map(|(topic, number, it)| Some((topic.to_owned(), number, it.end?))).collect();
    if starts.is_empty() {
        return;
    }
    sleep(sample);
    let mut later = Topics(topics.0.clone());
    offsets::add_ends(brokers, &mut later, notes);
    let seconds = started.elapsed().as_secs_f64();
    let grown = starts.into_iter().filter_map(|(topic, number, from)| {
        let offsets = (later.get(&topic, number)?.end? - from).max(0);
        Some(Growth { topic, number, from, offsets })
    });
    let mut grown: Vec<_> = grown.collect();
    grown.sort_by_cached_key(|it| (it.topic.clone(), Reverse(it.offsets)));
    let by_topic = || grown.chunk_by(|a, b| a.topic == b.topic);
    let busiest = by_topic().flat_map(|run| run.iter().take(SAMPLED_PARTITIONS).filter(|it| it.offsets > 0));
    let sizes = measure(brokers, topics, busiest, notes);

    for run in by_topic() {
        let size_of = |it: &Growth| sizes.get(&(&*it.topic, it.number)).map(|it| it.bytes / it.offsets);
        let measured: Vec<_> = run.iter().filter_map(size_of).collect();
        let mean = (!measured.is_empty()).then(|| measured.iter().sum::<f64>() / measured.len() as f64);
        for growth in run {
            let size = if growth.offsets == 0 { Some(0.0) } else { size_of(growth).or(mean) };
            if let Some(partition) = topics.get_mut(&growth.topic, growth.number) {
                let rate = growth.offsets as f64 / seconds;
                partition.records_per_second = Some((rate * 1000.0).round() / 1000.0);
                partition.bytes_per_second = size.map(|size| size * rate);
            }
        }
    }
}

fn measure<'a>(
    brokers: &Brokers,
    topics: &Topics,
    partitions: impl Iterator<Item = &'a Growth>,
    notes: &mut Notes,
) -> BTreeMap<(&'a str, i32), Extent> {
    let led = partitions.filter_map(|it| Some((topics.get(&it.topic, it.number)?.leader?, it)));
    let answers = brokers.each(led, |broker, batch| {
        let (version, mut extents) = (broker.version::<FetchRequest>(4..=12)?, Vec::new());
        for chunk in batch.chunks(FETCHES_AT_ONCE) {
            let requests =
                Vec::from_iter(chunk.iter().map(|it| fetch(&it.topic, it.number, it.from, SAMPLED_BYTES)));
            for reply in broker.pipeline(&requests, version, brokers.deadline())? {
                extents.push(match reply.responses.first().and_then(|it| it.partitions.first()) {
                    Some(found) if found.error_code != 0 => Err(refusal(found.error_code, "Read")),
                    found => {
                        found.and_then(|it| extent(it.records.as_deref()?)).ok_or("no batch came".into())
                    }
                });
            }
        }
        Ok(extents)
    });
    let mut sizes = BTreeMap::new();
    for (batch, answer) in answers {
        let extents = answer.unwrap_or_else(|cause| vec![Err(cause); batch.len()]);
        for (growth, extent) in batch.into_iter().zip(extents) {
            match extent {
                Ok(extent) => drop(sizes.insert((&*growth.topic, growth.number), extent)),
                Err(cause) => notes.add(format!("no bytes ({cause})"), Some(&growth.topic)),
            }
        }
    }
    sizes
}

/// Of every batch whose header is there: the last one may be cut short.
fn extent(mut batches: &[u8]) -> Option<Extent> {
    const LENGTH_AT: usize = 8;
    const MAGIC_AT: usize = 16;
    const LAST_OFFSET_DELTA_AT: usize = 23;
    let number =
        |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let mut total = Extent::default();
    while let (Some(length), Some(delta)) =
        (number(batches, LENGTH_AT), number(batches, LAST_OFFSET_DELTA_AT))
        && batches[MAGIC_AT] == 2
    {
        let size = LENGTH_AT + size_of::<u32>() + length;
        total = Extent { bytes: total.bytes + size as f64, offsets: total.offsets + delta as f64 + 1.0 };
        batches = batches.get(size..).unwrap_or_default();
    }
    (total.offsets > 0.0).then_some(total)
}
