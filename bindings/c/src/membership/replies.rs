//! What became of the member's requests. Fields mean what they mean in Kafka's protocol guide.

use stickyrack_core::Error;
use stickyrack_core::coordinator::State;
use stickyrack_core::member::{Body, Description, Event, Joined, Metadata, Peer, TopicMetadata};

use super::handle::{lend, stickyrack_membership};
use super::position::stickyrack_position;
use crate::coordinator::{
    stickyrack_description, stickyrack_identity, stickyrack_join_reply, stickyrack_kafka_error,
};
use crate::status::call;
use crate::{input, stickyrack_buffer, stickyrack_span, stickyrack_status};

/// One partition in the answer to OffsetFetch or OffsetCommit.
#[repr(C)]
pub struct stickyrack_offset_result {
    pub position: stickyrack_position,
    pub error: stickyrack_kafka_error,
}

/// A broker in the answer to Metadata.
#[repr(C)]
pub struct stickyrack_broker {
    pub id: i32,
    pub rack: stickyrack_span,
}

/// The brokers that hold a partition, the preferred leader first.
#[repr(C)]
pub struct stickyrack_partition_metadata {
    pub replicas: *const i32,
    pub replica_count: usize,
}

/// A topic in the answer to Metadata.
#[repr(C)]
pub struct stickyrack_topic_metadata {
    pub name: stickyrack_span,
    pub error: stickyrack_kafka_error,
    /// All zero if the broker gives none.
    pub id: [u8; 16],
    /// In order of their numbers, which need not be the broker's order.
    pub partitions: *const stickyrack_partition_metadata,
    pub partition_count: usize,
}

impl stickyrack_topic_metadata {
    unsafe fn read(&self) -> Result<TopicMetadata, Error> {
        // SAFETY: the header's conventions.
        unsafe {
            let mut replicas = Vec::new();
            for partition in input::array(self.partitions, self.partition_count, "partitions")? {
                let brokers = input::array(partition.replicas, partition.replica_count, "replicas")?;
                let count = brokers.len().try_into();
                replicas.push(count.map_err(|_| input::invalid("a partition has too many replicas".into()))?);
                replicas.extend(brokers);
            }
            let name = self.name.text("a topic's name")?.into();
            Ok(TopicMetadata { name, code: self.error, id: u128::from_be_bytes(self.id), replicas })
        }
    }
}

unsafe fn read_peer(
    member: stickyrack_identity,
    metadata: stickyrack_span,
    assignment: stickyrack_span,
) -> Result<Peer, Error> {
    // SAFETY: the header's conventions.
    unsafe {
        let member = member.read()?;
        Ok(Peer {
            member_id: member.member_id.into(),
            instance_id: member.instance_id.map(Into::into),
            subscription: metadata.bytes("a member's metadata")?.into(),
            assignment: assignment.bytes("a member's assignment")?.into(),
        })
    }
}

/// The answer to Heartbeat or LeaveGroup, or one code for a whole OffsetCommit. Also the error of
/// any request for which the broker refused to name the coordinator or to authenticate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    code: stickyrack_kafka_error,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe { call(error, || membership.handle(now_ms, Event::Reply { ticket, code, body: Body::None })) }
}

/// The answer to JoinGroup, with or without an error. Its `token` is not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_join_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    reply: *const stickyrack_join_reply,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let reply = input::one(reply, "reply")?;
            let members = input::array(reply.members, reply.member_count, "members")?.iter();
            let members = members.map(|it| read_peer(it.member, it.metadata, stickyrack_span::default()));
            let body = Body::Join(Joined {
                generation: reply.generation,
                member_id: reply.member_id.text("member_id")?.into(),
                leader: reply.leader.text("leader")?.into(),
                protocol: reply.protocol_name.text("protocol_name")?.into(),
                skip_assignment: reply.skip_assignment,
                members: members.collect::<Result<_, _>>()?,
            });
            membership.handle(now_ms, Event::Reply { ticket, code: reply.error, body })
        })
    }
}

/// The answer to SyncGroup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_sync_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    code: stickyrack_kafka_error,
    assignment: stickyrack_span,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let body = Body::Sync(assignment.bytes("assignment")?);
            membership.handle(now_ms, Event::Reply { ticket, code, body })
        })
    }
}

/// The answer to OffsetFetch or OffsetCommit. `code` is the top-level error, if the version has
/// one. For a commit, partitions without an error may be left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_offsets_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    code: stickyrack_kafka_error,
    results: *const stickyrack_offset_result,
    result_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let results = input::array(results, result_count, "results")?.iter();
            let results = results.map(|it| Ok((it.position.read()?, it.error)));
            membership.with(|it| {
                lend(&mut it.results_in, results, |results| {
                    it.member.handle(now_ms, Event::Reply { ticket, code, body: Body::Offsets(results) })
                })
            })
        })
    }
}

/// The answer to Metadata.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_metadata_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    brokers: *const stickyrack_broker,
    broker_count: usize,
    topics: *const stickyrack_topic_metadata,
    topic_count: usize,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let mut metadata = Metadata::default();
            for broker in input::array(brokers, broker_count, "brokers")? {
                let rack = broker.rack.nullable_text("a broker's rack")?;
                metadata.racks.extend(rack.map(|rack| (broker.id, rack.into())));
            }
            for topic in input::array(topics, topic_count, "topics")? {
                metadata.topics.push(topic.read()?);
            }
            membership.handle(now_ms, Event::Reply { ticket, code: 0, body: Body::Metadata(metadata) })
        })
    }
}

/// The answer to DescribeGroups, with its one group's error. Only `state` is read, and each
/// member's ids, `metadata` and `assignment`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_describe_reply(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    code: stickyrack_kafka_error,
    group: *const stickyrack_description,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || {
            let group = input::one(group, "group")?;
            let members = input::array(group.members, group.member_count, "members")?.iter();
            let members = members.map(|it| read_peer(it.member, it.metadata, it.assignment));
            let body = Body::Group(Description {
                is_stable: group.state.text("state")? == State::Stable.name(),
                members: members.collect::<Result<_, _>>()?,
            });
            membership.handle(now_ms, Event::Reply { ticket, code, body })
        })
    }
}

/// A request got no answer, for whatever cause. `cause` goes into the log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn stickyrack_membership_handle_failure(
    membership: stickyrack_membership,
    now_ms: u64,
    ticket: u32,
    cause: stickyrack_span,
    error: *mut stickyrack_buffer,
) -> stickyrack_status {
    // SAFETY: the header's conventions.
    unsafe {
        call(error, || membership.handle(now_ms, Event::Failed { ticket, cause: cause.text("cause")? }))
    }
}
