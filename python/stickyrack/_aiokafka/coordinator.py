"""Stands in for aiokafka's group coordinator: what `AIOKafkaConsumer` asks of the group."""

import asyncio
import contextlib
import logging
import sys
from collections.abc import Collection, Mapping
from typing import Any

from aiokafka.consumer.subscription_state import ManualSubscription
from aiokafka.structs import TopicPartition

from .clerk import Clerk
from .driver import Driver

log = logging.getLogger("stickyrack")

# How long a stop waits for records that other tasks have in hand. They may be waiting for it.
_STOP_GRACE_S = 1


class Coordinator:
    def __init__(self, consumer: Any, driver: Driver) -> None:
        self._consumer = consumer
        self._driver = driver
        self._hands = driver.delivery.hands
        self._clerk = Clerk(
            consumer, driver.directory, driver.delivery, driver.fetching.default_reset
        )
        self.check_errors = driver.delivery.check_errors

    @property
    def member_id(self) -> str:
        """Private in aiokafka too, but frameworks log it."""
        return self._driver.member.identity()[0]

    @property
    def generation(self) -> int:
        return self._driver.member.identity()[1]

    async def open(self) -> None:
        """Returns when the consumer has its share."""
        driver, client = self._driver, self._consumer._client
        driver.begin()
        driver.fetching.open()
        self._clerk.serve(driver.has_left)
        client.cluster.add_listener(self._match_pattern)
        if self._consumer._subscription.subscribed_pattern:
            await client.force_metadata_update()
        # The share may be in the hands of the very task that waits here, from another consumer.
        while not await _is_set_within(driver.has_arrived, self._consumer._rebalance_timeout_ms):
            if self.generation >= 0 and not driver.member.is_joining():
                return
        if not driver.is_alive:
            self.check_errors()

    async def close(self) -> None:
        driver = self._driver
        if not await _is_set_within(driver.has_ended, _STOP_GRACE_S * 1000):
            self._hands.abandon_all()
        while not await _is_set_within(driver.has_ended, self._consumer._rebalance_timeout_ms):
            if driver.listening.give_up():
                log.warning("group %r: stopping without the listener", driver.member.group_id)
        await self._clerk.close()
        await driver.measuring.close()
        await driver.link.close()

    def follow(self, subscription: Any) -> None:
        """None after `unsubscribe`, which closes the subscription as `stop` closes the consumer."""
        if subscription is None:
            self._hands.let_go(self._hands.caller(), has_finished=sys.exc_info()[1] is None)
            self._driver.disown()
            self._driver.subscribe(frozenset())
            self._clerk.assign(())
        elif isinstance(subscription, ManualSubscription):
            self._driver.subscribe(frozenset(), is_by_hand=True)
            self._clerk.assign(subscription.assignment.tps)
        else:
            self._driver.subscribe(subscription.topics)

    async def commit_offsets(self, _: object, offsets: Mapping[TopicPartition, Any]) -> None:
        for key, (offset, _metadata) in offsets.items():
            self._hands.note_committed(self._driver.delivery.find(key), offset)
        if self._clerk.partitions:
            await self._driver.has_left.wait()
            await self._clerk.commit(offsets)
        elif offsets:
            await self._driver.commit(offsets)

    async def fetch_committed_offsets(self, keys: Collection[TopicPartition]) -> Any:
        return await self._clerk.committed(keys)

    def start_commit_offsets_refresh_task(self, _: object) -> None:
        """`assign` calls it."""
        self._clerk.serve(self._driver.has_left)

    def maybe_leave_group(self) -> None:
        """`unsubscribe` calls it, and `follow` has seen to that."""

    def _match_pattern(self, cluster: Any) -> None:
        state = self._consumer._subscription
        if pattern := state.subscribed_pattern:
            known = cluster.topics(self._consumer._exclude_internal_topics)
            topics = set(filter(pattern.match, known))
            if state.subscription is None or topics != state.topics:
                state.subscribe_from_pattern(topics)


async def _is_set_within(event: asyncio.Event, ms: float) -> bool:
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(event.wait(), ms / 1000)
    return event.is_set()
