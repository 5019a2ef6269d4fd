//! A member's subscription, as it travels in JoinGroup.

use super::VERSION;
use super::primitives::{Partitions, Reader, Strings, put_blob, put_partitions, put_string};

pub(crate) struct Subscription<'a> {
    pub topics: Strings<'a>,
    pub user_data: Option<&'a [u8]>,
    pub owned: Partitions<'a>,
    pub generation: i32,
    pub rack: Option<&'a str>,
}

impl<'a> Subscription<'a> {
    /// Reads any version, a newer one as 3. `checked_topics` is an earlier subscription's, or empty.
    pub fn read(bytes: &'a [u8], checked_topics: &[u8]) -> Option<Self> {
        let mut reader = Reader::new(bytes);
        let version = reader.i16().filter(|&version| version >= 0)?;
        let topics = reader.strings(checked_topics)?;
        let user_data = reader.optional_blob()?;
        let mut subscription =
            Self { topics, user_data, owned: Partitions::default(), generation: -1, rack: None };
        // kafkajs writes whichever version it is told on a version 0 body.
        if version == 0 || reader.is_empty() {
            return Some(subscription);
        }
        subscription.owned = reader.partitions()?;
        if version >= 2 {
            subscription.generation = reader.i32()?;
        }
        if version >= 3 {
            subscription.rack = reader.optional_string()?.map(str::from_utf8).transpose().ok()?;
        }
        Some(subscription)
    }
}

/// Appends a complete subscription. The lists must be sorted, and every name checked.
pub(crate) fn write_subscription(
    topics: &[&str],
    user_data: impl FnOnce(&mut Vec<u8>),
    owned: &[(&str, i32)],
    generation: i32,
    rack: Option<&str>,
    out: &mut Vec<u8>,
) {
    out.extend(VERSION.to_be_bytes());
    out.extend((topics.len() as i32).to_be_bytes());
    topics.iter().for_each(|topic| put_string(out, topic));
    put_blob(out, user_data);
    put_partitions(out, owned, |topic| topic);
    out.extend(generation.to_be_bytes());
    match rack {
        Some(rack) => put_string(out, rack),
        None => out.extend((-1_i16).to_be_bytes()),
    }
}
