//! What the member tells its driver. A command is taken under the lock, and visited without it.

use std::ffi::c_void;
use std::sync::Arc;
use std::{mem, ptr};

use stickyrack_core::ErrorKind;
use stickyrack_core::member::{Change, Command, Identity, Lane, Level, Position, Request};

use self::stickyrack_command_kind::*;
use super::handle::stickyrack_membership;
use super::position::stickyrack_position;
use crate::assignor::visitor;
use crate::coordinator::{stickyrack_kafka_error, stickyrack_named_bytes};
use crate::status::call;
use crate::{stickyrack_buffer, stickyrack_span, stickyrack_status};

/// What a command asks, with the fields that it fills. The numbers never change.
///
/// Each STICKYRACK_SEND has a `ticket` and a `lane`. Send it once, to the coordinator, adding the
/// group id and the instance id. Answer with its reply or with `handle_failure`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum stickyrack_command_kind {
    /// JoinGroup up to version 9: `member_id`, both timeouts, and the reason in `text`. Offer
    /// `protocol` with `subscription` first, then any stock protocols for `topics`.
    STICKYRACK_SEND_JOIN = 1,
    /// SyncGroup: `member_id`, `generation`, `protocol`, and `assignments` or `must_assign`.
    STICKYRACK_SEND_SYNC = 2,
    /// Heartbeat: `member_id`, `generation`.
    STICKYRACK_SEND_HEARTBEAT = 3,
    /// LeaveGroup: `member_id`, and the reason in `text`.
    STICKYRACK_SEND_LEAVE = 4,
    /// OffsetCommit: `member_id`, `generation`, and `positions` sorted by topic.
    STICKYRACK_SEND_COMMIT = 5,
    /// OffsetFetch for `positions`, sorted by topic. Ask for stable offsets, which takes version 7.
    STICKYRACK_SEND_OFFSET_FETCH = 6,
    /// Metadata for `topics`. Create none. Topic ids take version 10.
    STICKYRACK_SEND_METADATA = 7,
    /// DescribeGroups for this group. Instance ids take version 4.
    STICKYRACK_SEND_DESCRIBE = 8,
    /// Close the connection of `lane`, or give up making it: `find_again`. Its requests need no answer.
    STICKYRACK_HANG_UP = 9,
    /// `positions` are assigned, at these committed offsets; with -1 the reset policy applies. The
    /// application may seek and pause them. Deliver nothing yet.
    STICKYRACK_HOLD = 10,
    /// Call the listener for `positions`, and answer `ticket` with `handle_told`.
    STICKYRACK_TELL_ASSIGNED = 11,
    /// The same. Each offset is where the finished records end, and commits still succeed.
    STICKYRACK_TELL_REVOKED = 12,
    /// The same. Commits for them fail.
    STICKYRACK_TELL_LOST = 13,
    /// Begin to deliver `positions`. A seek since STICKYRACK_HOLD overrules the offset.
    STICKYRACK_START = 14,
    /// Deliver no further record of `positions`, from a buffer either: `is_lost`.
    STICKYRACK_HALT = 15,
    /// Wait until no record of `positions` is in hand, report progress, and answer `ticket` with
    /// `handle_drained`. Several may be open.
    STICKYRACK_DRAIN = 16,
    /// `positions` are no longer assigned. Drop their seeks and buffers, and report no more progress.
    STICKYRACK_FORGET = 17,
    /// The commit that carried `token` has ended with `code`.
    STICKYRACK_COMMITTED = 18,
    /// A join begins, for the reason in `text`.
    STICKYRACK_REBALANCING = 19,
    /// This member has assigned the group: log `stickyrack_membership_report`.
    STICKYRACK_LED = 20,
    /// A round has ended: `member_id`, `generation`, `leader`, `protocol`, and in `positions` all
    /// that the member reads.
    STICKYRACK_JOINED = 21,
    /// The member has its share, and no further round is due for it.
    STICKYRACK_SETTLED = 22,
    /// A line for the log: `text`, `is_warning`.
    STICKYRACK_LOG = 23,
    /// It holds nothing and has left the group, as a subscription to no topics asked.
    STICKYRACK_LEFT = 24,
    /// The last command. If the member ended by itself, `text` is not null, and with `code` says why.
    STICKYRACK_END = 25,
    /// Look up the end offsets of `positions`, which need not be assigned, and answer with one
    /// `handle_ends` or not at all. Only under `balance=load`, once a window.
    STICKYRACK_MEASURE = 26,
}

/// A broker answers one connection's requests in order, and holds JoinGroup and SyncGroup until the
/// others are ready. So each lane is a connection of its own, which no fetch shares.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum stickyrack_lane {
    /// Everything but JoinGroup and SyncGroup. Several requests may be in flight.
    STICKYRACK_LANE_PROMPT = 0,
    /// JoinGroup and SyncGroup. The client's own request timeout must not apply.
    STICKYRACK_LANE_JOIN = 1,
}

/// One command. The fields that its kind does not name are zero. Later releases may add fields.
#[repr(C)]
pub struct stickyrack_command {
    pub kind: stickyrack_command_kind,
    /// Ties an answer to this command. A late or second answer is ignored.
    pub ticket: u32,
    pub lane: stickyrack_lane,
    pub member_id: stickyrack_span,
    pub generation: i32,
    pub positions: *const stickyrack_position,
    pub position_count: usize,
    pub topics: *const stickyrack_span,
    pub topic_count: usize,
    pub protocol: stickyrack_span,
    pub subscription: stickyrack_span,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub assignments: *const stickyrack_named_bytes,
    pub assignment_count: usize,
    pub leader: stickyrack_span,
    pub text: stickyrack_span,
    pub token: u32,
    pub code: stickyrack_kafka_error,
    /// This member leads under a stock protocol. Run that assignor, on the members of the last
    /// JoinGroup and the last metadata.
    pub must_assign: bool,
    /// The next connection starts by asking a broker that is known to answer where the coordinator is.
    pub find_again: bool,
    /// Others may be reading already, so cut a batch short if the client can.
    pub is_lost: bool,
    pub is_warning: bool,
}

pub type stickyrack_command_visitor =
    Option<unsafe extern "C" fn(context: *mut c_void, command: *const stickyrack_command)>;

/// The arrays that one command points to.
#[derive(Default)]
struct Arrays {
    positions: Vec<stickyrack_position>,
    topics: Vec<stickyrack_span>,
    assignments: Vec<stickyrack_named_bytes>,
}

impl Arrays {
    fn add_positions(&mut self, positions: &[Position]) {
        self.positions.extend(positions.iter().map(stickyrack_position::of));
    }

    fn add_topics(&mut self, topics: &[Arc<str>]) {
        self.topics.extend(topics.iter().map(|topic| stickyrack_span::of(&**topic)));
    }
}

/// Rust's pointer to nothing is not one that C may pass on.
fn array<T>(items: &[T]) -> (*const T, usize) {
    (if items.is_empty() { ptr::null() } else { items.as_ptr() }, items.len())
}

fn lane_of(lane: Lane) -> stickyrack_lane {
    match lane {
        Lane::Prompt => stickyrack_lane::STICKYRACK_LANE_PROMPT,
        Lane::Join => stickyrack_lane::STICKYRACK_LANE_JOIN,
    }
}

impl stickyrack_command {
    /// It points into `command` and `arrays`.
    fn of(command: &Command, arrays: &mut Arrays) -> Self {
        let none = stickyrack_span::default();
        let mut view = Self {
            kind: STICKYRACK_END,
            ticket: 0,
            lane: lane_of(Lane::Prompt),
            member_id: none,
            generation: 0,
            positions: ptr::null(),
            position_count: 0,
            topics: ptr::null(),
            topic_count: 0,
            protocol: none,
            subscription: none,
            session_timeout_ms: 0,
            rebalance_timeout_ms: 0,
            assignments: ptr::null(),
            assignment_count: 0,
            leader: none,
            text: none,
            token: 0,
            code: 0,
            must_assign: false,
            find_again: false,
            is_lost: false,
            is_warning: false,
        };
        view.kind = view.fill(command, arrays);
        (view.positions, view.position_count) = array(&arrays.positions);
        (view.topics, view.topic_count) = array(&arrays.topics);
        (view.assignments, view.assignment_count) = array(&arrays.assignments);
        view
    }

    fn identify(&mut self, identity: &Identity) {
        (self.member_id, self.generation) = (stickyrack_span::of(&*identity.member_id), identity.generation);
    }

    fn fill(&mut self, command: &Command, arrays: &mut Arrays) -> stickyrack_command_kind {
        let mut on = |positions: &[Position], kind| {
            arrays.add_positions(positions);
            kind
        };
        match command {
            Command::Send { ticket, request } => {
                (self.ticket, self.lane) = (*ticket, lane_of(request.lane()));
                self.fill_request(request, arrays)
            }
            Command::HangUp { lane, find_again } => {
                (self.lane, self.find_again) = (lane_of(*lane), *find_again);
                STICKYRACK_HANG_UP
            }
            Command::Hold(positions) => on(positions, STICKYRACK_HOLD),
            Command::Tell { ticket, change, partitions } => {
                self.ticket = *ticket;
                match change {
                    Change::Assigned => on(partitions, STICKYRACK_TELL_ASSIGNED),
                    Change::Revoked => on(partitions, STICKYRACK_TELL_REVOKED),
                    Change::Lost => on(partitions, STICKYRACK_TELL_LOST),
                }
            }
            Command::Start(positions) => on(positions, STICKYRACK_START),
            Command::Halt { partitions, is_lost } => {
                self.is_lost = *is_lost;
                on(partitions, STICKYRACK_HALT)
            }
            Command::Drain { ticket, partitions } => {
                self.ticket = *ticket;
                on(partitions, STICKYRACK_DRAIN)
            }
            Command::Forget(positions) => on(positions, STICKYRACK_FORGET),
            Command::Committed { token, code } => {
                (self.token, self.code) = (*token, *code);
                STICKYRACK_COMMITTED
            }
            Command::Rebalancing { reason } => {
                self.text = stickyrack_span::of(reason);
                STICKYRACK_REBALANCING
            }
            Command::Led => STICKYRACK_LED,
            Command::Joined { identity, leader, protocol, partitions } => {
                self.identify(identity);
                (self.leader, self.protocol) = (stickyrack_span::of(leader), stickyrack_span::of(protocol));
                on(partitions, STICKYRACK_JOINED)
            }
            Command::Settled => STICKYRACK_SETTLED,
            Command::Log { level, line } => {
                (self.is_warning, self.text) = (*level == Level::Warning, stickyrack_span::of(line));
                STICKYRACK_LOG
            }
            Command::Left => STICKYRACK_LEFT,
            Command::Measure(positions) => on(positions, STICKYRACK_MEASURE),
            Command::Turn => unreachable!("the C interface starts no workers"),
            Command::End(failure) => {
                if let Some(failure) = failure {
                    (self.code, self.text) = (failure.code, stickyrack_span::of(&failure.message));
                }
                STICKYRACK_END
            }
        }
    }

    fn fill_request(&mut self, request: &Request, arrays: &mut Arrays) -> stickyrack_command_kind {
        match request {
            Request::Join { member_id, session_ms, rebalance_ms, reason, protocol, subscription, topics } => {
                self.member_id = stickyrack_span::of(&**member_id);
                (self.session_timeout_ms, self.rebalance_timeout_ms) = (*session_ms, *rebalance_ms);
                self.text = stickyrack_span::of(reason);
                self.protocol = stickyrack_span::of(protocol);
                self.subscription = stickyrack_span::of(subscription);
                arrays.add_topics(topics);
                STICKYRACK_SEND_JOIN
            }
            Request::Sync { identity, protocol, assignments } => {
                self.identify(identity);
                (self.protocol, self.must_assign) = (stickyrack_span::of(protocol), assignments.is_none());
                arrays.assignments.extend(assignments.iter().flatten().map(|(member_id, bytes)| {
                    stickyrack_named_bytes {
                        name: stickyrack_span::of(member_id),
                        bytes: stickyrack_span::of(bytes),
                    }
                }));
                STICKYRACK_SEND_SYNC
            }
            Request::Heartbeat(identity) => {
                self.identify(identity);
                STICKYRACK_SEND_HEARTBEAT
            }
            Request::Leave { member_id, reason } => {
                (self.member_id, self.text) =
                    (stickyrack_span::of(&**member_id), stickyrack_span::of(reason));
                STICKYRACK_SEND_LEAVE
            }
            Request::Commit { identity, offsets } => {
                self.identify(identity);
                arrays.add_positions(offsets);
                STICKYRACK_SEND_COMMIT
            }
            Request::Offsets(positions) => {
                arrays.add_positions(positions);
                STICKYRACK_SEND_OFFSET_FETCH
            }
            Request::Metadata(topics) => {
                arrays.add_topics(topics);
                STICKYRACK_SEND_METADATA
            }
            Request::Describe => STICKYRACK_SEND_DESCRIBE,
        }
    }
}

/// Visits the member's commands in order, until it has none. Call it after every event, from one
/// thread at a time. The visitor may pass events to the member, whose commands then come in this
/// same call, and may free it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_poll_commands(
    membership: stickyrack_membership,
    visit: stickyrack_command_visitor,
    context: *mut c_void,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let visit = visitor(visit)?;
            let mut positions = membership.with(|it| Ok(mem::take(&mut it.positions_out)))?;
            loop {
                let next = membership.with(|it| {
                    let command = it.member.poll_command();
                    if command.is_none() {
                        it.positions_out = mem::take(&mut positions);
                    }
                    Ok(command)
                });
                let command = match next {
                    Ok(Some(command)) => command,
                    Err(failure) if failure.kind() != ErrorKind::Closed => return Err(failure),
                    _ => return Ok(()),
                };
                let mut arrays = Arrays { positions, ..Arrays::default() };
                visit(context, &stickyrack_command::of(&command, &mut arrays));
                positions = arrays.positions;
                positions.clear();
            }
        })
    }
}
