"""kafka-python consumers in the test's own process, with the client's default settings."""

import contextlib
import functools
import threading
import time
from collections import defaultdict

from harness.base import DEADLINE_S
from kafka import ConsumerRebalanceListener, KafkaConsumer

from stickyrack.kafka_python import attach

# No auto-commit on a tick, so that a test sees what a handover or a stop commits.
NO_TICK = {"auto_commit_interval_ms": 600_000}


class App(ConsumerRebalanceListener):
    """Notes its records and callbacks. `hooks` has what else a callback does, by its name."""

    def __init__(self, group, *, via=None, stock=False, options=None, subscribes=True, **settings):
        self.calls, self.hooks, self.offsets = [], {}, defaultdict(list)
        self.consumer = KafkaConsumer(
            **{
                "bootstrap_servers": (via or group.cluster).bootstrap,
                "group_id": group.id,
                "auto_offset_reset": "earliest",
                **settings,
            }
        )
        self.member = None if stock else attach(self.consumer, **(options or {}))
        if subscribes:
            self.consumer.subscribe(list(group.topics), listener=self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def _note(self, name, partitions):
        self.calls.append((name, set(partitions)))
        if name in self.hooks:
            self.hooks[name](partitions)

    def on_partitions_assigned(self, assigned):
        self._note("assigned", assigned)

    def on_partitions_revoked(self, revoked):
        self._note("revoked", revoked)

    def on_partitions_lost(self, lost):
        self._note("lost", lost)

    @property
    def held(self):
        return self.consumer.assignment()

    @property
    def count(self):
        return sum(map(len, list(self.offsets.values())))

    def poll(self, timeout_ms=50, **arguments):
        batches = self.consumer.poll(timeout_ms, **arguments)
        for partition, records in batches.items():
            self.offsets[partition] += [record.offset for record in records]
        return batches

    def poll_until(self, condition, timeout_s=DEADLINE_S, **arguments):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, f"still waiting after {self.calls}"
            self.poll(**arguments)

    def read(self, count):
        """Takes so many further records. The last of them are in hand."""
        total = self.count + count
        self.poll_until(lambda: self.count >= total, max_records=1)


@contextlib.contextmanager
def running(app, step=None):
    """Polls on a thread of its own, which also closes the consumer."""
    stopping, failures = threading.Event(), []

    def run():
        try:
            with app.consumer:
                while not stopping.is_set():
                    (functools.partial(step, app) if step else app.poll)()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield app
    finally:
        stopping.set()
        thread.join(DEADLINE_S)
        if failures:
            raise failures[0]
    assert not thread.is_alive(), "close() hangs"
