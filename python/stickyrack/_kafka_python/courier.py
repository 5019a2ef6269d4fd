"""Carries the member's requests to the broker in kafka-python's types, and the replies back."""

import time
from typing import Any
from uuid import UUID

from kafka import errors
from kafka.protocol import consumer as protocol
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.metadata import MetadataRequest

from .. import _requests
from .._member import Lane, Member, Position, Topic
from .link import Line, Link
from .stock_protocols import StockProtocols
from .versions import NEWEST

_PROTOCOL_TYPE = "consumer"


class Courier:
    def __init__(self, member: Member, coordinator: Any, stock: StockProtocols) -> None:
        self._member = member
        self._coordinator = coordinator
        self._stock = stock
        self.link = Link(coordinator._manager, member.group_id)
        # As the member last heard of them.
        self.topic_ids: dict[str, UUID | None] = {}

    def send(self, ticket: int, lane: Lane, request: _requests.Request) -> None:
        self._coordinator._manager.call_soon(self._carry, ticket, self.link.line(lane), request)

    async def _carry(self, ticket: int, line: Line, request: _requests.Request) -> None:
        try:
            sent_at = time.monotonic()
            response = await self.link.ask(line, self._write(request))
            self._measure(request, sent_at)
            self._read(ticket, request, response)
        except Exception as error:
            if line.is_hung_up:
                return
            if isinstance(error, errors.BrokerResponseError) and error.errno:
                self._member.reply(ticket, error.errno)
            else:
                self._member.failed(ticket, f"{type(error).__name__}{error.args or ''}")

    def _write(self, request: _requests.Request) -> Any:
        group_id, instance_id = self._member.group_id, self._coordinator.group_instance_id
        sender = {"group_id": group_id, "group_instance_id": instance_id}
        match request:
            case _requests.Join():
                return protocol.JoinGroupRequest(
                    **sender,
                    member_id=request.member_id,
                    session_timeout_ms=request.session_ms,
                    rebalance_timeout_ms=request.rebalance_ms,
                    protocol_type=_PROTOCOL_TYPE,
                    protocols=[
                        (request.protocol, request.subscription),
                        *self._stock.offer(request),
                    ],
                    reason=request.reason,
                    max_version=NEWEST["JoinGroup"],
                )
            case _requests.Sync(member_id, generation, name, assignments):
                return protocol.SyncGroupRequest(
                    **sender,
                    member_id=member_id,
                    generation_id=generation,
                    protocol_type=_PROTOCOL_TYPE,
                    protocol_name=name,
                    assignments=self._stock.assign(name) if assignments is None else assignments,
                    max_version=NEWEST["SyncGroup"],
                )
            case _requests.Heartbeat(member_id, generation):
                return protocol.HeartbeatRequest(
                    **sender, member_id=member_id, generation_id=generation
                )
            case _requests.Leave(member_id, reason):
                leaver = protocol.LeaveGroupRequest.MemberIdentity(
                    member_id=member_id, group_instance_id=instance_id, reason=reason
                )
                return protocol.LeaveGroupRequest(
                    group_id=group_id, member_id=member_id, members=[leaver]
                )
            case _requests.Commit():
                return protocol.OffsetCommitRequest(
                    **sender,
                    member_id=request.member_id,
                    generation_id_or_member_epoch=request.generation,
                    topics=_commit_topics(request),
                    max_version=NEWEST["OffsetCommit"],
                )
            case _requests.Offsets():
                return _offset_fetch(group_id, request)
            case _requests.Metadata(topics):
                return MetadataRequest(
                    topics=[MetadataRequest.MetadataRequestTopic(name=name) for name in topics],
                    allow_auto_topic_creation=False,
                    max_version=NEWEST["Metadata"],
                )
            case _requests.Describe():
                return DescribeGroupsRequest(
                    groups=[group_id],
                    include_authorized_operations=False,
                    max_version=NEWEST["DescribeGroups"],
                )

    def _read(self, ticket: int, request: _requests.Request, response: Any) -> None:
        member = self._member
        match request:
            case _requests.Join():
                self._stock.note_members(response.members)
                member.reply_join(
                    ticket,
                    response.error_code,
                    generation=response.generation_id,
                    member_id=response.member_id,
                    leader=response.leader,
                    protocol=response.protocol_name or "",
                    skip_assignment=bool(response.skip_assignment),
                    members=[
                        (peer.member_id, peer.group_instance_id, peer.metadata or b"", b"")
                        for peer in response.members
                    ],
                )
            case _requests.Sync():
                if not response.error_code:
                    self._stock.note_assignment(request, response.assignment)
                member.reply_sync(ticket, response.error_code, response.assignment or b"")
            case _requests.Heartbeat() | _requests.Leave():
                member.reply(ticket, response.error_code)
            case _requests.Commit():
                codes: list[tuple[Position, int]] = [
                    ((topic.name, partition.partition_index, -1, -1, None), partition.error_code)
                    for topic in response.topics
                    for partition in topic.partitions
                    if partition.error_code
                ]
                member.reply_offsets(ticket, 0, codes)
            case _requests.Offsets():
                group = response.groups[0] if response.API_VERSION >= 8 else response
                member.reply_offsets(ticket, group.error_code or 0, _committed_offsets(group))
            case _requests.Metadata():
                self._stock.note_metadata(response)
                self.topic_ids.update(
                    (topic.name, topic.topic_id)
                    for topic in response.topics
                    if not topic.error_code
                )
                racks = [(broker.node_id, broker.rack) for broker in response.brokers]
                member.reply_metadata(ticket, racks, list(map(_topic, response.topics)))
            case _requests.Describe():
                [group] = response.groups
                peers = [
                    (it.member_id, it.group_instance_id, it.member_metadata, it.member_assignment)
                    for it in group.members
                ]
                member.reply_group(ticket, group.error_code, group.group_state == "Stable", peers)

    def _measure(self, request: _requests.Request, sent_at: float) -> None:
        """Keeps the group's figures in `consumer.metrics()` alive."""
        coordinator, elapsed_ms = self._coordinator, (time.monotonic() - sent_at) * 1000
        if not coordinator._sensors:
            return
        match request:
            case _requests.Join():
                coordinator._sensors.join_latency.record(elapsed_ms)
            case _requests.Sync():
                coordinator._sensors.sync_latency.record(elapsed_ms)
            case _requests.Heartbeat():
                coordinator.heartbeat.sent_heartbeat()
                coordinator._sensors.heartbeat_latency.record(elapsed_ms)
            case _requests.Commit():
                coordinator._consumer_sensors.commit_latency.record(elapsed_ms)


def _commit_topics(request: _requests.Commit) -> list[Any]:
    topic = protocol.OffsetCommitRequest.OffsetCommitRequestTopic
    return [
        topic(
            name=name,
            partitions=[
                topic.OffsetCommitRequestPartition(
                    partition_index=number,
                    committed_offset=offset,
                    committed_leader_epoch=epoch,
                    committed_metadata=metadata or "",
                )
                for number, offset, epoch, metadata in partitions
            ],
        )
        for name, partitions in request.topics
    ]


def _offset_fetch(group_id: str, request: _requests.Offsets) -> Any:
    """In both layouts: from version 8 on, the topics are inside a list of groups."""

    def topics(kind: Any) -> list[Any]:
        return [kind(name=name, partition_indexes=numbers) for name, numbers in request.topics]

    group = protocol.OffsetFetchRequest.OffsetFetchRequestGroup
    return protocol.OffsetFetchRequest(
        group_id=group_id,
        topics=topics(protocol.OffsetFetchRequest.OffsetFetchRequestTopic),
        groups=[group(group_id=group_id, topics=topics(group.OffsetFetchRequestTopics))],
        require_stable=True,
        max_version=NEWEST["OffsetFetch"],
    )


def _committed_offsets(group: Any) -> list[tuple[Position, int]]:
    def position(name: str, it: Any) -> Position:
        return name, it.partition_index, it.committed_offset, it.committed_leader_epoch, it.metadata

    return [
        (position(topic.name, it), it.error_code)
        for topic in group.topics
        for it in topic.partitions
    ]


def _topic(topic: Any) -> Topic:
    partitions = sorted(topic.partitions, key=lambda partition: partition.partition_index)
    topic_id = topic.topic_id.int if topic.topic_id else 0
    return topic.name, topic.error_code, topic_id, [it.replica_nodes for it in partitions]
