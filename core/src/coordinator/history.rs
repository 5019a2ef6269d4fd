//! Who caused each rebalance, and why.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::roster::Member;

const RECORDS_KEPT: usize = 64;
const ABSENTEES_KEPT: usize = 16;
/// Kafka's clients cut a reason to the same length.
const REASON_CHARS: usize = 255;

/// What started a rebalance.
// A snapshot stores the position in this list: add at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// A new member joined.
    Joined,
    /// A member sent LeaveGroup, or was removed by its instance id.
    Left,
    /// A member's heartbeats stopped.
    SessionExpired,
    /// A member rejoined with other bytes, as in the second round of a cooperative rebalance.
    MetadataChanged,
    /// The leader rejoined with the same bytes, as when a topic has grown.
    LeaderRejoined,
    /// A static member restarted while the leader was assigning to its old id.
    StaticMemberRestarted,
    /// A static member restarted with protocols that change the vote.
    ProtocolChanged,
    /// A member sent no SyncGroup within the rebalance timeout.
    SyncTimedOut,
}

impl Cause {
    /// The name in snake case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Joined => "joined",
            Self::Left => "left",
            Self::SessionExpired => "session_expired",
            Self::MetadataChanged => "metadata_changed",
            Self::LeaderRejoined => "leader_rejoined",
            Self::StaticMemberRestarted => "static_member_restarted",
            Self::ProtocolChanged => "protocol_changed",
            Self::SyncTimedOut => "sync_timed_out",
        }
    }
}

/// One rebalance. What happens during its join phase shares it, and gets no record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RebalanceRecord {
    /// The generation that it leads to.
    pub generation: i32,
    pub cause: Cause,
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    /// The client's own words, from JoinGroup or LeaveGroup.
    pub reason: Option<String>,
    pub started_ms: u64,
    /// When the group became stable or empty. None while it runs, or if the next one cut it short.
    pub ended_ms: Option<u64>,
    /// The first 16 members that it waited for in vain, until their session or its own timeout.
    pub absent: Vec<String>,
}

/// A cause and its member, before it is known whether a rebalance starts.
pub(super) struct Trigger {
    cause: Cause,
    member_id: String,
    instance_id: Option<String>,
    client_id: String,
    reason: Option<String>,
}

impl Trigger {
    pub fn new(cause: Cause, member: &Member, reason: Option<&str>) -> Self {
        Self {
            instance_id: member.instance_id().map(Into::into),
            client_id: member.client_id.clone(),
            ..Self::by_id(cause, member.id(), reason)
        }
    }

    pub fn by_id(cause: Cause, member_id: &str, reason: Option<&str>) -> Self {
        Self {
            cause,
            member_id: member_id.into(),
            instance_id: None,
            client_id: String::new(),
            reason: reason.map(|text| text.chars().take(REASON_CHARS).collect()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History(VecDeque<RebalanceRecord>);

impl History {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &RebalanceRecord> {
        self.0.iter()
    }

    pub fn start(&mut self, trigger: Trigger, generation: i32, now: u64) {
        if self.0.len() >= RECORDS_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(RebalanceRecord {
            generation,
            cause: trigger.cause,
            member_id: trigger.member_id,
            instance_id: trigger.instance_id,
            client_id: trigger.client_id,
            reason: trigger.reason,
            started_ms: now,
            ended_ms: None,
            absent: Vec::new(),
        });
    }

    pub fn note_absent(&mut self, member_id: &str) {
        if let Some(RebalanceRecord { absent, .. }) = self.0.back_mut()
            && absent.len() < ABSENTEES_KEPT
            && !absent.iter().any(|id| id == member_id)
        {
            absent.push(member_id.into());
        }
    }

    pub fn end(&mut self, now: u64) {
        if let Some(record) = self.0.back_mut() {
            record.ended_ms = Some(now);
        }
    }
}
