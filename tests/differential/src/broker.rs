//! Kafka's side. A broker serves a connection one request at a time, so each request that waits
//! has a connection to itself.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{self as kafka, ApiKey, GroupId, RequestHeader, ResponseHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use crate::Result;
use crate::request::{Answer, Join, Member, Request, Sender, Sync};

const PATIENCE: Duration = Duration::from_secs(60);

type Decoder = Box<dyn FnOnce(&[u8]) -> Result<Answer>>;

/// A request on its way, and how to read its response.
struct Call {
    connection: TcpStream,
    decode: Decoder,
}

pub struct Broker {
    address: String,
    group: GroupId,
    topic: TopicName,
    idle: Vec<TcpStream>,
    calls: BTreeMap<u64, Call>,
}

fn text(value: &str) -> StrBytes {
    value.to_owned().into()
}

fn string(value: Option<StrBytes>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn ids(sender: &Sender) -> (StrBytes, Option<StrBytes>) {
    (text(&sender.id.broker), sender.instance_id.as_deref().map(text))
}

fn call<Q: Encodable + HeaderVersion, R: Decodable + HeaderVersion + 'static>(
    mut connection: TcpStream,
    client_id: &str,
    (key, version): (ApiKey, i16),
    request: Q,
    convert: fn(R) -> Answer,
) -> Result<Call> {
    let header = RequestHeader::default()
        .with_request_api_key(key as i16)
        .with_request_api_version(version)
        .with_client_id(Some(text(client_id)));
    let mut body = Vec::new();
    header.encode(&mut body, Q::header_version(version))?;
    request.encode(&mut body, version)?;
    connection.write_all(&[&(body.len() as u32).to_be_bytes(), &body[..]].concat())?;
    let decode = move |mut bytes: &[u8]| {
        ResponseHeader::decode(&mut bytes, R::header_version(version))?;
        Ok(convert(R::decode(&mut bytes, version)?))
    };
    Ok(Call { connection, decode: Box::new(decode) })
}

impl Broker {
    pub fn new(address: &str, group: &str, topic: &str) -> Self {
        Self {
            address: address.into(),
            group: text(group).into(),
            topic: text(topic).into(),
            idle: Vec::new(),
            calls: BTreeMap::new(),
        }
    }

    /// A connection that the broker is already reading from.
    fn connection(&mut self) -> Result<TcpStream> {
        if self.idle.is_empty() {
            let connection = TcpStream::connect(&self.address)?;
            connection.set_nodelay(true)?;
            connection.set_read_timeout(Some(PATIENCE))?;
            self.describe_on(connection)?;
        }
        Ok(self.idle.remove(0))
    }

    pub fn send(&mut self, token: u64, request: &Request) -> Result<()> {
        let connection = self.connection()?;
        let group = self.group.clone();
        let call = match request {
            Request::Join(request) => join(connection, group, request),
            Request::Sync(request) => sync(connection, group, request),
            Request::Heartbeat(sender, generation) => {
                let mut request = kafka::HeartbeatRequest::default().with_group_id(group);
                (request.member_id, request.group_instance_id) = ids(sender);
                request.generation_id = *generation;
                call(connection, "", (ApiKey::Heartbeat, 4), request, |response: kafka::HeartbeatResponse| {
                    Answer::errors([response.error_code])
                })
            }
            Request::Commit(sender, generation) => {
                let topic = OffsetCommitRequestTopic::default()
                    .with_name(self.topic.clone())
                    .with_partitions(vec![OffsetCommitRequestPartition::default()]);
                let mut request = kafka::OffsetCommitRequest::default().with_group_id(group);
                (request.member_id, request.group_instance_id) = ids(sender);
                request.generation_id_or_member_epoch = *generation;
                call(
                    connection,
                    "",
                    (ApiKey::OffsetCommit, 8),
                    request.with_topics(vec![topic]),
                    |response: kafka::OffsetCommitResponse| {
                        Answer::errors(response.topics.iter().map(|topic| topic.partitions[0].error_code))
                    },
                )
            }
            Request::Leave(senders) => {
                let members = senders.iter().map(ids).map(|(id, instance_id)| {
                    MemberIdentity::default().with_member_id(id).with_group_instance_id(instance_id)
                });
                let request = kafka::LeaveGroupRequest::default().with_group_id(group);
                call(
                    connection,
                    "",
                    (ApiKey::LeaveGroup, 5),
                    request.with_members(members.collect()),
                    |response: kafka::LeaveGroupResponse| {
                        Answer::errors(response.members.iter().map(|member| member.error_code))
                    },
                )
            }
            Request::Delete => {
                let request = kafka::DeleteGroupsRequest::default().with_groups_names(vec![group]);
                call(
                    connection,
                    "",
                    (ApiKey::DeleteGroups, 2),
                    request,
                    |response: kafka::DeleteGroupsResponse| {
                        Answer::errors(response.results.iter().map(|result| result.error_code))
                    },
                )
            }
        };
        self.calls.insert(token, call?);
        Ok(())
    }

    pub fn receive(&mut self, token: u64) -> Result<Answer> {
        let call = self.calls.remove(&token).ok_or("we answered a request twice")?;
        self.finish(call)
            .map_err(|cause| format!("the broker did not answer request {token}: {cause}").into())
    }

    fn finish(&mut self, mut call: Call) -> Result<Answer> {
        let mut length = [0; 4];
        call.connection.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
        call.connection.read_exact(&mut bytes)?;
        self.idle.push(call.connection);
        (call.decode)(&bytes)
    }

    /// A request whose answer has arrived and was not asked for.
    pub fn answered(&self) -> Result<Option<u64>> {
        for (&token, Call { connection, .. }) in &self.calls {
            connection.set_nonblocking(true)?;
            let silent = connection.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
            connection.set_nonblocking(false)?;
            if !silent {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }

    /// With one network thread and one request handler, the broker has also queued everything
    /// that was sent before this by the time that it answers.
    pub fn describe(&mut self) -> Result<Answer> {
        let connection = self.connection()?;
        self.describe_on(connection)
    }

    fn describe_on(&mut self, connection: TcpStream) -> Result<Answer> {
        let request = kafka::DescribeGroupsRequest::default().with_groups(vec![self.group.clone()]);
        self.finish(call(
            connection,
            "",
            (ApiKey::DescribeGroups, 5),
            request,
            |mut response: kafka::DescribeGroupsResponse| {
                let group = response.groups.remove(0);
                let members = group.members.into_iter().map(|member| Member {
                    id: member.member_id.to_string(),
                    instance_id: string(member.group_instance_id),
                    metadata: member.member_metadata.into(),
                    assignment: member.member_assignment.into(),
                });
                Answer {
                    state: group.group_state.to_string(),
                    protocol_type: group.protocol_type.to_string(),
                    protocol_name: group.protocol_data.to_string(),
                    members: members.collect(),
                    ..Answer::default()
                }
            },
        )?)
    }
}

fn join(connection: TcpStream, group: GroupId, join: &Join) -> Result<Call> {
    let protocols = join.protocols.iter().map(|(name, metadata)| {
        JoinGroupRequestProtocol::default().with_name(text(name)).with_metadata(metadata.clone().into())
    });
    let mut request = kafka::JoinGroupRequest::default()
        .with_group_id(group)
        .with_session_timeout_ms(join.session_ms)
        .with_rebalance_timeout_ms(join.rebalance_ms)
        .with_protocol_type(text(join.protocol_type))
        .with_protocols(protocols.collect());
    (request.member_id, request.group_instance_id) = ids(&join.sender);
    call(
        connection,
        &join.client_id,
        (ApiKey::JoinGroup, join.version),
        request,
        |response: kafka::JoinGroupResponse| {
            let members = response.members.into_iter().map(|member| Member {
                id: member.member_id.to_string(),
                instance_id: string(member.group_instance_id),
                metadata: member.metadata.into(),
                ..Member::default()
            });
            Answer {
                generation: response.generation_id,
                protocol_type: string(response.protocol_type).unwrap_or_default(),
                protocol_name: string(response.protocol_name).unwrap_or_default(),
                member_id: response.member_id.to_string(),
                leader: response.leader.to_string(),
                skip_assignment: response.skip_assignment,
                members: members.collect(),
                ..Answer::errors([response.error_code])
            }
        },
    )
}

fn sync(connection: TcpStream, group: GroupId, sync: &Sync) -> Result<Call> {
    let assignments = sync.assignments.iter().map(|(id, bytes)| {
        SyncGroupRequestAssignment::default()
            .with_member_id(text(&id.broker))
            .with_assignment(bytes.clone().into())
    });
    let mut request = kafka::SyncGroupRequest::default()
        .with_group_id(group)
        .with_generation_id(sync.generation)
        .with_protocol_type(sync.protocol_type.map(text))
        .with_protocol_name(sync.protocol_name.map(text))
        .with_assignments(assignments.collect());
    (request.member_id, request.group_instance_id) = ids(&sync.sender);
    // From version 5 the protocol's type and name are required.
    let version = if sync.protocol_name.is_some() { 5 } else { 4 };
    call(connection, "", (ApiKey::SyncGroup, version), request, |response: kafka::SyncGroupResponse| Answer {
        protocol_type: string(response.protocol_type).unwrap_or_default(),
        protocol_name: string(response.protocol_name).unwrap_or_default(),
        assignment: response.assignment.into(),
        ..Answer::errors([response.error_code])
    })
}
