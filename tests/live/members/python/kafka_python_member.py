"""A kafka-python consumer."""

import logging
import time

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.subscription_state import (
    AsyncConsumerRebalanceListener,
    ConsumerRebalanceListener,
)
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import KafkaError

# How long it waits for records before it looks whether it is to stop.
WAIT_MS = 200
ASSIGNORS = {
    assignor.name: assignor
    for assignor in (
        CooperativeStickyAssignor,
        RangePartitionAssignor,
        RoundRobinPartitionAssignor,
        StickyPartitionAssignor,
    )
}


def as_commit(offsets):
    return {TopicPartition(*pair): OffsetAndMetadata(at, "", -1) for pair, at in offsets.items()}


def commit(program, consumer, timeout_ms):
    if offsets := program.offsets_to_commit():
        try:
            consumer.commit(as_commit(offsets), timeout_ms)
            program.committed(offsets)
        except KafkaError as error:
            logging.warning("commit failed: %r", error)


class Listener(ConsumerRebalanceListener):
    def __init__(self, program, consumer):
        self.program, self.consumer = program, consumer

    def on_partitions_assigned(self, assigned):
        self.program.changed("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        self.program.changed("revoking", revoked)
        if self.program.settings.revoke_ms:
            time.sleep(self.program.settings.revoke_ms / 1000)
        commit(self.program, self.consumer, self.program.settings.session_ms)
        self.program.changed("revoked", revoked)

    def on_partitions_lost(self, lost):
        self.program.changed("lost", lost)


class StockListener(AsyncConsumerRebalanceListener):
    """Without stickyrack, listeners run on the client's IO thread and must not block."""

    def __init__(self, program, consumer):
        self.program, self.consumer = program, consumer

    async def on_partitions_assigned(self, assigned):
        self.program.changed("assigned", assigned)

    async def on_partitions_revoked(self, revoked):
        if not revoked:
            return
        self.program.changed("revoking", revoked)
        await self.consumer._net.sleep(self.program.settings.revoke_ms / 1000)
        if offsets := self.program.offsets_to_commit():
            try:
                await self.consumer.commit_async(as_commit(offsets))
                self.program.committed(offsets)
            except KafkaError as error:
                logging.warning("commit failed: %r", error)
        self.program.changed("revoked", revoked)

    async def on_partitions_lost(self, lost):
        self.program.changed("lost", lost)


def report_stock_joins(program, coordinator):
    complete = coordinator._on_join_complete_async

    async def reporting(generation, member_id, protocol, assignment):
        await complete(generation, member_id, protocol, assignment)
        program.joined(generation, member_id, protocol)

    coordinator._on_join_complete_async = reporting


def finish_stock_joins(coordinator):
    """The client alone can lose a join that outlasts one poll, and then never reads again."""
    ensure_active_group = coordinator.ensure_active_group
    coordinator.ensure_active_group = lambda timeout_ms: ensure_active_group(None)


def process(program, record):
    if program.settings.process_ms:
        time.sleep(program.settings.process_ms / 1000)
    program.processed(record.topic, record.partition, record.offset)


def between_reads(program, consumer):
    if stall_s := program.take_stall_s():
        time.sleep(stall_s)
    if program.commit_is_due():
        # The client alone retries a deleted topic until the timeout, and only a poll revokes it.
        commit(program, consumer, 2000)


def read_batches(program, consumer):
    for records in consumer.poll(timeout_ms=WAIT_MS).values():
        for record in records:
            process(program, record)


def read_records(program, consumer):
    for record in consumer:
        process(program, record)
        between_reads(program, consumer)
        if program.stopping:
            return


def read_with_workers(program, consumer):
    from stickyrack.kafka_python import run_workers

    def handle(record):
        program.handle(record.topic, record.partition, record.offset, record.key)

    run_workers(consumer, handle, stop=program.stop, **program.settings.worker_options())


def run(program):
    settings = program.settings
    options = settings.client_options(ASSIGNORS)
    consumer = KafkaConsumer(allow_auto_create_topics=False, consumer_timeout_ms=WAIT_MS, **options)
    if settings.stock:
        report_stock_joins(program, consumer._coordinator)
        finish_stock_joins(consumer._coordinator)
        listener = StockListener(program, consumer)
    else:
        from stickyrack.kafka_python import attach

        program.attached(attach(consumer, **settings.stickyrack_options()))
        listener = Listener(program, consumer)
    read = read_records if settings.read == "record" else read_batches
    with consumer:
        consumer.subscribe(settings.topics.split(","), listener=listener)
        if settings.workers is not None:
            return read_with_workers(program, consumer)
        while not program.stopping:
            read(program, consumer)
            between_reads(program, consumer)
        commit(program, consumer, 2000)
