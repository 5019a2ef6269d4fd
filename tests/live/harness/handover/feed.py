"""Adds a record to every partition of a topic on a single broker, at a steady interval.

python -m harness.handover.feed ADDRESS TOPIC PARTITIONS INTERVAL_MS

It sends one prepared request again and again. A client library would cost as much processor time
as the consumers that are being measured.
"""

import socket
import sys
import time

from kafka.protocol.producer import ProduceRequest  # type: ignore[import-untyped]
from kafka.record import MemoryRecordsBuilder  # type: ignore[import-untyped]

from harness.producer import VALUE


def _request(topic: str, partitions: int) -> bytes:
    batch = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1024)
    batch.append(timestamp=None, key=None, value=VALUE)
    batch.close()
    layout = ProduceRequest.TopicProduceData
    data = [
        layout.PartitionProduceData(index=number, records=bytes(batch.buffer()))
        for number in range(partitions)
    ]
    request = ProduceRequest(
        version=7,
        transactional_id=None,
        acks=1,
        timeout_ms=30_000,
        topic_data=[layout(name=topic, partition_data=data)],
    )
    request.with_header()
    return bytes(request.encode(header=True, framed=True))


def main() -> None:
    address, topic, partitions, interval_ms = sys.argv[1:]
    host, port = address.split(":")
    request = _request(topic, int(partitions))
    with socket.create_connection((host, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        replies = connection.makefile("rb")
        due = time.monotonic()
        while True:
            connection.sendall(request)
            replies.read(int.from_bytes(replies.read(4), "big"))
            # A late round is not made up for with a burst.
            now = time.monotonic()
            due = max(due + int(interval_ms) / 1000, now)
            time.sleep(due - now)


if __name__ == "__main__":
    main()
