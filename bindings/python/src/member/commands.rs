//! The member's commands as calls of a Python `Driver`, and its requests as those of `_requests.py`.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use stickyrack_core::member::{Change, Command, Identity, Lane, Level, Position, Request};

/// A name and its arguments.
pub type Call<'py> = (&'static str, Bound<'py, PyTuple>);

pub fn named<'py>(
    py: Python<'py>,
    name: &'static str,
    arguments: impl IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error: Into<PyErr>>,
) -> PyResult<Call<'py>> {
    Ok((name, arguments.into_pyobject(py).map_err(Into::into)?))
}

pub fn call(py: Python<'_>, command: Command) -> PyResult<Call<'_>> {
    match command {
        Command::Send { ticket, request } => {
            let lane = lane_name(request.lane());
            let (kind, fields) = request_fields(py, request)?;
            named(py, "send", (ticket, lane, kind, fields))
        }
        Command::HangUp { lane, find_again } => named(py, "hang_up", (lane_name(lane), find_again)),
        Command::Hold(partitions) => named(py, "hold", (rows(&partitions),)),
        Command::Tell { ticket, change, partitions } => {
            let change = match change {
                Change::Assigned => "assigned",
                Change::Revoked => "revoked",
                Change::Lost => "lost",
            };
            named(py, "tell", (ticket, change, rows(&partitions)))
        }
        Command::Start(partitions) => named(py, "start", (rows(&partitions),)),
        Command::Halt { partitions, is_lost } => named(py, "halt", (rows(&partitions), is_lost)),
        Command::Drain { ticket, partitions } => named(py, "drain", (ticket, rows(&partitions))),
        Command::Forget(partitions) => named(py, "forget", (rows(&partitions),)),
        Command::Committed { token, code } => named(py, "committed", (token, code)),
        Command::Rebalancing { reason } => named(py, "rebalancing", (reason,)),
        Command::Turn => named(py, "turn", ()),
        Command::Measure(partitions) => named(py, "measure", (rows(&partitions),)),
        Command::Led => named(py, "led", ()),
        Command::Joined { identity, protocol, .. } => {
            named(py, "joined", (&*identity.member_id, identity.generation, protocol))
        }
        Command::Settled => named(py, "settled", ()),
        Command::Log { level, line } => named(py, "log", (line, level == Level::Warning)),
        Command::Left => named(py, "left", ()),
        Command::End(failure) => named(py, "end", (failure.map(|failure| (failure.code, failure.message)),)),
    }
}

fn request_fields(py: Python<'_>, request: Request) -> PyResult<Call<'_>> {
    match request {
        Request::Join { member_id, session_ms, rebalance_ms, reason, protocol, subscription, topics } => {
            named(
                py,
                "Join",
                (&*member_id, session_ms, rebalance_ms, reason, protocol, subscription, names(&topics)),
            )
        }
        Request::Sync { identity: Identity { member_id, generation }, protocol, assignments } => {
            named(py, "Sync", (&*member_id, generation, protocol, assignments))
        }
        Request::Heartbeat(Identity { member_id, generation }) => {
            named(py, "Heartbeat", (&*member_id, generation))
        }
        Request::Leave { member_id, reason } => named(py, "Leave", (&*member_id, reason)),
        Request::Commit { identity: Identity { member_id, generation }, offsets } => {
            let topics =
                by_topic(&offsets, |at| (at.partition, at.offset, at.leader_epoch, at.metadata.as_deref()));
            named(py, "Commit", (&*member_id, generation, topics))
        }
        Request::Offsets(partitions) => named(py, "Offsets", (by_topic(&partitions, |at| at.partition),)),
        Request::Metadata(topics) => named(py, "Metadata", (names(&topics),)),
        Request::Describe => named(py, "Describe", ()),
    }
}

fn lane_name(lane: Lane) -> &'static str {
    match lane {
        Lane::Join => "join",
        Lane::Prompt => "prompt",
    }
}

fn names(topics: &[Arc<str>]) -> Vec<&str> {
    topics.iter().map(|topic| &**topic).collect()
}

fn rows(positions: &[Position]) -> Vec<(&str, i32, i64, i32, Option<&str>)> {
    (positions.iter())
        .map(|at| (&*at.topic, at.partition, at.offset, at.leader_epoch, at.metadata.as_deref()))
        .collect()
}

fn by_topic<'a, T>(sorted: &'a [Position], entry: impl Fn(&'a Position) -> T) -> Vec<(&'a str, Vec<T>)> {
    (sorted.chunk_by(|left, right| left.topic == right.topic))
        .map(|run| (&*run[0].topic, run.iter().map(&entry).collect()))
        .collect()
}
