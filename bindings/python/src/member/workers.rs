//! The calls of ordered workers, which both kinds of member have.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use stickyrack_core::Result;
use stickyrack_core::member::Member;
use stickyrack_core::workers::{Record, Settings};

use crate::errors::raise;
use crate::input::{self, items};

/// What to start, what to discard, and each partition to pause or not.
pub type TurnOutput = (Vec<u32>, Vec<u32>, Vec<(String, i32, bool)>);

pub fn settings(keywords: &Bound<'_, PyDict>) -> PyResult<Settings> {
    let pairs = input::settings(keywords)?;
    let settings = Settings::parse(pairs.iter().map(|(key, value)| (&**key, &**value)));
    settings.map_err(|error| raise(keywords.py(), &error))
}

/// Each is an offset, a key's hash and a size.
pub fn records(rows: &Bound<'_, PyAny>) -> PyResult<Vec<Record>> {
    let rows: Vec<(i64, i64, u32)> = items(rows, "records")?;
    Ok(rows
        .into_iter()
        .map(|(offset, hash, bytes)| Record { offset, key_hash: hash as u64, bytes })
        .collect())
}

pub fn add(
    member: &mut Member,
    now: u64,
    partition: (&str, i32),
    records: &[Record],
) -> Result<Vec<Option<u32>>> {
    let mut ids = Vec::with_capacity(records.len());
    member.add_records(now, partition, records, &mut ids)?;
    Ok(ids)
}

pub fn turn(member: &mut Member, now: u64, finished: &[u32]) -> Result<TurnOutput> {
    let turn = member.turn(now, finished)?;
    let pause = turn.pause.iter().map(|(topic, partition, pauses)| (topic.to_string(), *partition, *pauses));
    Ok((turn.start.clone(), turn.discard.clone(), pause.collect()))
}
