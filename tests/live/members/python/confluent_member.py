"""A confluent-kafka consumer."""

import logging
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

# How long it waits for records before it looks whether it is to stop.
WAIT_S = 0.2
BATCH = 500


def is_stock(settings):
    return settings.stock or settings.protocol == "consumer"


def configuration(settings):
    values = {
        "bootstrap.servers": settings.bootstrap,
        "client.id": settings.name,
        "group.id": settings.group,
        "group.instance.id": settings.instance_id,
        "group.protocol": settings.protocol,
        "group.remote.assignor": settings.remote_assignor,
        "client.rack": settings.rack,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": {"auto": True, "manual": False}[settings.commit],
        # On its own the client would commit a record before it has been processed.
        "enable.auto.offset.store": False if is_stock(settings) else None,
        "auto.commit.interval.ms": settings.commit_ms,
        "max.poll.interval.ms": settings.rebalance_ms,
        "topic.metadata.refresh.interval.ms": settings.metadata_ms,
        "isolation.level": settings.isolation,
        "fetch.wait.max.ms": settings.fetch_wait_ms,
    }
    if settings.protocol == "classic":
        own = settings.strategy if settings.stock else settings.stock_strategy
        values["partition.assignment.strategy"] = own
        values["session.timeout.ms"] = settings.session_ms
        values["heartbeat.interval.ms"] = settings.heartbeat_ms
    if not is_stock(settings):
        values |= {f"stickyrack.{key}": it for key, it in settings.stickyrack_options().items()}
    return {key: value for key, value in values.items() if value is not None}


class Member:
    def __init__(self, program):
        self.program = program
        self.is_stock = is_stock(program.settings)
        if self.is_stock:
            self.consumer = Consumer(configuration(program.settings))
        else:
            import stickyrack.confluent_kafka

            self.consumer = stickyrack.confluent_kafka.Consumer(configuration(program.settings))
            program.attached(self.consumer)
        self.member_id = None

    def commit(self):
        if offsets := self.program.offsets_to_commit():
            wanted = [TopicPartition(*pair, offset) for pair, offset in offsets.items()]
            try:
                results = self.consumer.commit(offsets=wanted, asynchronous=False)
            except KafkaException as error:
                logging.warning("commit failed: %s", error)
                return
            accepted = [result for result in results if not result.error]
            self.program.committed({(r.topic, r.partition): r.offset for r in accepted})

    def report_join(self):
        self.member_id = self.consumer.memberid()
        self.program.joined(None, self.member_id)

    def on_assign(self, _, partitions):
        self.program.changed("assigned", partitions)
        if self.is_stock:
            self.report_join()

    def on_revoke(self, _, partitions):
        if partitions:
            self.program.changed("revoking", partitions)
            time.sleep(self.program.settings.revoke_ms / 1000)
            self.commit()
            self.program.changed("revoked", partitions)

    def on_lost(self, _, partitions):
        self.program.changed("lost", partitions)

    def process(self, message):
        if error := message.error():
            if error.fatal():
                raise KafkaException(error)
            logging.warning("%s", error)
            return
        if self.program.settings.process_ms:
            time.sleep(self.program.settings.process_ms / 1000)
        self.program.processed(message.topic(), message.partition(), message.offset())
        if self.is_stock and self.program.settings.commit == "auto":
            self.consumer.store_offsets(message)

    def read(self):
        """`consume` waits for a full batch, so it is `poll` that waits."""
        in_batches = self.program.settings.read == "batch" and not self.is_stock
        if in_batches and (messages := self.consumer.consume(BATCH, 0)):
            return messages
        return [it for it in [self.consumer.poll(WAIT_S)] if it is not None]


def read_with_workers(program, consumer):
    from stickyrack.confluent_kafka import run_workers

    def handle(message):
        program.handle(message.topic(), message.partition(), message.offset(), message.key())

    with consumer:
        run_workers(consumer, handle, stop=program.stop, **program.settings.worker_options())


def run(program):
    member = Member(program)
    consumer, settings = member.consumer, program.settings
    consumer.subscribe(
        settings.topics.split(","),
        on_assign=member.on_assign,
        on_revoke=member.on_revoke,
        on_lost=member.on_lost,
    )
    if settings.workers is not None:
        return read_with_workers(program, consumer)
    while not program.stopping:
        time.sleep(program.take_stall_s())
        for message in member.read():
            member.process(message)
        # Under KIP-848 no callback tells of a join that brings no partitions.
        if settings.protocol == "consumer" and consumer.memberid() not in (None, member.member_id):
            member.report_join()
        if program.commit_is_due():
            member.commit()
    member.commit()
    consumer.close()
