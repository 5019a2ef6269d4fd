"""Ordered workers on kafka-python."""

from kafka import KafkaConsumer
from pace import Pace

from stickyrack.kafka_python import attach, run_workers


def main() -> None:
    pace = Pace()
    pace.time_serial()
    with KafkaConsumer(pace.topic, **pace.settings()) as consumer:
        attach(consumer)
        run_workers(consumer, pace.handle, concurrency=pace.concurrency)


if __name__ == "__main__":
    main()
