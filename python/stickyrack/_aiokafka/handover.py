"""Taking and giving up partitions in aiokafka. The client's coordination task calls it."""

import asyncio
import inspect
import logging
from typing import Any

from aiokafka import errors
from aiokafka.consumer.subscription_state import Assignment, Subscription
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.structs import TopicPartition

from .._standing import fenced_message, log_joined
from .membership import MembershipCoordinator, RetryJoinError
from .tasks import stop_task

log = logging.getLogger("stickyrack")


class HandoverCoordinator(MembershipCoordinator):
    _closing: "asyncio.Future[None]"
    _heartbeat_task: "asyncio.Task[None] | None"
    _commit_refresh_task: "asyncio.Task[None] | None"

    async def ensure_active_group(
        self, subscription: Subscription, prev_assignment: Assignment | None
    ) -> Assignment | None:
        """One attempt to rejoin. After `None` the client calls again."""
        state = self._subscription
        if self._lost:
            await self._stop_heartbeat_task()
            await self._give_up(state.held())
            self._lost = False
        if self._fenced:
            message = fenced_message(self.group_id, self._group_instance_id)
            # aiokafka 0.14 has no class for this error.
            raise getattr(errors, "FencedInstanceIdError", errors.KafkaError)(message)
        if state.subscribed_pattern:
            await self._client.force_metadata_update()
        await self._give_up(state.held() if self._eager else state.halted())
        if self._lost or not subscription.active:
            return None
        try:
            if prev_assignment is not None and state.fetcher_idle_time >= self._max_poll_interval:
                # The application has stopped reading, so it must not take partitions.
                raise RetryJoinError
            protocol, assignment = await self._join(subscription.topics)
        except RetryJoinError:
            await asyncio.sleep(self._retry_backoff_ms / 1000)
            return None
        await self._apply(protocol, assignment)
        return subscription.assignment if subscription.active else None

    async def close(self) -> None:
        if self._closing.done():
            return
        self._closing.set_result(None)
        await asyncio.wait([self._coordination_task])
        await stop_task(self._watch_task)
        # The last commit may have to find the coordinator again, which the client does not do once
        # it is closing. After a session there is no point.
        self._closing = asyncio.ensure_future(asyncio.sleep(self._session_timeout_ms / 1000))
        try:
            self._subscription.come_back(())
            await self._give_up(self._subscription.held())
        finally:
            self._closing.cancel()
            await self._stop_heartbeat_task()
            await self._stop_commit_offsets_refresh_task()
            await self._maybe_leave_group()

    async def _maybe_do_last_autocommit(self, assignment: Assignment) -> None:
        # `close` commits what the group gave. The client's idea of that may be out of date.
        if assignment.active and not self._subscription.partitions_auto_assigned():
            await super()._maybe_do_last_autocommit(assignment)

    async def _stop_heartbeat_task(self) -> None:
        task, self._heartbeat_task = self._heartbeat_task, None
        await stop_task(task)

    async def _stop_commit_offsets_refresh_task(self) -> None:
        task, self._commit_refresh_task = self._commit_refresh_task, None
        await stop_task(task)

    async def _apply(self, protocol: str, assignment: bytes) -> None:
        state = self._subscription
        generation, member_id = self.generation, self.member_id
        partitions = {TopicPartition(*p) for p in self._ours.on_assignment(generation, assignment)}
        if assignment and protocol in self._stock:
            self._stock[protocol].on_assignment(ConsumerProtocol.ASSIGNMENT.decode(assignment))
        revoked = (state.held() - partitions) | state.halted()
        await self._give_up(revoked)
        if self._lost or state.subscription is None or not state.partitions_auto_assigned():
            self.request_rejoin()
            return
        # A static member that restarts gets its old assignment, whatever it subscribes to now.
        wanted = {partition for partition in partitions if partition.topic in state.topics}
        added = wanted - state.held()
        self._hold(state.held() | added)
        with state.arriving(added):
            await self._call_listener("on_partitions_assigned", added)
        log_joined(self.group_id, generation, member_id, protocol)
        if revoked or wanted != partitions or self._ours.must_rejoin():
            self.request_rejoin()

    async def _give_up(self, partitions: set[TopicPartition]) -> None:
        """They stay assigned until the end, so that a commit in the callback covers them."""
        if not partitions:
            return
        state = self._subscription
        state.halt(partitions)
        await self._drain(partitions)
        if self._enable_auto_commit and not self._lost:
            await self._commit_positions(partitions & state.held())
        callback = "on_partitions_lost" if self._lost else "on_partitions_revoked"
        await self._call_listener(callback, partitions)
        # The application may have unsubscribed meanwhile.
        if state.held() & partitions:
            self._hold(state.held() - partitions)

    async def _drain(self, partitions: set[TopicPartition]) -> None:
        """Waits until the application asks for more, and so has finished with these partitions."""
        state = self._subscription

        async def finished() -> None:
            while not state.in_hand.isdisjoint(partitions):
                state.came_back.clear()
                await state.came_back.wait()

        # The other half is for the commit and the listener: a member that is late is evicted.
        timeout_s = self._rebalance_timeout_ms / 2000
        task = asyncio.create_task(finished())
        done, _ = await asyncio.wait(
            [task, self._closing], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED
        )
        await stop_task(task)
        if not done:
            log.warning(
                "group %r: giving up partitions whose records are still being processed after"
                " %.1f s; raise rebalance_timeout_ms or fetch fewer records at a time",
                self.group_id,
                timeout_s,
            )

    async def _commit_positions(self, partitions: set[TopicPartition]) -> None:
        if not partitions:
            return
        assignment = self._subscription.subscription.assignment
        offsets = {
            tp: at for tp, at in assignment.all_consumed_offsets().items() if tp in partitions
        }
        try:
            commit = self.commit_offsets(assignment, offsets)
            await asyncio.wait_for(commit, self._session_timeout_ms / 1000)
        except (errors.KafkaError, asyncio.TimeoutError) as error:
            log.warning("group %r: the commit before a handover failed: %r", self.group_id, error)

    def _hold(self, partitions: set[TopicPartition]) -> None:
        if self._subscription.hold(partitions):
            self.start_commit_offsets_refresh_task(self._subscription.subscription.assignment)

    async def _call_listener(self, callback: str, partitions: set[TopicPartition]) -> None:
        """Never with an empty set, which `seek_to_beginning(*partitions)` takes to mean all."""
        listener: Any = self._subscription.listener
        if listener is None or not partitions:
            return
        # aiokafka's listener class has no `on_partitions_lost`.
        method = getattr(listener, callback, listener.on_partitions_revoked)
        try:
            result = method(set(partitions))
            if inspect.isawaitable(result):
                await result
        except Exception:
            log.exception("group %r: the rebalance listener failed in %s", self.group_id, callback)
