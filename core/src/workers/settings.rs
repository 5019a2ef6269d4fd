//! The workers' settings, under the names that users type.

use std::ops::RangeInclusive;

use crate::model::options::{named_values, whole_number};
use crate::{Error, Result};

named_values! {
    /// Which records of a partition are handled one after another.
    Order, "order",
    Key = "key",
    Partition = "partition",
    None = "none",
}

/// What the commit's metadata can always list as unfinished, unless they lie very far apart.
const DEFAULT_MAX_RECORDS: u64 = 1_000;
const CONCURRENCY: RangeInclusive<u64> = 1..=100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub concurrency: u32,
    pub order: Order,
    /// How often a failed record is tried again.
    pub retries: u32,
    /// A partition is paused when this many of its records are unfinished.
    pub max_records: u32,
    /// Or when they fill its even share of this.
    pub max_bytes: u64,
}

impl Settings {
    pub fn parse<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let (mut concurrency, mut order, mut retries) = (16, Order::default(), 3);
        let (mut max_records, mut max_bytes) = (None, 64 << 20);
        for (key, value) in settings {
            match key {
                "concurrency" => concurrency = whole_number(key, value, CONCURRENCY)?,
                "order" => order = value.parse()?,
                "retries" => retries = whole_number(key, value, 0..=i32::MAX as u64)?,
                "max_records" => max_records = Some(whole_number(key, value, 1..=10_000_000)?),
                "max_bytes" => max_bytes = whole_number(key, value, 1..=1 << 40)?,
                _ => {
                    let known = "concurrency, order, retries, max_records, max_bytes";
                    return Err(Error::option(format!("unknown option {key:?}: expected one of {known}")));
                }
            }
        }
        // Keys come unevenly, so it takes many more records than workers to keep them all busy.
        let max_records = max_records.unwrap_or(DEFAULT_MAX_RECORDS.max(4 * concurrency)) as u32;
        Ok(Self { concurrency: concurrency as u32, order, retries: retries as u32, max_records, max_bytes })
    }
}
