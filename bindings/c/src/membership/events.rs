//! What the application and the driver tell the member.

use stickyrack_core::member::Event;

use super::handle::{lend, stickyrack_membership};
use super::position::stickyrack_position;
use super::settings;
use crate::assign::read_pairs;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_option, stickyrack_span, stickyrack_status};

/// An event that carries nothing.
pub type stickyrack_signal = u32;

/// The time that `stickyrack_membership_poll_times` gave has come. Early is harmless.
pub const STICKYRACK_SIGNAL_TIMEOUT: stickyrack_signal = 1;
/// The application asks for a rebalance.
pub const STICKYRACK_SIGNAL_REJOIN: stickyrack_signal = 2;
/// Rejoin as one that wants nothing, read on until the partitions are revoked, then leave and end.
pub const STICKYRACK_SIGNAL_RETIRE: stickyrack_signal = 3;
/// Hand everything over and end. A static member keeps its place for a session.
pub const STICKYRACK_SIGNAL_STOP: stickyrack_signal = 4;
/// The application puts the generation into transactions. From now on the member joins only with
/// no record in hand, and delivers nothing during a join.
pub const STICKYRACK_SIGNAL_TRANSACTIONAL: stickyrack_signal = 5;
/// Topics may have changed: a fetch met an unknown topic or an offset out of range.
pub const STICKYRACK_SIGNAL_DOUBT: stickyrack_signal = 6;

/// Begins a life. It comes first, and may come again after STICKYRACK_END. `settings` has Kafka's
/// own keys, such as `session.timeout.ms`; docs/member.md lists them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_start(
    membership: stickyrack_membership,
    now_ms: u64,
    settings: *const stickyrack_option,
    setting_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let config = settings::read(&read_pairs(settings, setting_count)?)?;
            membership.handle(now_ms, Event::Start(config))
        })
    }
}

/// The topics to read from now on. With none, the member hands everything over, leaves the group,
/// and waits for another subscription.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_subscribe(
    membership: stickyrack_membership,
    now_ms: u64,
    topics: *const stickyrack_span,
    topic_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let topics = input::array(topics, topic_count, "topics")?.iter();
            let topics = topics.map(|topic| topic.text("a topic's name")).collect::<Result<Vec<_>, _>>()?;
            membership.handle(now_ms, Event::Subscribe(&topics))
        })
    }
}

/// One of the STICKYRACK_SIGNAL events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_signal(
    membership: stickyrack_membership,
    now_ms: u64,
    signal: stickyrack_signal,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let event = match signal {
                STICKYRACK_SIGNAL_TIMEOUT => Event::Timeout,
                STICKYRACK_SIGNAL_REJOIN => Event::Rejoin,
                STICKYRACK_SIGNAL_RETIRE => Event::Retire,
                STICKYRACK_SIGNAL_STOP => Event::Stop,
                STICKYRACK_SIGNAL_TRANSACTIONAL => Event::Transactional,
                STICKYRACK_SIGNAL_DOUBT => Event::Doubt,
                _ => return Err(input::invalid(format!("there is no signal {signal}"))),
            };
            membership.handle(now_ms, event)
        })
    }
}

/// How far the application has got. Call it just before a timeout, `handle_drained` and
/// `handle_commit_finished`. `silent_ms` is for how long the application has given no sign of life:
/// 0 while it waits for records. `finished` says where a successor should start; positions that
/// have not changed may be left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_progress(
    membership: stickyrack_membership,
    now_ms: u64,
    silent_ms: u64,
    finished: *const stickyrack_position,
    finished_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let finished = input::array(finished, finished_count, "finished")?.iter().map(|it| it.read());
            membership.with(|it| {
                lend(&mut it.positions_in, finished, |finished| {
                    it.member.handle(now_ms, Event::Progress { silent_ms, finished })
                })
            })
        })
    }
}

/// Commits what is finished now. STICKYRACK_COMMITTED answers under `token`, unless that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_commit_finished(
    membership: stickyrack_membership,
    now_ms: u64,
    token: u32,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            membership.handle(now_ms, Event::CommitFinished { token: (token != 0).then_some(token) })
        })
    }
}

/// The application's own commit. STICKYRACK_COMMITTED answers under `token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_commit(
    membership: stickyrack_membership,
    now_ms: u64,
    token: u32,
    offsets: *const stickyrack_position,
    offset_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let offsets = input::array(offsets, offset_count, "offsets")?.iter().map(|it| it.read());
            membership.with(|it| {
                lend(&mut it.positions_in, offsets, |offsets| {
                    it.member.handle(now_ms, Event::Commit { token, offsets })
                })
            })
        })
    }
}

/// Answers STICKYRACK_MEASURE with each end offset that was found.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_ends(
    membership: stickyrack_membership,
    now_ms: u64,
    ends: *const stickyrack_position,
    end_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let ends = input::array(ends, end_count, "ends")?.iter().map(|it| it.read());
            membership.with(|it| {
                lend(&mut it.positions_in, ends, |ends| it.member.handle(now_ms, Event::Ends(ends)))
            })
        })
    }
}

/// Answers STICKYRACK_DRAIN: no record of its partitions is in hand any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_drained(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || membership.handle(now_ms, Event::Drained { ticket })) }
}

/// Answers a STICKYRACK_TELL command: the listener has ended. Bringing its failure to the
/// application is the driver's job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_told(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    succeeded: bool,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || membership.handle(now_ms, Event::Told { ticket, succeeded })) }
}
