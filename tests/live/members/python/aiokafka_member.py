"""An aiokafka consumer."""

import asyncio
import contextlib
import logging

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.errors import ConsumerStoppedError, KafkaError
from program import now_ms

ASSIGNORS = {
    assignor.name: assignor
    for assignor in (RangePartitionAssignor, RoundRobinPartitionAssignor, StickyPartitionAssignor)
}


async def commit(program, consumer):
    if offsets := program.offsets_to_commit():
        try:
            await consumer.commit({TopicPartition(*pair): at for pair, at in offsets.items()})
            program.committed(offsets)
        except KafkaError as error:
            logging.warning("commit failed: %r", error)


class Listener(ConsumerRebalanceListener):
    def __init__(self, program, consumer):
        self.program, self.consumer = program, consumer
        # stickyrack waits for the records in hand, so the application needs no lock.
        self.busy = contextlib.nullcontext()

    def on_partitions_assigned(self, assigned):
        self.program.changed("assigned", assigned)

    async def on_partitions_revoked(self, revoked):
        self.program.changed("revoking", revoked)
        if self.program.settings.revoke_ms:
            await asyncio.sleep(self.program.settings.revoke_ms / 1000)
        await commit(self.program, self.consumer)
        self.program.changed("revoked", revoked)

    def on_partitions_lost(self, lost):
        self.program.changed("lost", lost)


class StockListener(Listener):
    """The client alone calls both methods in every rebalance, and tells nothing of the join."""

    def __init__(self, program, consumer):
        super().__init__(program, consumer)
        self.busy = asyncio.Lock()

    def on_partitions_assigned(self, assigned):
        super().on_partitions_assigned(assigned)
        coordinator = self.consumer._coordinator
        self.program.joined(coordinator.generation, coordinator.member_id)

    async def on_partitions_revoked(self, revoked):
        async with self.busy:
            if self.consumer._coordinator.generation < 0:
                self.on_partitions_lost(revoked)
            elif revoked:
                await super().on_partitions_revoked(revoked)


async def work(program, consumer, listener, records):
    """Tells whether to read on."""
    settings = program.settings
    async with listener.busy:
        for record in records:
            if settings.process_ms:
                await asyncio.sleep(settings.process_ms / 1000)
            program.processed(record.topic, record.partition, record.offset)
        if stall_s := program.take_stall_s():
            await asyncio.sleep(stall_s)
        is_last = program.stopping
        # Without stickyrack a commit that meets a join fails, and ends the membership.
        joining = settings.stock and consumer._subscription.reassignment_in_progress
        if not joining and (is_last or program.commit_is_due()):
            await commit(program, consumer)
    return not is_last


async def read_batches(program, consumer, listener):
    # A consumer that has retired gives no more.
    with contextlib.suppress(ConsumerStoppedError):
        while True:
            batches = await consumer.getmany(timeout_ms=200)
            records = (record for batch in batches.values() for record in batch)
            if not await work(program, consumer, listener, records):
                return


async def read_records(program, consumer, listener):
    is_working = False

    async def end_the_wait():
        while is_working or not program.stopping:
            await asyncio.sleep(0.1)
        await consumer.stop()

    watch = asyncio.create_task(end_the_wait())
    try:
        async for record in consumer:
            is_working = True
            if not await work(program, consumer, listener, [record]):
                return
            is_working = False
        program.stop.set()
        await watch
    finally:
        watch.cancel()


async def read_with_workers(program, consumer, _):
    from stickyrack.aiokafka import run_workers

    async def handle(record):
        began = now_ms()
        if (seconds := program.settings.handling_s(record.key)) is None:
            await asyncio.Event().wait()
        elif seconds:
            await asyncio.sleep(seconds)
        program.handled(record.topic, record.partition, record.offset, record.key, began)

    work = asyncio.create_task(run_workers(consumer, handle, **program.settings.worker_options()))
    while not (work.done() or program.stopping):
        await asyncio.wait([work], timeout=0.1)
    work.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await work


async def main(program):
    settings = program.settings
    consumer = AIOKafkaConsumer(
        rebalance_timeout_ms=settings.rebalance_ms, **settings.client_options(ASSIGNORS)
    )
    if not settings.stock:
        from stickyrack.aiokafka import attach

        program.attached(attach(consumer, **settings.stickyrack_options()))
    listener = (StockListener if settings.stock else Listener)(program, consumer)
    read = read_records if settings.read == "record" else read_batches
    if settings.workers is not None:
        read = read_with_workers
    async with consumer:
        # Subscribing first would make `start` fail on a missing topic.
        consumer.subscribe(settings.topics.split(","), listener=listener)
        await read(program, consumer, listener)


def run(program):
    asyncio.run(main(program))
