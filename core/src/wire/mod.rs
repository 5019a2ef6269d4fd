//! The bytes of Kafka's consumer protocol. Reading borrows from the input and allocates nothing.

mod error_code;
mod folded;
mod loads;
mod primitives;
mod profile;
mod subscription;
mod user_data;

pub use error_code::ErrorCode;
pub(crate) use loads::{Loads, Reading, loads_len};
pub(crate) use primitives::{Partitions, check_name, java_order};
use primitives::{Reader, put_optional_blob, put_partitions};
pub use profile::Profile;
pub(crate) use subscription::{Subscription, write_subscription};
pub(crate) use user_data::{
    Handing, Sent, Settings, UserData, ask_for_sizes, write_assignment_user_data,
    write_subscription_user_data,
};

use crate::{Error, Result};

/// The version that we write. A librdkafka leader can crash on members that send less.
const VERSION: i16 = 3;

/// The topics that any of these subscriptions names, sorted: a leader needs metadata for them all.
pub fn subscribed_topics<'a>(subscriptions: impl IntoIterator<Item = &'a [u8]>) -> Vec<&'a str> {
    let mut names = std::collections::BTreeSet::new();
    let mut last: &[u8] = &[];
    for bytes in subscriptions {
        if let Some(Subscription { topics, .. }) = Subscription::read(bytes, last)
            && topics.bytes() != last
        {
            names.extend(topics.iter());
            last = topics.bytes();
        }
    }
    names.into_iter().filter_map(|name| str::from_utf8(name).ok()).collect()
}

/// What the leader sent to one member.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Assignment<'a> {
    pub partitions: Vec<(&'a str, i32)>,
    pub user_data: Option<&'a [u8]>,
}

/// Reads an assignment. No bytes at all, which a broker sends to a member that the leader left
/// out, are an empty one.
pub fn read_assignment(bytes: &[u8]) -> Result<Assignment<'_>> {
    let read = || {
        let mut reader = Reader::new(bytes);
        reader.i16().filter(|&version| version >= 0)?;
        let partitions = reader.partitions()?.pairs()?;
        Some(Assignment { partitions, user_data: reader.optional_blob()? })
    };
    if bytes.is_empty() {
        return Ok(Assignment::default());
    }
    read().ok_or_else(|| Error::input("the assignment's bytes are truncated or malformed"))
}

/// Appends an assignment. `user_data` appends its content and returns true, or leaves it null.
pub(crate) fn write_assignment<'a, T: Copy + PartialEq>(
    partitions: &[(T, i32)],
    name: impl Fn(T) -> &'a [u8],
    user_data: impl FnOnce(&mut Vec<u8>) -> bool,
    out: &mut Vec<u8>,
) {
    out.extend(VERSION.to_be_bytes());
    put_partitions(out, partitions, name);
    put_optional_blob(out, user_data);
}
