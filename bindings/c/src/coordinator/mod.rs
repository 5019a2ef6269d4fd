//! The coordinator's handle, and the requests that go into it.

mod outputs;
mod types;

use stickyrack_core::Error;
use stickyrack_core::coordinator::{Config, Coordinator, JoinRequest, Protocol, SyncRequest};

pub use outputs::*;
pub use types::*;

use crate::assign::read_pairs;
use crate::handles::Handles;
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_option, stickyrack_span, stickyrack_status};

static COORDINATORS: Handles<Coordinator> = Handles::new("coordinator");

/// One group's coordinator: Kafka's classic group protocol as a state machine.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct stickyrack_coordinator {
    pub id: u64,
}

impl stickyrack_coordinator {
    fn with<T>(self, work: impl FnOnce(&mut Coordinator) -> T) -> Result<T, Error> {
        COORDINATORS.with(self.id, |group| Ok(work(group)))
    }
}

unsafe fn read_named<'a>(
    items: *const stickyrack_named_bytes,
    count: usize,
    name: &str,
) -> Result<Vec<(&'a str, &'a [u8])>, Error> {
    // SAFETY: the header's conventions.
    unsafe {
        let items = input::array(items, count, name)?.iter();
        items.map(|item| Ok((item.name.text(name)?, item.bytes.bytes(name)?))).collect()
    }
}

/// Makes an empty group. `settings` has Kafka's own keys, such as `group.max.size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_new(
    settings: *const stickyrack_option,
    setting_count: usize,
    coordinator: *mut stickyrack_coordinator,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let coordinator = input::output(coordinator, "coordinator")?;
            let config = Config::parse(read_pairs(settings, setting_count)?)?;
            coordinator.id = COORDINATORS.insert(Coordinator::new(config)?);
            Ok(())
        })
    }
}

/// Makes a group that goes on exactly where a snapshot was taken. A damaged snapshot is
/// STICKYRACK_INVALID_INPUT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_restore(
    snapshot: *const u8,
    snapshot_len: usize,
    coordinator: *mut stickyrack_coordinator,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let coordinator = input::output(coordinator, "coordinator")?;
            let snapshot = input::array(snapshot, snapshot_len, "snapshot")?;
            coordinator.id = COORDINATORS.insert(Coordinator::restore(snapshot)?);
            Ok(())
        })
    }
}

/// Frees a coordinator. A second call does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn stickyrack_coordinator_free(coordinator: stickyrack_coordinator) {
    COORDINATORS.remove(coordinator.id);
}

/// JoinGroup, answered through `stickyrack_coordinator_poll_replies` under `token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_join(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    token: u64,
    request: *const stickyrack_join_request,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let request = input::one(request, "request")?;
            let protocols = read_named(request.protocols, request.protocol_count, "protocols")?;
            let request = JoinRequest {
                version: request.version,
                member: request.member.read()?,
                client_id: request.client_id.text("client_id")?,
                client_host: request.client_host.text("client_host")?,
                session_timeout_ms: request.session_timeout_ms,
                rebalance_timeout_ms: request.rebalance_timeout_ms,
                protocol_type: request.protocol_type.text("protocol_type")?,
                protocols: &Vec::from_iter(
                    protocols.iter().map(|&(name, metadata)| Protocol { name, metadata }),
                ),
                reason: request.reason.nullable_text("reason")?,
            };
            coordinator.with(|group| group.handle_join(now_ms, token, &request))
        })
    }
}

/// SyncGroup, answered through `stickyrack_coordinator_poll_replies` under `token`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_sync(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    token: u64,
    request: *const stickyrack_sync_request,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let request = input::one(request, "request")?;
            let request = SyncRequest {
                member: request.member.read()?,
                generation: request.generation,
                protocol_type: request.protocol_type.nullable_text("protocol_type")?,
                protocol_name: request.protocol_name.nullable_text("protocol_name")?,
                assignments: &read_named(request.assignments, request.assignment_count, "assignments")?,
            };
            coordinator.with(|group| group.handle_sync(now_ms, token, &request))
        })
    }
}

/// Heartbeat. It allocates nothing, unless a deadline has passed and the group changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_heartbeat(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    member: stickyrack_identity,
    generation: i32,
    answer: *mut stickyrack_kafka_error,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let (answer, member) = (input::output(answer, "answer")?, member.read()?);
            *answer = coordinator.with(|group| group.handle_heartbeat(now_ms, member, generation))?.code();
            Ok(())
        })
    }
}

/// Whether an OffsetCommit, or with `transactional` a TxnOffsetCommit, may be stored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_commit(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    member: stickyrack_identity,
    generation: i32,
    transactional: bool,
    answer: *mut stickyrack_kafka_error,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let (answer, member) = (input::output(answer, "answer")?, member.read()?);
            let code =
                coordinator.with(|group| group.handle_commit(now_ms, member, generation, transactional))?;
            *answer = code.code();
            Ok(())
        })
    }
}

/// LeaveGroup. `answers` gets a code for each member. An empty member id goes by instance id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_leave(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    members: *const stickyrack_identity,
    member_count: usize,
    reason: stickyrack_span,
    answers: *mut stickyrack_kafka_error,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let answers = input::outputs(answers, member_count, "answers")?;
            let members = input::array(members, member_count, "members")?.iter();
            let members = members.map(|member| member.read()).collect::<Result<Vec<_>, _>>()?;
            let reason = reason.nullable_text("reason")?;
            let codes = coordinator.with(|group| group.handle_leave(now_ms, &members, reason))?;
            answers.iter_mut().zip(codes).for_each(|(answer, code)| *answer = code.code());
            Ok(())
        })
    }
}

/// DeleteGroups: an empty group becomes dead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_delete(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    answer: *mut stickyrack_kafka_error,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let answer = input::output(answer, "answer")?;
            *answer = coordinator.with(|group| group.handle_delete(now_ms))?.code();
            Ok(())
        })
    }
}

/// Acts on every deadline up to `now_ms`. Every request does this first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_timeout(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || coordinator.with(|group| group.handle_timeout(now_ms))) }
}

/// Takes over after a restore: deadlines start again, and waiting tokens are forgotten.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_coordinator_handle_failover(
    coordinator: stickyrack_coordinator,
    now_ms: u64,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || coordinator.with(|group| group.handle_failover(now_ms))) }
}
