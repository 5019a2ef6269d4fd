"""kafka-python's talk with the group coordinator, with heartbeats and commits going on in a join.

The coroutines here run on the client's IO thread.
"""

import contextlib
import time
from collections.abc import Collection, Sequence
from typing import Any

from kafka import errors
from kafka.cluster import ClusterMetadata
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor, RebalanceProtocol
from kafka.coordinator.base import Generation, MemberState, UnjoinedGroupException
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.future import Future
from kafka.protocol.consumer import JoinGroupRequest, SyncGroupRequest
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import MetadataRequest, MetadataResponse
from kafka.structs import TopicPartition

from .._assignor import Assignor
from .._standing import FENCED_INSTANCE_ID, MEMBER_ID_REQUIRED, CrossedJoinError, Standing
from .._topic_watch import Replicas, lags_behind, needs_rebalance, replicas_in
from .assignor import PartitionAssignor


async def _ended(commit: Future) -> None:
    """A failure goes to those who asked for the commit."""
    with contextlib.suppress(Exception):
        await commit


class MembershipCoordinator(ConsumerCoordinator):
    _generation: Generation

    def set_up(self, ours: PartitionAssignor, stock: Sequence[AbstractPartitionAssignor]) -> None:
        """Stands in for `__init__`, which ran when the object had the client's class."""
        self._ours = ours
        self._stock = {assignor.name: assignor for assignor in stock}
        # The group may choose any protocol on offer, and the member learns which only afterwards.
        self._eager = any(
            RebalanceProtocol.COOPERATIVE not in assignor.supported_protocols()
            for assignor in (ours, *stock)
        )
        self._standing = Standing(self.config["session_timeout_ms"])
        # Set when the membership ends, until the polling thread has dropped the partitions.
        self._lost = False
        self._fenced = False
        self._former_member_id = ""
        self._leaving: set[TopicPartition] = set()
        self._unsent: dict[TopicPartition, Any] = {}
        self._last_commit = Future().success(None)
        self._join_ended = Future().success(None)
        # On the leader, what the assignment rests on.
        self._watched: Replicas = {}

    def stable(self) -> bool:
        """The client sends heartbeats while this is true."""
        return not self._generation.is_lost()

    def generation_if_stable(self) -> Generation | None:
        """The client commits under this generation."""
        with self._lock:
            return None if self._lost or self._generation.is_lost() else self._generation

    def reset_generation(self, member_id: str = "") -> None:
        with self._lock:
            if self.group_instance_id and self._generation.has_member_id():
                # Under a fresh id, a static member would fence whoever has replaced it.
                self._former_member_id = self._generation.member_id
            super().reset_generation(member_id)
            self._lost = True
            if self._subscription.partitions_auto_assigned():
                self._subscription.mark_pending_revocation(self._subscription.assigned_partitions())

    def _fence(self) -> None:
        self._fenced = True
        self.reset_generation()

    def _handle_heartbeat_response(self, response: Any, send_time: float) -> None:
        response.error_code = self._standing.judge_heartbeat(response.error_code, send_time)
        if response.error_code == FENCED_INSTANCE_ID:
            self._fence()
        super()._handle_heartbeat_response(response, send_time)

    async def _send_offset_commit_request(self, offsets: dict[TopicPartition, Any]) -> None:
        """One request at a time, so that one that is sent again cannot undo a later one. Commits
        that come meanwhile share the next, or a backlog of them would hold up the handover.
        """
        if not offsets:
            return
        if not self._unsent:
            self._last_commit = self._manager.call_soon(self._send_unsent, self._last_commit)
        self._unsent.update(offsets)
        await self._last_commit

    async def _send_unsent(self, earlier: Future) -> None:
        await _ended(earlier)
        offsets, self._unsent = self._unsent, {}
        while True:
            try:
                await super()._send_offset_commit_request(offsets)
                return
            except CrossedJoinError:
                await self._join_ended

    def _handle_offset_commit_response(self, offsets: Any, send_time: float, response: Any) -> None:
        response.topics = self._standing.judge_commit(response.topics, send_time, self._is_kept)
        super()._handle_offset_commit_response(offsets, send_time, response)

    def _is_kept(self, topic: str, number: int) -> bool:
        return (topic, number) not in self._leaving

    async def _commits_done(self) -> None:
        await _ended(self._last_commit)

    async def _join(self) -> bytes:
        """One attempt at JoinGroup and SyncGroup. It returns this member's assignment."""
        # The next owner of a revoked partition must find its last commit.
        await self._commits_done()
        self._join_ended = Future()
        self._standing.begin_join()
        try:
            return await self._join_and_sync()
        except errors.FencedInstanceIdError:
            self._fence()
            raise
        except errors.RetriableError:
            await self._net.sleep(self.config["retry_backoff_ms"] / 1000)
            raise
        finally:
            self._standing.end_join()
            self._join_ended.success(None)

    async def _join_and_sync(self) -> bytes:
        self._watched = {}
        if self._subscription.subscribed_pattern:
            await self._cluster.request_update()
        node = self._join_connection()
        joined = await self._send_join(node)
        if not self._heartbeat_enabled:
            self._enable_heartbeat()
        generation = self._generation
        request = SyncGroupRequest(
            group_id=self.group_id,
            generation_id=generation.generation_id,
            member_id=generation.member_id,
            group_instance_id=self.group_instance_id,
            protocol_type=self.protocol_type(),
            protocol_name=generation.protocol,
            assignments=list((await self._lead(joined)).items()),
            max_version=5,
        )
        sent_at = time.monotonic()
        response = await self._send(request, node)
        assignment: bytes = self._process_sync_group_response(response, sent_at)
        with self._lock:
            if self._lost:
                raise UnjoinedGroupException
            self.rejoin_needed = False
        self._standing.confirm(sent_at)
        return assignment

    def _join_connection(self) -> str:
        """A second name for the coordinator, for which the client opens a second connection."""
        if self.coordinator_unknown():
            raise errors.CoordinatorNotAvailableError
        broker = self._cluster.broker_metadata(self.coordinator_id)
        node = f"join-{self.coordinator_id}"
        self._cluster._coordinator_brokers[node] = MetadataResponse.MetadataResponseBroker(
            node, broker.host, broker.port, None
        )
        return node

    async def _send(self, request: Any, node: str, timeout_ms: int | None = None) -> Any:
        try:
            return await self._manager.send(request, node_id=node, request_timeout_ms=timeout_ms)
        except errors.KafkaError as error:
            self._failed_request(node, request, error)
            raise

    async def _send_join(self, node: str) -> Any:
        with self._lock:
            if self._lost:
                raise UnjoinedGroupException
            self.state = MemberState.REBALANCING
        protocols = self._protocols()
        rebalance_timeout_ms = self.config["max_poll_interval_ms"]
        timeout_ms = max(self.config["request_timeout_ms"], rebalance_timeout_ms + 5000)
        while True:
            request = JoinGroupRequest(
                group_id=self.group_id,
                session_timeout_ms=self.config["session_timeout_ms"],
                rebalance_timeout_ms=rebalance_timeout_ms,
                member_id=self._generation.member_id or self._former_member_id,
                group_instance_id=self.group_instance_id,
                protocol_type=self.protocol_type(),
                protocols=protocols,
                # From this version on, a static leader that restarts is told that it still leads.
                max_version=9,
            )
            sent_at = time.monotonic()
            response = await self._send(request, node, timeout_ms)
            if response.error_code != MEMBER_ID_REQUIRED:
                break
            self._generation = Generation(-1, response.member_id, None)
        try:
            return self._process_join_group_response(response, sent_at)
        except errors.UnknownMemberIdError:
            self._former_member_id = ""
            raise

    def _protocols(self) -> list[tuple[str, Any]]:
        topics = set(self._subscription.subscription or ())
        self._joined_subscription = topics
        owned = self._subscription.assigned_partitions()
        for assignor in self._stock.values():
            if RebalanceProtocol.COOPERATIVE in assignor.supported_protocols():
                # It claims what it was last assigned, so it must hear of anything lost since.
                held = [(topic, [number]) for topic, number in owned]
                assignment = ConsumerProtocolAssignment(0, held, b"")
                assignor.on_assignment(assignment, self._generation.generation_id)
        stock = [(name, assignor.metadata(topics)) for name, assignor in self._stock.items()]
        return [(self._ours.name, self._ours.metadata(topics, owned)), *stock]

    async def _lead(self, joined: Any) -> dict[str, Any]:
        """Every member's assignment, if this member is to make them."""
        if joined.leader != joined.member_id:
            return {}
        topics = Assignor.subscribed_topics(member.metadata for member in joined.members)
        cluster, self._watched = await self._describe(topics)
        if joined.skip_assignment:
            return {}
        assignor = self._stock.get(joined.protocol_name, self._ours)
        if assignor is not self._ours:
            for member in joined.members:
                member.metadata = ConsumerProtocolSubscription.decode(member.metadata)
        return dict(assignor.assign(cluster, joined.members))

    async def _describe(self, topics: Collection[str]) -> tuple[ClusterMetadata, Replicas]:
        """Fresh metadata. The client's own request would create topics."""
        request = MetadataRequest(
            topics=[MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics],
            allow_auto_topic_creation=False,
        )
        response = await self._send(request, self.coordinator_id)
        if not response.brokers:
            raise errors.MetadataEmptyBrokerList
        cluster = ClusterMetadata()
        cluster.update_metadata(response)
        replicas = replicas_in(cluster, topics, "replica_nodes")
        if lags_behind(replicas, self._cluster):
            # The refresh brings another look.
            self._cluster.request_update()
        return cluster, replicas

    async def _rejoin_if_topics_changed(self) -> None:
        watched = self._watched
        _, replicas = await self._describe(watched)
        if watched is self._watched and needs_rebalance(watched, replicas, self._ours.rack):
            self.request_rejoin()
