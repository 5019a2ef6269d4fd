//! What comes out of the coordinator. It is copied under the lock, and visited without it.

use std::ffi::c_void;

use stickyrack_core::coordinator::Reply;

use super::stickyrack_coordinator;
use super::types::*;
use crate::assignor::visitor;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_span, stickyrack_status};

/// Takes the answers that are ready, and visits them in order. Call it after every request.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_poll_replies(
    coordinator: stickyrack_coordinator,
    visit_join: stickyrack_join_visitor,
    visit_sync: stickyrack_sync_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let (visit_join, visit_sync) = (visitor(visit_join)?, visitor(visit_sync)?);
            for reply in
                coordinator.with(|group| Vec::from_iter(std::iter::from_fn(|| group.poll_reply())))?
            {
                match reply {
                    Reply::Join { token, response } => {
                        let members =
                            Vec::from_iter(response.members.iter().map(|member| stickyrack_joined_member {
                                member: stickyrack_identity::of(&member.member_id, &member.instance_id),
                                metadata: stickyrack_span::of(&member.metadata),
                            }));
                        let reply = stickyrack_join_reply {
                            token,
                            error: response.error.code(),
                            generation: response.generation,
                            protocol_type: stickyrack_span::nullable(&response.protocol_type),
                            protocol_name: stickyrack_span::nullable(&response.protocol_name),
                            leader: stickyrack_span::of(&response.leader),
                            skip_assignment: response.skip_assignment,
                            member_id: stickyrack_span::of(&response.member_id),
                            members: members.as_ptr(),
                            member_count: members.len(),
                        };
                        visit_join(context, &reply);
                    }
                    Reply::Sync { token, response } => {
                        let reply = stickyrack_sync_reply {
                            token,
                            error: response.error.code(),
                            protocol_type: stickyrack_span::nullable(&response.protocol_type),
                            protocol_name: stickyrack_span::nullable(&response.protocol_name),
                            assignment: stickyrack_span::of(&response.assignment),
                        };
                        visit_sync(context, &reply);
                    }
                }
            }
            Ok(())
        })
    }
}

/// When to call `stickyrack_coordinator_handle_timeout`, or STICKYRACK_NEVER.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_poll_timeout(
    coordinator: stickyrack_coordinator,
    at_ms: *mut u64,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let at_ms = input::output(at_ms, "at_ms")?;
            *at_ms = coordinator.with(|group| group.poll_timeout())?.unwrap_or(STICKYRACK_NEVER);
            Ok(())
        })
    }
}

/// Visits a description of the group, once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_describe(
    coordinator: stickyrack_coordinator,
    visit: stickyrack_description_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let visit = visitor(visit)?;
            let group = coordinator.with(|group| group.describe())?;
            let members = Vec::from_iter(group.members.iter().map(|member| stickyrack_member_description {
                member: stickyrack_identity::of(&member.member_id, &member.instance_id),
                client_id: stickyrack_span::of(&member.client_id),
                client_host: stickyrack_span::of(&member.client_host),
                metadata: stickyrack_span::of(&member.metadata),
                assignment: stickyrack_span::of(&member.assignment),
                awaited: member.awaited,
            }));
            let description = stickyrack_description {
                state: stickyrack_span::of(group.state.name()),
                generation: group.generation,
                protocol_type: stickyrack_span::nullable(&group.protocol_type),
                protocol_name: stickyrack_span::nullable(&group.protocol_name),
                leader: stickyrack_span::nullable(&group.leader),
                members: members.as_ptr(),
                member_count: members.len(),
            };
            visit(context, &description);
            Ok(())
        })
    }
}

/// Visits the latest 64 rebalances, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_rebalances(
    coordinator: stickyrack_coordinator,
    visit: stickyrack_rebalance_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let visit = visitor(visit)?;
            for record in coordinator.with(|group| Vec::from_iter(group.rebalances().cloned()))? {
                let absent = Vec::from_iter(record.absent.iter().map(stickyrack_span::of));
                let shown = stickyrack_rebalance_record {
                    generation: record.generation,
                    cause: stickyrack_span::of(record.cause.name()),
                    member: stickyrack_identity::of(&record.member_id, &record.instance_id),
                    client_id: stickyrack_span::of(&record.client_id),
                    reason: stickyrack_span::nullable(&record.reason),
                    started_ms: record.started_ms,
                    ended_ms: record.ended_ms.unwrap_or(STICKYRACK_NEVER),
                    absent: absent.as_ptr(),
                    absent_count: absent.len(),
                };
                visit(context, &shown);
            }
            Ok(())
        })
    }
}

/// Writes the whole state, which any language and any later release can restore.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_snapshot(
    coordinator: stickyrack_coordinator,
    snapshot: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let snapshot = input::output(snapshot, "snapshot")?;
            snapshot.set(&coordinator.with(|group| group.snapshot())?);
            Ok(())
        })
    }
}
