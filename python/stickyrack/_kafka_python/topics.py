"""Keeps the member's topics in step with the consumer's subscription."""

import contextlib
from typing import Any

from kafka import KafkaConsumer

from .driver import Driver


class Topics:
    """Its methods run on the IO thread, but for `is_behind`."""

    def __init__(self, consumer: KafkaConsumer, driver: Driver) -> None:
        self._driver = driver
        self._subscription = consumer._subscription
        self._cluster = consumer._cluster
        self._net = consumer._net
        # The client replaces its set of topics with each change.
        self._followed: set[str] | None = None
        self._pattern: object = None
        self._is_matching = False
        self._shapes: dict[str, object] = {}
        self._refresh_loop: Any = None
        self._cluster.add_listener(self._note_metadata)

    def is_behind(self) -> bool:
        return self._subscription.subscription is not self._followed and not self._is_matching

    def follow(self) -> None:
        self._keep_refreshing()
        topics = self._subscription.subscription
        pattern = self._subscription.subscribed_pattern
        if pattern and (pattern is not self._pattern or not topics):
            self._pattern, self._is_matching = pattern, True
            self._net.call_soon(self._match_pattern)
        else:
            self._subscribe()

    def forget(self) -> None:
        self._followed = self._pattern = None

    def _subscribe(self) -> None:
        topics = self._followed = self._subscription.subscription
        if topics is not None:
            self._driver.member.subscribe(sorted(topics))

    async def _match_pattern(self) -> None:
        """A new pattern has matched nothing until a request for all topics has been answered."""
        cluster = self._cluster
        # A request that is in flight may be for fewer.
        for _ in range(2 if cluster.metadata_refresh_in_progress else 1):
            refreshed_at = cluster._last_successful_refresh_ms
            while cluster._last_successful_refresh_ms == refreshed_at and not cluster.closed:
                with contextlib.suppress(Exception):
                    await cluster.request_update()
        self._is_matching = False
        if self._pattern:
            self._subscribe()

    def _note_metadata(self, _: object) -> None:
        """It may give a partition its leader, or show a change that the member has not seen."""
        cluster, known = self._cluster, self._shapes
        self._shapes = {
            topic: (cluster.topic_id(topic), len(cluster.partitions_for_topic(topic) or ()))
            for topic in self._followed or ()
        }
        if any(known.get(topic, shape) != shape for topic, shape in self._shapes.items()):
            self._driver.member.doubt()
        # After the client's own listener, which matches the pattern.
        self._net.call_soon(self._driver.wake)

    def _keep_refreshing(self) -> None:
        """An exception that is not Kafka's, as from a token provider, ends the client's loop."""
        loop = self._cluster._refresh_loop_future
        if loop is not None and loop is not self._refresh_loop:
            self._refresh_loop = loop
            loop.add_errback(self._restart_refreshing)

    def _restart_refreshing(self, _: object) -> None:
        if not self._cluster.closed:
            self._cluster._refresh_loop_future = None
            self._cluster.request_update()
            self._keep_refreshing()
