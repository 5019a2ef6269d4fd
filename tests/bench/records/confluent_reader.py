"""Counts records with confluent-kafka: by `poll`, or by `consume`."""

import confluent_kafka
from meter import Meter

import stickyrack.confluent_kafka

BATCH = 500


def read_records(consumer: confluent_kafka.Consumer, meter: Meter) -> None:
    count = 0
    while count < meter.mark or not meter.is_done(count):
        if (message := consumer.poll(10)) is not None and not message.error():
            count += 1


def read_batches(consumer: confluent_kafka.Consumer, meter: Meter) -> None:
    count = 0
    while count < meter.mark or not meter.is_done(count):
        count += len(consumer.consume(BATCH, 10))


def main() -> None:
    meter = Meter()
    config = {key.replace("_", "."): value for key, value in meter.settings().items()}
    # With a full queue librdkafka rests for a second, and a run would be mostly that.
    config["fetch.queue.backoff.ms"] = "10"
    client = confluent_kafka if meter.is_stock else stickyrack.confluent_kafka
    with client.Consumer(config) as consumer:
        consumer.subscribe([meter.topic])
        (read_batches if meter.in_batches else read_records)(consumer, meter)


if __name__ == "__main__":
    main()
