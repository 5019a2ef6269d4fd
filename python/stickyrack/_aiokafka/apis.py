"""The requests that we send. aiokafka's own have no topic ids, and no stable offsets."""

from typing import NamedTuple

from .codec import Field, parse


class Api(NamedTuple):
    name: str
    key: int
    oldest: int
    newest: int
    flexible_from: int
    request: list[Field]
    reply: list[Field]


FIND_COORDINATOR = Api(
    *("FindCoordinator", 10, 0, 2, 3),
    parse("group:str kind@1:i8"),
    parse("throttle@1:i32 code:i16 message@1:str node:i32 host:str port:i32"),
)
JOIN_GROUP = Api(
    *("JoinGroup", 11, 1, 9, 6),
    parse("""
        group:str session_ms:i32 rebalance_ms:i32 member_id:str instance_id@5:str
        protocol_type:str protocols:[ name:str subscription:bytes ] reason@8:str
    """),
    parse("""
        throttle@2:i32 code:i16 generation:i32 protocol_type@7:str protocol:str leader:str
        skip_assignment@9:bool member_id:str
        members:[ member_id:str instance_id@5:str subscription:bytes ]
    """),
)
STATIC_JOIN_GROUP = JOIN_GROUP._replace(oldest=5)
SYNC_GROUP = Api(
    *("SyncGroup", 14, 0, 5, 4),
    parse("""
        group:str generation:i32 member_id:str instance_id@3:str protocol_type@5:str
        protocol@5:str assignments:[ member_id:str assignment:bytes ]
    """),
    parse("throttle@1:i32 code:i16 protocol_type@5:str protocol@5:str assignment:bytes"),
)
HEARTBEAT = Api(
    *("Heartbeat", 12, 0, 3, 4),
    parse("group:str generation:i32 member_id:str instance_id@3:str"),
    parse("throttle@1:i32 code:i16"),
)
LEAVE_GROUP = Api(
    *("LeaveGroup", 13, 0, 5, 4),
    parse("group:str member_id@0-2:str members@3:[ member_id:str instance_id:str reason@5:str ]"),
    parse("throttle@1:i32 code:i16 members@3:[ member_id:str instance_id:str code:i16 ]"),
)
OFFSET_COMMIT = Api(
    *("OffsetCommit", 8, 2, 7, 8),
    parse("""
        group:str generation:i32 member_id:str instance_id@7:str retention_ms@2-4:i64
        topics:[ name:str partitions:[ number:i32 offset:i64 epoch@6:i32 metadata:str ] ]
    """),
    parse("throttle@3:i32 topics:[ name:str partitions:[ number:i32 code:i16 ] ]"),
)
OFFSET_FETCH = Api(
    *("OffsetFetch", 9, 1, 7, 6),
    parse("group:str topics:[ name:str partitions:[i32] ] is_stable@7:bool"),
    parse("""
        throttle@3:i32
        topics:[ name:str partitions:[ number:i32 offset:i64 epoch@5:i32 metadata:str code:i16 ] ]
        code@2:i16
    """),
)
DESCRIBE_GROUPS = Api(
    *("DescribeGroups", 15, 0, 4, 5),
    parse("groups:[str] wants_rights@3:bool"),
    parse("""
        throttle@1:i32
        groups:[
            code:i16 group:str state:str protocol_type:str protocol:str
            members:[
                member_id:str instance_id@4:str client_id:str host:str subscription:bytes
                assignment:bytes
            ]
            rights@3:i32
        ]
    """),
)
METADATA = Api(
    *("Metadata", 3, 1, 12, 9),
    parse("""
        topics:[ id@10:uuid name:str ] creates@4:bool wants_cluster_rights@8-10:bool
        wants_rights@8:bool
    """),
    parse("""
        throttle@3:i32 brokers:[ node:i32 host:str port:i32 rack:str ] cluster@2:str controller:i32
        topics:[
            code:i16 name:str id@10:uuid is_internal:bool
            partitions:[
                code:i16 number:i32 leader:i32 epoch@7:i32 replicas:[i32] in_sync:[i32]
                offline@5:[i32]
            ]
            rights@8:i32
        ]
        rights@8-10:i32
    """),
)
LIST_OFFSETS = Api(
    *("ListOffsets", 2, 1, 5, 6),
    parse("""
        replica:i32 isolation@2:i8
        topics:[ name:str partitions:[ number:i32 epoch@4:i32 timestamp:i64 ] ]
    """),
    parse("""
        throttle@2:i32
        topics:[ name:str partitions:[ number:i32 code:i16 timestamp:i64 offset:i64 epoch@4:i32 ] ]
    """),
)
FETCH_BY_ID = Api(
    *("Fetch", 1, 4, 13, 12),
    parse("""
        replica:i32 wait_ms:i32 min_bytes:i32 max_bytes:i32 isolation:i8 session@7:i32
        session_epoch@7:i32
        topics:[
            name@0-12:str id@13:uuid
            partitions:[
                number:i32 epoch@9:i32 offset:i64 last_epoch@12:i32 log_start@5:i64 max_bytes:i32
            ]
        ]
        forgotten@7:[i32] rack@11:str
    """),
    parse("""
        throttle:i32 code@7:i16 session@7:i32
        topics:[
            name@0-12:str id@13:uuid
            partitions:[
                number:i32 code:i16 highwater:i64 last_stable:i64 log_start@5:i64
                aborted:[ producer:i64 offset:i64 ] replica@11:i32 records:bytes
            ]
        ]
    """),
)
FETCH_BY_NAME = FETCH_BY_ID._replace(newest=12)
