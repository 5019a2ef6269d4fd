//! The assignor's handle, and the steps that every member takes.

use std::ffi::{CString, c_char, c_void};

use stickyrack_core::{Assignor, Error, bridge, wire};

use crate::assign::read_member_options;
use crate::handles::Handles;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_option, stickyrack_status};

pub(crate) static ASSIGNORS: Handles<Assignor> = Handles::new("assignor");

/// One consumer's assignor: its options, what it last held, and what it remembers as a leader.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct stickyrack_assignor {
    pub id: u64,
}

/// One partition of a topic.
#[repr(C)]
pub struct stickyrack_partition {
    pub topic: *const c_char,
    pub partition: i32,
}

pub type stickyrack_partition_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, topic: *const c_char, partition: i32)>;

pub type stickyrack_stat_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, name: *const c_char, value: f64)>;

pub(crate) fn visitor<F>(visit: Option<F>) -> Result<F, Error> {
    visit.ok_or_else(|| input::invalid("visit is a null pointer".into()))
}

fn c_string(name: &str) -> Result<CString, Error> {
    CString::new(name).map_err(|_| input::invalid(format!("the name {name:?} has a zero byte")))
}

pub(crate) unsafe fn visit_stats(
    stats: &[(&str, f64)],
    visit: stickyrack_stat_visitor,
    context: *mut c_void,
) -> Result<(), Error> {
    let visit = visitor(visit)?;
    for &(name, value) in stats {
        // SAFETY: the header's conventions.
        unsafe { visit(context, c_string(name)?.as_ptr(), value) };
    }
    Ok(())
}

/// Makes an assignor. Keep one for each consumer, for as long as the consumer lives.
/// `host` defaults to this machine's host name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_new(
    options: *const stickyrack_option,
    option_count: usize,
    assignor: *mut stickyrack_assignor,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let assignor = input::place(assignor, "assignor")?;
            let options = read_member_options(options, option_count)?;
            assignor.write(stickyrack_assignor { id: ASSIGNORS.insert(Assignor::new(options)) });
            Ok(())
        })
    }
}

/// Frees an assignor. A second call does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn stickyrack_assignor_free(assignor: stickyrack_assignor) {
    ASSIGNORS.remove(assignor.id);
}

/// Writes this member's protocol metadata for JoinGroup. `owned` is what it is consuming now:
/// nothing, if it gave everything up to join. `rack` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_subscription(
    assignor: stickyrack_assignor,
    topics: *const *const c_char,
    topic_count: usize,
    rack: *const c_char,
    owned: *const stickyrack_partition,
    owned_count: usize,
    subscription: *mut stickyrack_buffer,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let subscription = input::output(subscription, "subscription")?;
            let rack = input::optional_text(rack, "rack")?;
            let topics = input::array(topics, topic_count, "topics")?
                .iter()
                .map(|&topic| input::text(topic, "a topic's name"))
                .collect::<Result<Vec<_>, _>>()?;
            let owned = input::array(owned, owned_count, "owned")?
                .iter()
                .map(|it| Ok((input::text(it.topic, "an owned topic")?, it.partition)))
                .collect::<Result<Vec<_>, Error>>()?;
            let mut bytes = Vec::new();
            ASSIGNORS
                .with(assignor.id, |assignor| assignor.write_subscription(topics, rack, owned, &mut bytes))?;
            subscription.set(&bytes);
            Ok(())
        })
    }
}

/// Call this after every SyncGroup, with the assignment that it returned. If it sets `must_rejoin`,
/// other members wait for this one: join again, even with nothing to revoke.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_on_assignment(
    assignor: stickyrack_assignor,
    generation: i32,
    assignment: *const u8,
    assignment_len: usize,
    now_ms: u64,
    must_rejoin: *mut bool,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let assignment = input::array(assignment, assignment_len, "assignment")?;
            let must_rejoin = input::place(must_rejoin, "must_rejoin")?;
            ASSIGNORS.with(assignor.id, |assignor| {
                assignor.on_assignment_bytes(generation, assignment, now_ms)?;
                must_rejoin.write(assignor.must_rejoin());
                Ok(())
            })
        })
    }
}

/// Calls `visit` with the name and value of each counter, such as "rebalance-total".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_assignor_stats(
    assignor: stickyrack_assignor,
    now_ms: u64,
    visit: stickyrack_stat_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let stats = ASSIGNORS.with(assignor.id, |assignor| Ok(assignor.stats(now_ms)))?;
            visit_stats(&stats, visit, context)
        })
    }
}

/// Calls `visit` for each partition in an assignment's bytes, or for none if they are damaged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_read_assignment(
    assignment: *const u8,
    assignment_len: usize,
    visit: stickyrack_partition_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let visit = visitor(visit)?;
            let bytes = input::array(assignment, assignment_len, "assignment")?;
            let partitions = wire::read_assignment(bytes)?.partitions;
            let topics = partitions
                .chunk_by(|a, b| a.0 == b.0)
                .map(|run| Ok((c_string(run[0].0)?, run)))
                .collect::<Result<Vec<_>, Error>>()?;
            for (topic, run) in topics {
                for &(_, partition) in run {
                    visit(context, topic.as_ptr(), partition);
                }
            }
            Ok(())
        })
    }
}

/// Panics while it holds an assignor. For the tests; not in the header.
///
/// cbindgen:ignore
#[doc(hidden)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_private_panic(
    assignor: stickyrack_assignor,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || ASSIGNORS.with(assignor.id, |_| bridge::force_panic())) }
}
