//! Commands, to JavaScript.

use std::sync::Arc;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use stickyrack_core::member::{Change, Command, Lane, Level, Position, Request};

use super::values::{RawIdentity, RawPosition};

fn positions(positions: &[Position]) -> Vec<RawPosition> {
    positions.iter().map(RawPosition::from).collect()
}

fn names(topics: &[Arc<str>]) -> Vec<String> {
    topics.iter().map(ToString::to_string).collect()
}

fn lane_name(lane: Lane) -> &'static str {
    match lane {
        Lane::Join => "join",
        Lane::Prompt => "prompt",
    }
}

fn change_name(change: Change) -> &'static str {
    match change {
        Change::Assigned => "Assigned",
        Change::Revoked => "Revoked",
        Change::Lost => "Lost",
    }
}

#[napi(object, object_from_js = false)]
pub struct RawShare {
    pub member_id: String,
    pub assignment: Buffer,
}

#[napi(object, object_from_js = false)]
pub struct RawFailure {
    pub code: i16,
    pub message: String,
}

#[napi(discriminant = "kind", object_from_js = false)]
pub enum RawRequest {
    Join {
        member_id: String,
        session_ms: i32,
        rebalance_ms: i32,
        reason: &'static str,
        protocol: &'static str,
        subscription: Buffer,
        topics: Vec<String>,
    },
    Sync {
        identity: RawIdentity,
        protocol: String,
        assignments: Option<Vec<RawShare>>,
    },
    Heartbeat {
        identity: RawIdentity,
    },
    Leave {
        member_id: String,
        reason: &'static str,
    },
    Commit {
        identity: RawIdentity,
        offsets: Vec<RawPosition>,
    },
    Offsets {
        partitions: Vec<RawPosition>,
    },
    Metadata {
        topics: Vec<String>,
    },
    Describe,
}

impl From<Request> for RawRequest {
    fn from(request: Request) -> Self {
        match request {
            Request::Join { member_id, session_ms, rebalance_ms, reason, protocol, subscription, topics } => {
                Self::Join {
                    member_id: member_id.to_string(),
                    session_ms,
                    rebalance_ms,
                    reason,
                    protocol,
                    subscription: subscription.into(),
                    topics: names(&topics),
                }
            }
            Request::Sync { identity, protocol, assignments } => {
                let share =
                    |(member_id, bytes): (_, Vec<u8>)| RawShare { member_id, assignment: bytes.into() };
                let assignments = assignments.map(|all| all.into_iter().map(share).collect());
                Self::Sync { identity: (&identity).into(), protocol, assignments }
            }
            Request::Heartbeat(identity) => Self::Heartbeat { identity: (&identity).into() },
            Request::Leave { member_id, reason } => Self::Leave { member_id: member_id.to_string(), reason },
            Request::Commit { identity, offsets } => {
                Self::Commit { identity: (&identity).into(), offsets: positions(&offsets) }
            }
            Request::Offsets(partitions) => Self::Offsets { partitions: positions(&partitions) },
            Request::Metadata(topics) => Self::Metadata { topics: names(&topics) },
            Request::Describe => Self::Describe,
        }
    }
}

#[napi(discriminant = "kind", object_from_js = false)]
pub enum RawCommand {
    Send { ticket: u32, lane: &'static str, request: RawRequest },
    HangUp { lane: &'static str, find_again: bool },
    Hold { partitions: Vec<RawPosition> },
    Tell { ticket: u32, change: &'static str, partitions: Vec<RawPosition> },
    Start { partitions: Vec<RawPosition> },
    Halt { partitions: Vec<RawPosition>, is_lost: bool },
    Drain { ticket: u32, partitions: Vec<RawPosition> },
    Forget { partitions: Vec<RawPosition> },
    Committed { token: u32, code: i16 },
    Turn,
    Measure { partitions: Vec<RawPosition> },
    Rebalancing { reason: &'static str },
    Led,
    Joined { identity: RawIdentity, leader: String, protocol: String, partitions: Vec<RawPosition> },
    Settled,
    Log { is_warning: bool, line: String },
    Left,
    End { failure: Option<RawFailure> },
}

impl From<Command> for RawCommand {
    fn from(command: Command) -> Self {
        match command {
            Command::Send { ticket, request } => {
                Self::Send { ticket, lane: lane_name(request.lane()), request: request.into() }
            }
            Command::HangUp { lane, find_again } => Self::HangUp { lane: lane_name(lane), find_again },
            Command::Hold(partitions) => Self::Hold { partitions: positions(&partitions) },
            Command::Tell { ticket, change, partitions } => {
                Self::Tell { ticket, change: change_name(change), partitions: positions(&partitions) }
            }
            Command::Start(partitions) => Self::Start { partitions: positions(&partitions) },
            Command::Halt { partitions, is_lost } => {
                Self::Halt { partitions: positions(&partitions), is_lost }
            }
            Command::Drain { ticket, partitions } => {
                Self::Drain { ticket, partitions: positions(&partitions) }
            }
            Command::Forget(partitions) => Self::Forget { partitions: positions(&partitions) },
            Command::Committed { token, code } => Self::Committed { token, code },
            Command::Rebalancing { reason } => Self::Rebalancing { reason },
            Command::Turn => Self::Turn,
            Command::Measure(partitions) => Self::Measure { partitions: positions(&partitions) },
            Command::Led => Self::Led,
            Command::Joined { identity, leader, protocol, partitions } => Self::Joined {
                identity: (&identity).into(),
                leader,
                protocol,
                partitions: positions(&partitions),
            },
            Command::Settled => Self::Settled,
            Command::Log { level, line } => Self::Log { is_warning: level == Level::Warning, line },
            Command::Left => Self::Left,
            Command::End(failure) => {
                Self::End { failure: failure.map(|it| RawFailure { code: it.code, message: it.message }) }
            }
        }
    }
}
