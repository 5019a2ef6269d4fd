"""The members that the benchmark compares, each with its client's own default settings."""

from typing import Any

from harness.member import RELEASED_CLIENTS, released_program

Options = dict[str, Any]

# The member programs shorten these for the tests' sake.
DEFAULTS = {
    "java": {"session_ms": 45_000, "fetch_wait_ms": 500, "metadata_ms": 300_000},
    "kafka-python": {"session_ms": 45_000, "fetch_wait_ms": 500, "metadata_ms": 300_000},
    "aiokafka": {"session_ms": 10_000, "fetch_wait_ms": 500, "metadata_ms": 300_000},
    "confluent-kafka": {"session_ms": 45_000, "fetch_wait_ms": 500, "metadata_ms": 300_000},
    "kafkajs": {"session_ms": 30_000, "fetch_wait_ms": 5000, "metadata_ms": 300_000},
    "platformatic": {"session_ms": 60_000, "fetch_wait_ms": 5000, "metadata_ms": 5000},
}
STOCK_HEARTBEAT_MS = 3000


def ours(client: str) -> Options:
    return {"client": client, **DEFAULTS[client]}


def stock(client: str, **options: object) -> Options:
    return ours(client) | {"stock": True, "heartbeat_ms": None, **options}


def released(client: str) -> Options:
    """The last release, whose member programs have other defaults than their clients."""
    if client not in RELEASED_CLIENTS:
        return stock(client, strategy="cooperative-sticky")
    return ours(client) | {
        "program": released_program(client),
        "heartbeat_ms": STOCK_HEARTBEAT_MS,
        "commit": "auto",
        "commit_ms": 5000,
    }


KAFKA_COOPERATIVE = stock("java", strategy="cooperative-sticky")
KIP_848 = stock("java", protocol="consumer")
