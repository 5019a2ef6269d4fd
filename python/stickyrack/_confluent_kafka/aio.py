"""confluent-kafka's asyncio consumer, around ours."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from confluent_kafka import aio
from confluent_kafka.aio import _common

from .._caller import is_exception_in_flight
from .._member import Ending
from .consumer import Consumer


@dataclass
class _Read:
    is_begun: bool = False
    has_returned: bool = False
    is_cancelled: bool = False


class AIOConsumer(aio.AIOConsumer):
    """`confluent_kafka.aio.AIOConsumer` as a stickyrack member."""

    def __init__(self, consumer_conf: dict[str, Any], *arguments: Any, **keywords: Any) -> None:
        loop, config = asyncio.get_running_loop(), dict(consumer_conf)
        _common.wrap_common_callbacks(loop, config)
        _common.wrap_conf_callback(loop, config, "on_commit")
        # The client's class always makes a consumer. This one names no broker.
        super().__init__({"group.id": "unused", "log_level": 0}, *arguments, **keywords)
        self._consumer.close()
        self._consumer = self.__consumer = Consumer(config)
        self.__reader = self.__consumer._stickyrack_reader()
        # A cancelled read ends on its thread before the next one begins.
        self.__one_read = threading.Lock()
        self.__handoff = threading.Lock()
        self.__last_read = _Read()

    async def poll(self, *arguments: Any, **keywords: Any) -> Any:
        return await self.__read(lambda: self.__consumer.poll(*arguments, **keywords))

    async def consume(self, *arguments: Any, **keywords: Any) -> Any:
        return await self.__read(lambda: self.__consumer.consume(*arguments, **keywords))

    async def __read(self, take: Callable[[], object]) -> Any:
        """The pool's thread goes on when the task is cancelled, and its records would be lost."""
        read, reader = _Read(), self.__reader
        self.__last_read = read

        def run() -> object:
            with self.__one_read:
                with self.__handoff:
                    if read.is_cancelled:
                        return None
                    read.is_begun, reader.is_unwanted = True, False
                result = take()
                with self.__handoff:
                    read.has_returned = True
                    if read.is_cancelled:
                        reader.recover()
                return result

        try:
            return await self._call(run)
        except asyncio.CancelledError:
            with self.__handoff:
                read.is_cancelled = True
                reader.is_unwanted |= read.is_begun
                if read.has_returned:
                    reader.recover()
            raise

    def retire(self) -> Ending:
        """As `Consumer.retire`."""
        return self.__consumer.retire()

    def stats(self) -> dict[str, float]:
        return self.__consumer.stats()

    async def close(self, *arguments: Any, **keywords: Any) -> Any:
        # The pool's thread cannot see an exception that is passing through this task.
        self.__reader.is_task_done = self.__last_read.has_returned and not is_exception_in_flight()
        return await super().close(*arguments, **keywords)
