"""An aiokafka consumer."""

import asyncio
import contextlib
import logging

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from aiokafka.errors import KafkaError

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


async def consume(program, consumer, listener):
    settings = program.settings
    while True:
        await asyncio.sleep(program.take_stall_s())
        # Auto-commit covers a record once it is handed out, so there the time is spent beforehand.
        before_s = settings.process_ms / 1000 if settings.commit == "auto" else 0
        after_s = settings.process_ms / 1000 - before_s
        await asyncio.sleep(before_s)
        batches = await consumer.getmany(
            timeout_ms=200, max_records=1 if settings.process_ms else None
        )
        async with listener.busy:
            for records in batches.values():
                for record in records:
                    if after_s:
                        await asyncio.sleep(after_s)
                    program.processed(record.topic, record.partition, record.offset)
            # Without stickyrack a commit that meets a join fails, and ends the membership.
            joining = settings.stock and consumer._subscription.reassignment_in_progress
            if not joining and (program.stopping or program.commit_is_due()):
                await commit(program, consumer)
        if program.stopping:
            return


async def main(program):
    settings = program.settings
    consumer = AIOKafkaConsumer(
        rebalance_timeout_ms=settings.rebalance_ms, **settings.client_options(ASSIGNORS)
    )
    if not settings.stock:
        from stickyrack.aiokafka import attach

        program.stats = attach(consumer, **settings.stickyrack_options()).stats
    listener = (StockListener if settings.stock else Listener)(program, consumer)
    try:
        # Subscribing first would make `start` fail on a missing topic.
        await consumer.start()
        consumer.subscribe(settings.topics.split(","), listener=listener)
        await consume(program, consumer, listener)
    finally:
        await consumer.stop()


def run(program):
    asyncio.run(main(program))
