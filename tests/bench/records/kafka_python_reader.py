"""Counts records with kafka-python: by its iterator, or by `poll`."""

from kafka import KafkaConsumer
from meter import Meter

from stickyrack.kafka_python import attach


def read_records(consumer: KafkaConsumer, meter: Meter) -> None:
    for count, _ in enumerate(consumer, 1):
        if count >= meter.mark and meter.is_done(count):
            return


def read_batches(consumer: KafkaConsumer, meter: Meter) -> None:
    count = 0
    while count < meter.mark or not meter.is_done(count):
        count += sum(map(len, consumer.poll(timeout_ms=10_000).values()))


def main() -> None:
    meter = Meter()
    with KafkaConsumer(meter.topic, **meter.settings()) as consumer:
        if not meter.is_stock:
            attach(consumer)
        (read_batches if meter.in_batches else read_records)(consumer, meter)


if __name__ == "__main__":
    main()
