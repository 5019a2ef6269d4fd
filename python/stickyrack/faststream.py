"""stickyrack for FastStream's aiokafka broker."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import aiokafka
import faststream.kafka

from ._attachment import Attachment, make_member
from .aiokafka import attach

__all__ = ["KafkaBroker"]


class KafkaBroker(faststream.kafka.KafkaBroker):
    """FastStream's broker, whose subscribers with a `group_id` use stickyrack.

    `stickyrack` has the options of `stickyrack.aiokafka.attach`.
    """

    def __init__(
        self, *arguments: Any, stickyrack: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        self._options = dict(stickyrack or {})
        # A bad option is refused now, and not when the application starts.
        options: Any = dict(self._options)
        make_member("", options.pop("migrating", False), options)
        self._attachments: list[Attachment] = []
        super().__init__(*arguments, **settings)

    async def retire(self) -> None:
        """Every subscriber hands its partitions over while it reads on, and leaves its group."""
        await asyncio.gather(*(attachment.retire() for attachment in self._attachments))

    async def _connect(self) -> Callable[..., aiokafka.AIOKafkaConsumer]:
        build_stock = await super()._connect()
        self._attachments = []

        def build(**settings: Any) -> aiokafka.AIOKafkaConsumer:
            consumer = build_stock(**settings)
            if settings.get("group_id") is not None:
                self._attachments.append(attach(consumer, **self._options))
            return consumer

        self.config.broker_config.builder = build
        return build
