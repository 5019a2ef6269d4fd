"""aiokafka's talk with the group coordinator, with heartbeats and commits going on in a join."""

import asyncio
import time
from collections.abc import Collection, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.cluster import ClusterMetadata
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.group import HeartbeatRequest, JoinGroupRequest, SyncGroupRequest
from aiokafka.protocol.metadata import MetadataRequest

from .._assignor import Assignor
from .._standing import FENCED_INSTANCE_ID, MEMBER_ID_REQUIRED, UNKNOWN_MEMBER_ID, CrossedJoinError
from .._topic_watch import Replicas, lags_behind, needs_rebalance, replicas_in
from .state import CooperativeState

# The client keeps one connection to a broker for each such key.
_JOIN_CONNECTION = "stickyrack-join"


class RetryJoinError(Exception):
    """This attempt failed, and another may succeed."""


class MembershipCoordinator(GroupCoordinator):
    _subscription: CooperativeState
    generation: int
    member_id: str

    def set_up(self, ours: Assignor, rack: str | None, stock: Sequence[Any]) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self._ours = ours
        self._rack = rack
        self._stock = {assignor.name: assignor for assignor in stock}
        # The group may choose any protocol on offer, and all of aiokafka's own are eager.
        self._eager = bool(stock) or not ours.cooperative
        self._standing = self._subscription.standing
        # Set when the membership ends, until the partitions have been dropped.
        self._lost = False
        self._fenced = False
        self._former_member_id = ""
        self._join_ended = asyncio.Event()
        self._join_ended.set()
        # On the leader, what the assignment rests on.
        self._watched: Replicas = {}
        self._refreshed = asyncio.Event()
        self._cluster.add_listener(lambda _: self._refreshed.set())
        self._watch_task = asyncio.create_task(self._watch_topics())

    def reset_generation(self) -> None:
        # aiokafka's heartbeats carry no instance id, so being fenced looks like being evicted.
        # A join under the old id tells which. Under a fresh id it would fence the successor.
        self._former_member_id = self.member_id or self._former_member_id
        super().reset_generation()
        self._lost = True
        self._subscription.halt(self._subscription.held())

    async def _send_req(self, request: Any) -> Any:
        sent_at = time.monotonic()
        response = await super()._send_req(request)
        if isinstance(request, HeartbeatRequest):
            had_lapsed = self._standing.lapsed
            response.error_code = self._standing.judge_heartbeat(response.error_code, sent_at)
            if had_lapsed and not self._standing.lapsed and self._subscription.held():
                self._subscription._notify_assignment_waiters()
        elif isinstance(request, OffsetCommitRequest):
            is_kept = self._subscription.is_kept
            response.topics = self._standing.judge_commit(response.topics, sent_at, is_kept)
        return response

    async def _do_commit_offsets(self, assignment: Any, offsets: dict[Any, Any]) -> None:
        while True:
            if offsets and self.generation < 0 and self._subscription.partitions_auto_assigned():
                # A group that has become empty would accept this commit.
                raise errors.IllegalGenerationError(self.group_id)
            if offsets and self.coordinator_id is None and self._closing.done():
                raise errors.CommitFailedError("the consumer is closing and has no coordinator")
            try:
                await super()._do_commit_offsets(assignment, offsets)
                return
            except CrossedJoinError:
                await self._join_ended.wait()

    async def _join(self, topics: Collection[str]) -> tuple[str, bytes]:
        """One attempt at JoinGroup and SyncGroup. It returns the protocol and the assignment."""
        # The next owner of a revoked partition must find its last commit.
        async with self._commit_lock:
            self._join_ended.clear()
            self._standing.begin_join()
        try:
            self._watched = {}
            is_new = not self.member_id
            joined = await self._send_join(topics)
            self.member_id, self.generation = joined.member_id, joined.generation_id
            if self._heartbeat_task is None or self._heartbeat_task.done():
                await self._stop_heartbeat_task()
                self._start_heartbeat_task()
            assignments = await self._lead(joined) if joined.leader_id == joined.member_id else {}
            request = SyncGroupRequest(
                self.group_id,
                joined.generation_id,
                joined.member_id,
                self._group_instance_id,
                list(assignments.items()),
            )
            sent_at = time.monotonic()
            synced = self._checked(await self._send_apart(request))
            self._standing.confirm(sent_at)
            if is_new and self._group_instance_id and joined.leader_id != joined.member_id:
                await self._watch_if_leader(joined.leader_id)
            self._raise_if_lost()
            self._rejoin_needed_fut = asyncio.get_running_loop().create_future()
            return joined.group_protocol, synced.member_assignment
        finally:
            self._standing.end_join()
            self._join_ended.set()

    async def _send_join(self, topics: Collection[str]) -> Any:
        owned = self._subscription.held()
        protocols = [
            (self._ours.name, self._ours.subscription(topics, rack=self._rack, owned=owned))
        ]
        protocols += [
            (name, _encoded(other.metadata(topics))) for name, other in self._stock.items()
        ]
        while True:
            self._raise_if_lost()
            request = JoinGroupRequest(
                self.group_id,
                self._session_timeout_ms,
                self._rebalance_timeout_ms,
                self.member_id or self._former_member_id,
                self._group_instance_id,
                ConsumerProtocol.PROTOCOL_TYPE,
                protocols,
            )
            response = await self._send_apart(request)
            if response.error_code == MEMBER_ID_REQUIRED:
                self._former_member_id = response.member_id
            elif response.error_code == UNKNOWN_MEMBER_ID and not self.member_id:
                self._former_member_id = ""
            else:
                return self._checked(response)

    async def _send_apart(self, request: Any) -> Any:
        """Sends to the coordinator, on the connection that only joins use."""
        if self.coordinator_id is None:
            raise RetryJoinError
        try:
            return await self._client.send(self.coordinator_id, request, group=_JOIN_CONNECTION)
        except errors.KafkaError as error:
            self.coordinator_dead()
            raise RetryJoinError from error

    def _raise_if_lost(self) -> None:
        if self._lost:
            raise RetryJoinError

    def _checked(self, response: Any) -> Any:
        """Acts on the error code of a JoinGroup or SyncGroup response."""
        error = errors.for_code(response.error_code)
        if error is errors.NoError:
            self._raise_if_lost()
            return response
        if response.error_code == FENCED_INSTANCE_ID:
            self._fenced = True
            self.reset_generation()
        elif error in (errors.UnknownMemberIdError, errors.IllegalGenerationError):
            self.reset_generation()
        elif error in (
            errors.GroupCoordinatorNotAvailableError,
            errors.NotCoordinatorForGroupError,
        ):
            self.coordinator_dead()
        elif error is not errors.RebalanceInProgressError and not error.retriable:
            raise error(self.group_id)
        raise RetryJoinError

    async def _lead(self, joined: Any) -> dict[str, bytes]:
        # Old brokers leave out the instance id.
        members = [
            (first, last, next(iter(static), None)) for first, *static, last in joined.members
        ]
        try:
            topics = Assignor.subscribed_topics(subscription for _, subscription, _ in members)
            cluster, self._watched = await self._describe(topics)
        except errors.KafkaError as error:
            raise RetryJoinError from error
        if stock := self._stock.get(joined.group_protocol):
            decoded = {name: ConsumerProtocol.METADATA.decode(raw) for name, raw, _ in members}
            return {name: _encoded(given) for name, given in stock.assign(cluster, decoded).items()}
        racks = {broker.nodeId: broker.rack for broker in cluster.brokers()}
        return self._ours.assign(members, self._watched, racks)

    async def _describe(self, topics: Collection[str]) -> tuple[ClusterMetadata, Replicas]:
        """Fresh metadata. The client's own request would create topics."""
        response = await self._send_req(MetadataRequest(list(topics), False))
        if not response.brokers:
            raise errors.MetadataEmptyBrokerList
        cluster = ClusterMetadata()
        cluster.update_metadata(response)
        replicas = replicas_in(cluster, topics, "replicas")
        if lags_behind(replicas, self._cluster):
            # The refresh brings another look.
            self._client.force_metadata_update()
        return cluster, replicas

    async def _watch_if_leader(self, named_leader: str) -> None:
        """A static leader that restarts is told, at aiokafka's JoinGroup version, that its old self
        leads. Unless it finds out, nobody watches the group's topics.
        """
        try:
            response = await self._send_req(DescribeGroupsRequest([self.group_id]))
            members = {member[0]: member[3] for member in response.groups[0][5]}
            if members and named_leader not in members:
                topics = Assignor.subscribed_topics(members.values())
                _, self._watched = await self._describe(topics)
        except errors.KafkaError as error:
            raise RetryJoinError from error

    async def _watch_topics(self) -> None:
        """The leader looks at the whole group's topics whenever the client refreshes its own."""
        while True:
            await self._refreshed.wait()
            await self._join_ended.wait()
            self._refreshed.clear()
            watched = self._watched
            if not watched:
                continue
            try:
                _, replicas = await self._describe(watched)
                if watched is self._watched and needs_rebalance(watched, replicas, self._rack):
                    self.request_rejoin()
            except errors.KafkaError:
                self._refreshed.set()
            await asyncio.sleep(self._retry_backoff_ms / 1000)


def _encoded(message: Any) -> bytes:
    return message if isinstance(message, bytes) else bytes(message.encode())
