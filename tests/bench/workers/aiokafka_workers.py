"""Ordered workers on aiokafka."""

import asyncio

from aiokafka import AIOKafkaConsumer
from pace import Pace

from stickyrack.aiokafka import attach, run_workers


async def main() -> None:
    pace = Pace()
    await pace.time_serial_async()
    consumer = AIOKafkaConsumer(pace.topic, **pace.settings())
    attach(consumer)
    async with consumer:
        await run_workers(consumer, pace.handle_async, concurrency=pace.concurrency)


if __name__ == "__main__":
    asyncio.run(main())
