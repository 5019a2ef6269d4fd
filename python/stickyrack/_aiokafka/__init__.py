"""The insides of `stickyrack.aiokafka`."""
