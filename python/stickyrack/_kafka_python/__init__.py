"""The insides of `stickyrack.kafka_python`."""
