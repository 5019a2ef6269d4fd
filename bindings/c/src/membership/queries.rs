//! What a driver asks of the member. None of it changes the member's course.

use std::ffi::c_void;

use super::handle::stickyrack_membership;
use crate::assignor::{stickyrack_stat_visitor, visit_stats};
use crate::coordinator::STICKYRACK_NEVER;
use crate::leader::nothing_assigned;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_status};

/// Read both after every event. `timeout_ms` is when to report progress and signal a timeout, or
/// STICKYRACK_NEVER. A record may be delivered only while the time is below `deliver_until_ms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_poll_times(
    membership: stickyrack_membership,
    timeout_ms: *mut u64,
    deliver_until_ms: *mut u64,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let timeout_ms = input::place(timeout_ms, "timeout_ms")?;
            let deliver_until_ms = input::place(deliver_until_ms, "deliver_until_ms")?;
            membership.with(|it| {
                timeout_ms.write(it.member.deadline().unwrap_or(STICKYRACK_NEVER));
                deliver_until_ms.write(it.member.deliver_until());
                Ok(())
            })
        })
    }
}

/// The member id and the generation, for a transaction. The generation is -1 outside the group,
/// and cannot be trusted while `is_joining`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_identity(
    membership: stickyrack_membership,
    member_id: *mut stickyrack_buffer,
    generation: *mut i32,
    is_joining: *mut bool,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let member_id = input::output(member_id, "member_id")?;
            let generation = input::place(generation, "generation")?;
            let is_joining = input::place(is_joining, "is_joining")?;
            membership.with(|it| {
                let identity = it.member.identity();
                member_id.set(identity.member_id.as_bytes());
                generation.write(identity.generation);
                is_joining.write(it.member.is_joining());
                Ok(())
            })
        })
    }
}

/// After STICKYRACK_LED, writes one line for the log. `elapsed_ms` is how long the event before it
/// took. Log it as a warning if `has_warnings`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_report(
    membership: stickyrack_membership,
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
            let report = membership.with(|it| it.member.report(elapsed_ms).ok_or_else(nothing_assigned))?;
            line.set(report.line.as_bytes());
            has_warnings.write(report.has_warnings);
            Ok(())
        })
    }
}

/// After STICKYRACK_LED, writes the group that it assigned as a group file, for replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_group_file(
    membership: stickyrack_membership,
    group: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let group = input::output(group, "group")?;
            let text = membership
                .with(|it| Ok(it.member.assignor().last().ok_or_else(nothing_assigned)?.group_file()))?;
            group.set(text.as_bytes());
            Ok(())
        })
    }
}

/// Calls `visit` with the name and value of each counter, such as "rebalance-total".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_stats(
    membership: stickyrack_membership,
    now_ms: u64,
    visit: stickyrack_stat_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let stats = membership.with(|it| Ok(it.member.assignor().stats(now_ms)))?;
            visit_stats(&stats, visit, context)
        })
    }
}

/// Calls `visit` with each metric, named as in a Prometheus scrape: `stickyrack_partitions_held`, or
/// `stickyrack_rebalances_total{cause="started"}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_metrics(
    membership: stickyrack_membership,
    now_ms: u64,
    visit: stickyrack_stat_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let samples = membership.with(|it| Ok(it.member.metrics(now_ms)))?;
            samples.iter().try_for_each(|sample| {
                let label = sample.cause.map(|cause| format!("{{cause={cause:?}}}")).unwrap_or_default();
                visit_stats(&[(&format!("{}{label}", sample.name), sample.value)], visit, context)
            })
        })
    }
}
