"""Ordered workers on confluent-kafka."""

from pace import Pace

from stickyrack.confluent_kafka import Consumer, run_workers


def main() -> None:
    pace = Pace()
    pace.time_serial()
    config = {key.replace("_", "."): value for key, value in pace.settings().items()}
    with Consumer(config) as consumer:
        consumer.subscribe([pace.topic])
        run_workers(consumer, pace.handle, concurrency=pace.concurrency)


if __name__ == "__main__":
    main()
