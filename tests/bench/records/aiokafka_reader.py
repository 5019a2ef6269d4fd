"""Counts records with aiokafka: by its iterator, or by `getmany`."""

import asyncio

from aiokafka import AIOKafkaConsumer
from meter import Meter

from stickyrack.aiokafka import attach


async def read_records(consumer: AIOKafkaConsumer, meter: Meter) -> None:
    count = 0
    async for _ in consumer:
        count += 1
        if count >= meter.mark and meter.is_done(count):
            return


async def read_batches(consumer: AIOKafkaConsumer, meter: Meter) -> None:
    count = 0
    while count < meter.mark or not meter.is_done(count):
        count += sum(map(len, (await consumer.getmany(timeout_ms=10_000)).values()))


async def main() -> None:
    meter = Meter()
    consumer = AIOKafkaConsumer(meter.topic, **meter.settings())
    if not meter.is_stock:
        attach(consumer)
    async with consumer:
        await (read_batches if meter.in_batches else read_records)(consumer, meter)


if __name__ == "__main__":
    asyncio.run(main())
