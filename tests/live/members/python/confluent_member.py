"""A confluent-kafka consumer. librdkafka has no assignor hook, so it is always stock."""

import logging
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition


def configuration(settings):
    if settings.migrating or settings.locality or settings.spread or settings.weight:
        raise ValueError("confluent-kafka takes none of stickyrack's options")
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
        "enable.auto.offset.store": False,
        "auto.commit.interval.ms": settings.commit_ms,
        "max.poll.interval.ms": settings.rebalance_ms,
        "topic.metadata.refresh.interval.ms": settings.metadata_ms,
        "fetch.wait.max.ms": settings.fetch_wait_ms,
    }
    if settings.protocol == "classic":
        default = None if settings.stock else "cooperative-sticky"
        values["partition.assignment.strategy"] = settings.strategy or default
        values["session.timeout.ms"] = settings.session_ms
        values["heartbeat.interval.ms"] = settings.heartbeat_ms
    return {key: value for key, value in values.items() if value is not None}


class Member:
    def __init__(self, program):
        self.program = program
        self.consumer = Consumer(configuration(program.settings))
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
        time.sleep(self.program.settings.process_ms / 1000)
        self.program.processed(message.topic(), message.partition(), message.offset())
        if self.program.settings.commit == "auto":
            self.consumer.store_offsets(message)


def run(program):
    member = Member(program)
    consumer, settings = member.consumer, program.settings
    consumer.subscribe(
        settings.topics.split(","),
        on_assign=member.on_assign,
        on_revoke=member.on_revoke,
        on_lost=member.on_lost,
    )
    while not program.stopping:
        time.sleep(program.take_stall_s())
        if (message := consumer.poll(0.2)) is not None:
            member.process(message)
        # Under KIP-848 no callback tells of a join that brings no partitions.
        if settings.protocol == "consumer" and consumer.memberid() not in (None, member.member_id):
            member.report_join()
        if program.commit_is_due():
            member.commit()
    member.commit()
    consumer.close()
