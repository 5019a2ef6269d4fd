//! The content of the member's events, from Python's tuples.

use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyDict;
use stickyrack_core::member::{AutoCommit, Config, Metadata, Peer, Position, SettingNames, TopicMetadata};

use crate::input::{extract, items};

pub type PositionInput = (PyBackedStr, i32, i64, i32, Option<PyBackedStr>);

pub fn borrowed((topic, partition, offset, leader_epoch, metadata): &PositionInput) -> Position<&str> {
    Position {
        topic,
        partition: *partition,
        offset: *offset,
        leader_epoch: *leader_epoch,
        metadata: metadata.as_deref(),
    }
}

pub fn config(settings: &Bound<'_, PyDict>) -> PyResult<Config> {
    let setting = |name: &str| settings.as_any().get_item(name);
    // The clients take any number for a time, and infinity for "never". The cast saturates.
    let maybe_time = |name: &str| -> PyResult<Option<u32>> {
        Ok(extract::<Option<f64>>(&setting(name)?, name)?.map(|time| time as u32))
    };
    let time = |name: &str| -> PyResult<u32> { Ok(extract::<f64>(&setting(name)?, name)? as u32) };
    Ok(Config {
        instance_id: extract(&setting("instance_id")?, "group_instance_id")?,
        rack: extract(&setting("rack")?, "client_rack")?,
        session_ms: time("session_ms")?,
        rebalance_ms: time("rebalance_ms")?,
        heartbeat_ms: maybe_time("heartbeat_ms")?,
        request_ms: time("request_ms")?,
        metadata_age_ms: time("metadata_age_ms")?,
        stall_ms: time("stall_ms")?,
        auto_commit: maybe_time("auto_commit_ms")?.map_or(AutoCommit::Off, AutoCommit::Every),
        offers_eager: setting("offers_eager")?.is_truthy()?,
        names: SettingNames { session: "session_timeout_ms", stall: "max_poll_interval_ms" },
        ..Config::default()
    })
}

pub fn peers(members: &Bound<'_, PyAny>) -> PyResult<Vec<Peer>> {
    let members: Vec<(String, Option<String>, PyBackedBytes, PyBackedBytes)> = items(members, "members")?;
    let peers = members.into_iter().map(|(member_id, instance_id, subscription, assignment)| Peer {
        member_id,
        instance_id,
        subscription: subscription.to_vec(),
        assignment: assignment.to_vec(),
    });
    Ok(peers.collect())
}

pub fn metadata(racks: &Bound<'_, PyAny>, topics: &Bound<'_, PyAny>) -> PyResult<Metadata> {
    let racks: Vec<(i32, Option<String>)> = items(racks, "racks")?;
    let topics: Vec<(String, i16, u128, Vec<Vec<i32>>)> = items(topics, "topics")?;
    let topics = topics.into_iter().map(|(name, code, id, partitions)| {
        let counted = |brokers: Vec<i32>| std::iter::once(brokers.len() as i32).chain(brokers);
        TopicMetadata { name, code, id, replicas: partitions.into_iter().flat_map(counted).collect() }
    });
    Ok(Metadata {
        racks: racks.into_iter().filter_map(|(broker, rack)| Some((broker, rack?))).collect(),
        topics: topics.collect(),
    })
}
