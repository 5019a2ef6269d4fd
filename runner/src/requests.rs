//! The member's requests as Kafka's, in the newest version that the broker has.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    DescribeGroupsRequest, GroupId, HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, MetadataRequest,
    OffsetCommitRequest, OffsetFetchRequest, SyncGroupRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;
use stickyrack_cluster::{Connection, Result};
use stickyrack_core::member::{Position, Request};

use crate::replies::{Awaited, Reply};

/// The member keeps each request's deadline, and hangs up when it passes.
const NO_DEADLINE: Duration = Duration::from_secs(30 * 24 * 3600);
const PROTOCOL_TYPE: &str = "consumer";

/// What every request of one member has in common.
pub(crate) struct Sender {
    pub group: String,
    pub instance_id: Option<String>,
    pub also_offers: Vec<&'static str>,
}

impl Sender {
    pub fn send(&self, connection: &Arc<Connection>, request: Request) -> Result<Awaited> {
        let group = GroupId(text(&self.group));
        let instance_id = self.instance_id.as_deref().map(text);
        // A static member must not pass for a dynamic one on a broker that is too old for it.
        let oldest = |dynamic, fixed| if self.instance_id.is_some() { fixed } else { dynamic };
        match request {
            Request::Join { member_id, session_ms, rebalance_ms, reason, protocol, subscription, .. } => {
                let offer = |name: &&str| {
                    JoinGroupRequestProtocol::default()
                        .with_name(text(name))
                        .with_metadata(subscription.clone().into())
                };
                let request = JoinGroupRequest::default()
                    .with_group_id(group)
                    .with_session_timeout_ms(session_ms)
                    .with_rebalance_timeout_ms(rebalance_ms)
                    .with_member_id(text(&member_id))
                    .with_group_instance_id(instance_id)
                    .with_protocol_type(text(PROTOCOL_TYPE))
                    .with_protocols([protocol].iter().chain(&self.also_offers).map(offer).collect());
                let build = |version| request.with_reason((version >= 8).then(|| text(reason)));
                post(connection, oldest(1, 5)..=9, build, Reply::Join)
            }
            Request::Sync { identity, protocol, assignments } => {
                let assignments = assignments.into_iter().flatten().map(|(member_id, bytes)| {
                    SyncGroupRequestAssignment::default()
                        .with_member_id(member_id.into())
                        .with_assignment(bytes.into())
                });
                let request = SyncGroupRequest::default()
                    .with_group_id(group)
                    .with_generation_id(identity.generation)
                    .with_member_id(text(&identity.member_id))
                    .with_group_instance_id(instance_id)
                    .with_assignments(assignments.collect());
                let build = |version| match version {
                    5.. => request
                        .with_protocol_type(Some(text(PROTOCOL_TYPE)))
                        .with_protocol_name(Some(protocol.into())),
                    _ => request,
                };
                post(connection, oldest(0, 3)..=5, build, Reply::Sync)
            }
            Request::Heartbeat(identity) => {
                let request = HeartbeatRequest::default()
                    .with_group_id(group)
                    .with_generation_id(identity.generation)
                    .with_member_id(text(&identity.member_id))
                    .with_group_instance_id(instance_id);
                post(connection, oldest(0, 3)..=4, |_| request, |reply| Reply::Code(reply.error_code))
            }
            Request::Leave { member_id, reason } => {
                let request = LeaveGroupRequest::default().with_group_id(group);
                let member = MemberIdentity::default()
                    .with_member_id(text(&member_id))
                    .with_group_instance_id(instance_id);
                let build = |version| match version {
                    3.. => {
                        request.with_members(vec![member.with_reason((version >= 5).then(|| text(reason)))])
                    }
                    _ => request.with_member_id(text(&member_id)),
                };
                post(connection, oldest(0, 3)..=5, build, |reply| Reply::Code(reply.error_code))
            }
            Request::Commit { identity, offsets } => {
                let request = OffsetCommitRequest::default()
                    .with_group_id(group)
                    .with_generation_id_or_member_epoch(identity.generation)
                    .with_member_id(text(&identity.member_id))
                    .with_group_instance_id(instance_id);
                let build = |version| request.with_topics(commit_topics(&offsets, version));
                post(connection, oldest(2, 7)..=8, build, Reply::Commit)
            }
            Request::Offsets(partitions) => {
                let topics = by_topic(&partitions).map(|(name, run)| {
                    let indexes = run.iter().map(|it| it.partition).collect();
                    OffsetFetchRequestTopic::default().with_name(name).with_partition_indexes(indexes)
                });
                let request =
                    OffsetFetchRequest::default().with_group_id(group).with_topics(Some(topics.collect()));
                post(connection, 2..=7, |version| request.with_require_stable(version >= 7), Reply::Offsets)
            }
            Request::Metadata(topics) => {
                let request = metadata_request(topics.iter().map(|it| &**it));
                post(connection, 4..=12, |_| request, Reply::Metadata)
            }
            Request::Describe => {
                let request = DescribeGroupsRequest::default().with_groups(vec![group]);
                post(connection, 0..=5, |_| request, Reply::Describe)
            }
        }
    }
}

pub(crate) fn metadata_request<'a>(topics: impl Iterator<Item = &'a str>) -> MetadataRequest {
    let topics = topics.map(|name| MetadataRequestTopic::default().with_name(Some(TopicName(text(name)))));
    MetadataRequest::default().with_topics(Some(topics.collect())).with_allow_auto_topic_creation(false)
}

fn commit_topics(offsets: &[Position], version: i16) -> Vec<OffsetCommitRequestTopic> {
    let partition = |it: &Position| {
        OffsetCommitRequestPartition::default()
            .with_partition_index(it.partition)
            .with_committed_offset(it.offset)
            .with_committed_leader_epoch(if version >= 6 { it.leader_epoch } else { -1 })
            .with_committed_metadata(Some(text(it.metadata.as_deref().unwrap_or_default())))
    };
    let topic = |(name, run): (TopicName, &[Position])| {
        OffsetCommitRequestTopic::default()
            .with_name(name)
            .with_partitions(run.iter().map(partition).collect())
    };
    by_topic(offsets).map(topic).collect()
}

fn post<R: stickyrack_cluster::Request + 'static>(
    connection: &Arc<Connection>,
    versions: RangeInclusive<i16>,
    build: impl FnOnce(i16) -> R,
    wrap: fn(R::Response) -> Reply,
) -> Result<Awaited> {
    let (version, deadline) = (connection.version::<R>(versions)?, Instant::now() + NO_DEADLINE);
    let pending = connection.send(&build(version), version, deadline)?;
    let connection = connection.clone();
    Ok(Box::new(move || connection.receive(pending, deadline).map(wrap)))
}

fn by_topic(sorted: &[Position]) -> impl Iterator<Item = (TopicName, &[Position])> {
    sorted.chunk_by(|left, right| left.topic == right.topic).map(|run| (TopicName(text(&run[0].topic)), run))
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}
