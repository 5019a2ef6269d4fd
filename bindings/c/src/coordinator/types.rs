//! The coordinator's requests and answers. Fields mean what they mean in Kafka's protocol guide.

use std::ffi::c_void;

use stickyrack_core::Error;
use stickyrack_core::coordinator::Identity;

use crate::stickyrack_span;

/// One of Kafka's error codes. It is an answer for the client, not a failure of the call.
pub type stickyrack_kafka_error = i16;

pub const STICKYRACK_KAFKA_UNKNOWN_SERVER_ERROR: stickyrack_kafka_error = -1;
pub const STICKYRACK_KAFKA_NONE: stickyrack_kafka_error = 0;
pub const STICKYRACK_KAFKA_COORDINATOR_NOT_AVAILABLE: stickyrack_kafka_error = 15;
pub const STICKYRACK_KAFKA_ILLEGAL_GENERATION: stickyrack_kafka_error = 22;
pub const STICKYRACK_KAFKA_INCONSISTENT_GROUP_PROTOCOL: stickyrack_kafka_error = 23;
pub const STICKYRACK_KAFKA_UNKNOWN_MEMBER_ID: stickyrack_kafka_error = 25;
pub const STICKYRACK_KAFKA_INVALID_SESSION_TIMEOUT: stickyrack_kafka_error = 26;
pub const STICKYRACK_KAFKA_REBALANCE_IN_PROGRESS: stickyrack_kafka_error = 27;
pub const STICKYRACK_KAFKA_NON_EMPTY_GROUP: stickyrack_kafka_error = 68;
pub const STICKYRACK_KAFKA_GROUP_ID_NOT_FOUND: stickyrack_kafka_error = 69;
pub const STICKYRACK_KAFKA_MEMBER_ID_REQUIRED: stickyrack_kafka_error = 79;
pub const STICKYRACK_KAFKA_GROUP_MAX_SIZE_REACHED: stickyrack_kafka_error = 81;
pub const STICKYRACK_KAFKA_FENCED_INSTANCE_ID: stickyrack_kafka_error = 82;

/// A time that has not come, and is not planned.
pub const STICKYRACK_NEVER: u64 = u64::MAX;

/// Who sends a request. `member_id` is empty until the coordinator has given one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct stickyrack_identity {
    pub member_id: stickyrack_span,
    pub instance_id: stickyrack_span,
}

impl stickyrack_identity {
    pub(super) fn of(member_id: &str, instance_id: &Option<String>) -> Self {
        Self {
            member_id: stickyrack_span::of(member_id),
            instance_id: stickyrack_span::nullable(instance_id),
        }
    }

    pub(crate) unsafe fn read<'a>(self) -> Result<Identity<'a>, Error> {
        // SAFETY: the header's conventions.
        unsafe {
            Ok(Identity {
                member_id: self.member_id.text("member_id")?,
                instance_id: self.instance_id.nullable_text("instance_id")?,
            })
        }
    }
}

/// A protocol's name and metadata, or a member's id and assignment.
#[repr(C)]
pub struct stickyrack_named_bytes {
    pub name: stickyrack_span,
    pub bytes: stickyrack_span,
}

/// JoinGroup.
#[repr(C)]
pub struct stickyrack_join_request {
    /// From 4, a new dynamic member must first fetch an id. From 9, `skip_assignment` is known.
    pub version: i16,
    pub member: stickyrack_identity,
    pub client_id: stickyrack_span,
    pub client_host: stickyrack_span,
    pub session_timeout_ms: i32,
    /// Negative, as in version 0, means the session timeout.
    pub rebalance_timeout_ms: i32,
    pub protocol_type: stickyrack_span,
    /// In order of preference.
    pub protocols: *const stickyrack_named_bytes,
    pub protocol_count: usize,
    pub reason: stickyrack_span,
}

/// SyncGroup. The protocol's type and name are checked unless they are null.
#[repr(C)]
pub struct stickyrack_sync_request {
    pub member: stickyrack_identity,
    pub generation: i32,
    pub protocol_type: stickyrack_span,
    pub protocol_name: stickyrack_span,
    /// From the leader.
    pub assignments: *const stickyrack_named_bytes,
    pub assignment_count: usize,
}

/// A member as its leader sees it.
#[repr(C)]
pub struct stickyrack_joined_member {
    pub member: stickyrack_identity,
    pub metadata: stickyrack_span,
}

/// The answer to the JoinGroup that carried `token`.
#[repr(C)]
pub struct stickyrack_join_reply {
    pub token: u64,
    pub error: stickyrack_kafka_error,
    pub generation: i32,
    pub protocol_type: stickyrack_span,
    pub protocol_name: stickyrack_span,
    pub leader: stickyrack_span,
    /// The leader is a static member that returned to a stable group, and must not assign.
    pub skip_assignment: bool,
    pub member_id: stickyrack_span,
    /// None but for the leader.
    pub members: *const stickyrack_joined_member,
    pub member_count: usize,
}

/// The answer to the SyncGroup that carried `token`.
#[repr(C)]
pub struct stickyrack_sync_reply {
    pub token: u64,
    pub error: stickyrack_kafka_error,
    pub protocol_type: stickyrack_span,
    pub protocol_name: stickyrack_span,
    pub assignment: stickyrack_span,
}

/// A member at one moment.
#[repr(C)]
pub struct stickyrack_member_description {
    pub member: stickyrack_identity,
    pub client_id: stickyrack_span,
    pub client_host: stickyrack_span,
    /// Empty unless the group is stable, as in Kafka.
    pub metadata: stickyrack_span,
    pub assignment: stickyrack_span,
    /// The join phase is waiting for this member.
    pub awaited: bool,
}

/// A group at one moment.
#[repr(C)]
pub struct stickyrack_description {
    /// Empty, PreparingRebalance, CompletingRebalance, Stable or Dead.
    pub state: stickyrack_span,
    pub generation: i32,
    pub protocol_type: stickyrack_span,
    pub protocol_name: stickyrack_span,
    pub leader: stickyrack_span,
    /// Oldest first.
    pub members: *const stickyrack_member_description,
    pub member_count: usize,
}

/// Who caused the rebalance that leads to `generation`, and why.
#[repr(C)]
pub struct stickyrack_rebalance_record {
    pub generation: i32,
    pub cause: stickyrack_span,
    pub member: stickyrack_identity,
    pub client_id: stickyrack_span,
    pub reason: stickyrack_span,
    pub started_ms: u64,
    /// STICKYRACK_NEVER while it runs, or if the next one cut it short.
    pub ended_ms: u64,
    /// The ids of the members that it waited for in vain.
    pub absent: *const stickyrack_span,
    pub absent_count: usize,
}

pub type stickyrack_join_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, reply: *const stickyrack_join_reply)>;

pub type stickyrack_sync_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, reply: *const stickyrack_sync_reply)>;

pub type stickyrack_description_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, group: *const stickyrack_description)>;

pub type stickyrack_rebalance_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, record: *const stickyrack_rebalance_record)>;
