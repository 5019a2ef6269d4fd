"""A second client, for the first records of partitions that have just started.

librdkafka keeps one fetch in flight for each broker, and cannot call it back. So a new partition
would wait for up to `fetch.wait.max.ms`. Both clients read the same records from the same start,
and each record is taken from whichever has it first.
"""

import contextlib
import threading
from collections import deque
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from .._member import log
from .spell import Key, key_of

# Unless it is asked, librdkafka looks for a new topic's leaders only this often.
TOPIC_SCAN_S = 1.0
_MOST_LOOKUPS = 4
# Where records flow, the fetch in flight ends sooner than a client starts.
_HEAD_START_S = 0.01
# For the fetch that follows the one in flight.
_MARGIN_S = 0.25
_POLL_S = 0.02
_MOST_RECORDS = 1000


class Scout(threading.Thread):
    def __init__(self, config: dict[str, Any], starts: list[TopicPartition], wait_s: float) -> None:
        super().__init__(name="stickyrack-scout", daemon=True)
        # For each partition that the consumer has not caught up on: where the taken records end.
        self.taken_to: dict[Key, int] = dict.fromkeys(map(key_of, starts), -1)
        self.found: deque[Any] = deque()
        self.until = monotonic() + wait_s + _MARGIN_S
        self.is_recalled = threading.Event()
        self._config = config
        self._starts = starts

    def run(self) -> None:
        if self.is_recalled.wait(_HEAD_START_S):
            return
        try:
            with Consumer(self._config) as client:
                client.assign(self._starts)
                look_up(client, {it.topic for it in self._starts})
                while not self.is_recalled.is_set() and monotonic() < self.until:
                    if len(self.found) >= _MOST_RECORDS:
                        self.is_recalled.wait(_POLL_S)
                    elif (message := client.poll(_POLL_S)) is not None and not message.error():
                        self.found.append(message)
        except Exception as error:
            log.debug("new partitions wait for the fetch in flight: %r", error)


def look_up(client: Any, topics: set[str]) -> None:
    """It asks for one topic at a time, or for all that the cluster has."""
    with contextlib.suppress(KafkaException):
        for topic in topics if len(topics) <= _MOST_LOOKUPS else [None]:
            Consumer.list_topics(client, topic, TOPIC_SCAN_S)
