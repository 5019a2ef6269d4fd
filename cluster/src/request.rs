//! Each request's key and reply. `kafka-protocol` pairs them only if its broker's half is compiled too.

use kafka_protocol::messages::{self as kafka, ApiKey};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Message};

pub trait Request: Message + Encodable + HeaderVersion + Sync {
    const KEY: ApiKey;
    type Response: Decodable + HeaderVersion + Send;
}

macro_rules! requests {
    ($($key:ident: $request:ident => $response:ident,)*) => {
        $(impl Request for kafka::$request {
            const KEY: ApiKey = ApiKey::$key;
            type Response = kafka::$response;
        })*
    };
}

requests! {
    ApiVersions: ApiVersionsRequest => ApiVersionsResponse,
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => ConsumerGroupDescribeResponse,
    DescribeConfigs: DescribeConfigsRequest => DescribeConfigsResponse,
    DescribeGroups: DescribeGroupsRequest => DescribeGroupsResponse,
    Fetch: FetchRequest => FetchResponse,
    FindCoordinator: FindCoordinatorRequest => FindCoordinatorResponse,
    Heartbeat: HeartbeatRequest => HeartbeatResponse,
    JoinGroup: JoinGroupRequest => JoinGroupResponse,
    LeaveGroup: LeaveGroupRequest => LeaveGroupResponse,
    ListGroups: ListGroupsRequest => ListGroupsResponse,
    ListOffsets: ListOffsetsRequest => ListOffsetsResponse,
    Metadata: MetadataRequest => MetadataResponse,
    OffsetCommit: OffsetCommitRequest => OffsetCommitResponse,
    OffsetFetch: OffsetFetchRequest => OffsetFetchResponse,
    SaslAuthenticate: SaslAuthenticateRequest => SaslAuthenticateResponse,
    SaslHandshake: SaslHandshakeRequest => SaslHandshakeResponse,
    SyncGroup: SyncGroupRequest => SyncGroupResponse,
}
