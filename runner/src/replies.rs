//! Kafka's replies as the member's events.

use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{
    DescribeGroupsResponse, JoinGroupResponse, MetadataResponse, OffsetCommitResponse, OffsetFetchResponse,
    SyncGroupResponse,
};
use stickyrack_core::member::{Body, Description, Joined, Metadata, Peer, Position, TopicMetadata};
use stickyrack_core::wire::ErrorCode;

/// Waits for the reply to a request that has been sent.
pub(crate) type Awaited = Box<dyn FnOnce() -> stickyrack_cluster::Result<Reply> + Send>;

pub(crate) enum Reply {
    Code(i16),
    Join(JoinGroupResponse),
    Sync(SyncGroupResponse),
    Commit(OffsetCommitResponse),
    Offsets(OffsetFetchResponse),
    Metadata(MetadataResponse),
    Describe(DescribeGroupsResponse),
}

impl Reply {
    pub fn with_body<T>(&self, take: impl FnOnce(i16, Body) -> T) -> T {
        match self {
            Self::Code(code) => take(*code, Body::None),
            Self::Join(reply) => take(reply.error_code, Body::Join(joined(reply))),
            Self::Sync(reply) => take(reply.error_code, Body::Sync(&reply.assignment)),
            Self::Commit(reply) => {
                let results = reply.topics.iter().flat_map(|topic| {
                    let name = topic.name.as_str();
                    topic
                        .partitions
                        .iter()
                        .map(move |it| (Position::new(name, it.partition_index, -1), it.error_code))
                });
                take(0, Body::Offsets(&results.collect::<Vec<_>>()))
            }
            Self::Offsets(reply) => {
                let results = reply.topics.iter().flat_map(|topic| {
                    topic.partitions.iter().map(|it| {
                        let at = Position::new(topic.name.as_str(), it.partition_index, it.committed_offset);
                        let (leader_epoch, metadata) = (it.committed_leader_epoch, it.metadata.as_deref());
                        (Position { leader_epoch, metadata, ..at }, it.error_code)
                    })
                });
                take(reply.error_code, Body::Offsets(&results.collect::<Vec<_>>()))
            }
            Self::Metadata(reply) => {
                let racks =
                    reply.brokers.iter().filter_map(|it| Some((it.node_id.0, it.rack.as_ref()?.to_string())));
                let topics = reply.topics.iter().filter_map(topic).collect();
                take(0, Body::Metadata(Metadata { racks: racks.collect(), topics }))
            }
            Self::Describe(reply) => {
                let Some(group) = reply.groups.first() else {
                    return take(ErrorCode::UnknownServerError.code(), Body::None);
                };
                let members = group.members.iter().map(|it| Peer {
                    member_id: it.member_id.to_string(),
                    instance_id: it.group_instance_id.as_ref().map(ToString::to_string),
                    subscription: it.member_metadata.to_vec(),
                    assignment: it.member_assignment.to_vec(),
                });
                let is_stable = group.group_state.as_str() == "Stable";
                take(group.error_code, Body::Group(Description { is_stable, members: members.collect() }))
            }
        }
    }
}

fn joined(reply: &JoinGroupResponse) -> Joined {
    let members = reply.members.iter().map(|it| Peer {
        member_id: it.member_id.to_string(),
        instance_id: it.group_instance_id.as_ref().map(ToString::to_string),
        subscription: it.metadata.to_vec(),
        assignment: Vec::new(),
    });
    Joined {
        generation: reply.generation_id,
        member_id: reply.member_id.to_string(),
        leader: reply.leader.to_string(),
        protocol: reply.protocol_name.as_deref().unwrap_or_default().into(),
        skip_assignment: reply.skip_assignment,
        members: members.collect(),
    }
}

fn topic(topic: &MetadataResponseTopic) -> Option<TopicMetadata> {
    // A broker lists partitions in any order.
    let mut partitions: Vec<_> = topic.partitions.iter().collect();
    partitions.sort_unstable_by_key(|it| it.partition_index);
    let replicas = partitions.into_iter().flat_map(|it| {
        std::iter::once(it.replica_nodes.len() as i32).chain(it.replica_nodes.iter().map(|broker| broker.0))
    });
    Some(TopicMetadata {
        name: topic.name.as_ref()?.to_string(),
        code: topic.error_code,
        id: topic.topic_id.as_u128(),
        replicas: replicas.collect(),
    })
}
