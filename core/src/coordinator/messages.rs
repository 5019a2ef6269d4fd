//! Requests and responses. Fields mean what they mean in Kafka's protocol guide.

use serde::{Deserialize, Serialize};

pub use crate::wire::ErrorCode;

/// A group's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
    Dead,
}

impl State {
    /// The name in DescribeGroups.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
            Self::Dead => "Dead",
        }
    }
}

/// Who sends a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity<'a> {
    /// Empty until the coordinator has given one.
    pub member_id: &'a str,
    /// `group.instance.id`, for a static member.
    pub instance_id: Option<&'a str>,
}

/// A protocol that a member offers: for a consumer, a strategy and its subscription.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protocol<'a> {
    pub name: &'a str,
    pub metadata: &'a [u8],
}

/// JoinGroup. The default is a new Java consumer's, without protocols.
#[derive(Clone, Copy, Debug)]
pub struct JoinRequest<'a> {
    /// From 4, a new dynamic member must first fetch an id. From 9, `skip_assignment` is known.
    pub version: i16,
    pub member: Identity<'a>,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub session_timeout_ms: i32,
    /// Negative, as in version 0, means the session timeout.
    pub rebalance_timeout_ms: i32,
    pub protocol_type: &'a str,
    /// In order of preference.
    pub protocols: &'a [Protocol<'a>],
    pub reason: Option<&'a str>,
}

impl Default for JoinRequest<'_> {
    fn default() -> Self {
        Self {
            version: 9,
            member: Identity::default(),
            client_id: "",
            client_host: "",
            session_timeout_ms: 45_000,
            rebalance_timeout_ms: 300_000,
            protocol_type: "consumer",
            protocols: &[],
            reason: None,
        }
    }
}

/// SyncGroup.
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncRequest<'a> {
    pub member: Identity<'a>,
    pub generation: i32,
    /// Checked against the group's, if given.
    pub protocol_type: Option<&'a str>,
    /// Checked against the group's, if given.
    pub protocol_name: Option<&'a str>,
    /// From the leader: member ids and their assignments.
    pub assignments: &'a [(&'a str, &'a [u8])],
}

/// The answer to the request that carried `token`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    Join { token: u64, response: JoinResponse },
    Sync { token: u64, response: SyncResponse },
}

/// The answer to JoinGroup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinResponse {
    pub error: ErrorCode,
    /// -1 with an error.
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    pub leader: String,
    /// The leader is a static member that returned to a stable group, and must not assign.
    pub skip_assignment: bool,
    pub member_id: String,
    /// Empty but for the leader.
    pub members: Vec<JoinedMember>,
}

/// A member as its leader sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JoinedMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub metadata: Vec<u8>,
}

/// The answer to SyncGroup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SyncResponse {
    pub error: ErrorCode,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    pub assignment: Vec<u8>,
}

impl Reply {
    pub(super) fn join_error(token: u64, error: ErrorCode, member_id: &str) -> Self {
        let response = JoinResponse {
            error,
            generation: -1,
            protocol_type: None,
            protocol_name: None,
            leader: String::new(),
            skip_assignment: false,
            member_id: member_id.into(),
            members: Vec::new(),
        };
        Self::Join { token, response }
    }

    pub(super) fn sync_error(token: u64, error: ErrorCode) -> Self {
        let response =
            SyncResponse { error, protocol_type: None, protocol_name: None, assignment: Vec::new() };
        Self::Sync { token, response }
    }
}
