//! The steps that only the group's leader takes.

use std::ffi::{CString, c_char, c_void};

use stickyrack_core::{Error, Group, RackId, wire};

use crate::assignor::{ASSIGNORS, visitor};
use crate::status::call;
use crate::{input, stickyrack_assignor, stickyrack_buffer, stickyrack_status};

/// A member, as the leader's JoinGroup response lists it.
#[repr(C)]
pub struct stickyrack_member {
    pub id: *const c_char,
    /// NULL unless the member is static.
    pub instance_id: *const c_char,
    pub subscription: *const u8,
    pub subscription_len: usize,
}

/// The racks of one partition's replicas: the preferred leader's first, NULL where unknown.
#[repr(C)]
pub struct stickyrack_replicas {
    pub racks: *const *const c_char,
    pub count: usize,
}

/// A topic's metadata.
#[repr(C)]
pub struct stickyrack_topic {
    pub name: *const c_char,
    pub partition_count: usize,
    /// One for each partition, or NULL to assign the topic without racks.
    pub replicas: *const stickyrack_replicas,
}

pub type stickyrack_topic_visitor = Option<unsafe extern "C" fn(context: *mut c_void, topic: *const c_char)>;

impl stickyrack_member {
    unsafe fn subscription(&self) -> Result<&[u8], Error> {
        let name = "a member's subscription";
        // SAFETY: the header's conventions.
        unsafe { input::array(self.subscription, self.subscription_len, name) }
    }

    unsafe fn add_to(&self, group: &mut Group) -> Result<(), Error> {
        // SAFETY: the header's conventions.
        unsafe {
            group.add_member_bytes(
                input::text(self.id, "a member's id")?,
                input::optional_text(self.instance_id, "a member's instance_id")?,
                self.subscription()?,
            )
        }
    }
}

impl stickyrack_topic {
    unsafe fn add_to(&self, group: &mut Group, racks: &mut Vec<RackId>) -> Result<(), Error> {
        // SAFETY: the header's conventions.
        unsafe {
            let name = input::text(self.name, "a topic's name")?;
            let topic = group.add_topic(name, self.partition_count)?;
            if self.replicas.is_null() {
                return Ok(());
            }
            let partitions = input::array(self.replicas, self.partition_count, "replicas")?;
            for (partition, replicas) in partitions.iter().enumerate() {
                racks.clear();
                for &rack in input::array(replicas.racks, replicas.count, "a partition's racks")? {
                    let rack = input::optional_text(rack, "a replica's rack")?;
                    racks.push(rack.map_or(RackId::UNKNOWN, |rack| group.rack(rack)));
                }
                group.set_replicas(topic, partition, racks)?;
            }
            Ok(())
        }
    }
}

/// Calls `visit` once for each topic that any member subscribes to, in order. The leader needs
/// metadata for all of them before it assigns, and must rejoin when one of them grows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_subscribed_topics(
    members: *const stickyrack_member,
    member_count: usize,
    visit: stickyrack_topic_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let visit = visitor(visit)?;
            let subscriptions = input::array(members, member_count, "members")?
                .iter()
                .map(|member| member.subscription())
                .collect::<Result<Vec<_>, _>>()?;
            let topics = wire::subscribed_topics(subscriptions);
            // No topic has a zero byte in its name, and one member's mistake must not stop the group.
            for topic in topics.into_iter().flat_map(CString::new) {
                visit(context, topic.as_ptr());
            }
            Ok(())
        })
    }
}

/// The leader's step. `assignments` is an array of `member_count` buffers, and each gets the
/// SyncGroup bytes of the member at its position. A member whose subscription cannot be read
/// gets an empty assignment and a warning in the report.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_assign(
    assignor: stickyrack_assignor,
    topics: *const stickyrack_topic,
    topic_count: usize,
    members: *const stickyrack_member,
    member_count: usize,
    now_ms: u64,
    assignments: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let topics = input::array(topics, topic_count, "topics")?;
            let members = input::array(members, member_count, "members")?;
            let assignments = input::outputs(assignments, member_count, "assignments")?;
            ASSIGNORS.with(assignor.id, |assignor| {
                let group = assignor.begin();
                let mut racks = Vec::new();
                for topic in topics {
                    topic.add_to(group, &mut racks)?;
                }
                for member in members {
                    member.add_to(group)?;
                }
                let rebalance = assignor.assign(now_ms)?;
                for (index, assignment) in assignments.iter_mut().enumerate() {
                    assignment.fill(|bytes| rebalance.write_assignment(index, bytes));
                }
                Ok(())
            })
        })
    }
}

pub(crate) fn nothing_assigned() -> Error {
    input::invalid("there is no assignment to describe: call assign first, or wait for STICKYRACK_LED".into())
}

/// Writes one line for the log about the latest `stickyrack_assignor_assign`, which the caller
/// measured at `elapsed_ms`. Log it as a warning if `has_warnings`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_report(
    assignor: stickyrack_assignor,
    elapsed_ms: f64,
    line: *mut stickyrack_buffer,
    has_warnings: *mut bool,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let line = input::output(line, "line")?;
            let has_warnings = input::place(has_warnings, "has_warnings")?;
            let report = ASSIGNORS
                .with(assignor.id, |assignor| assignor.report(elapsed_ms).ok_or_else(nothing_assigned))?;
            line.set(report.line.as_bytes());
            has_warnings.write(report.has_warnings);
            Ok(())
        })
    }
}

/// Writes the input of the latest `stickyrack_assignor_assign` as a group file, for replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_group_file(
    assignor: stickyrack_assignor,
    group: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let group = input::output(group, "group")?;
            let text = ASSIGNORS.with(assignor.id, |assignor| {
                Ok(assignor.last().ok_or_else(nothing_assigned)?.group_file())
            })?;
            group.set(text.as_bytes());
            Ok(())
        })
    }
}
