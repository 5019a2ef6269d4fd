"""Reads a consumer for its workers.

librdkafka has one queue for all partitions, and a pause drops what it has fetched of one. So the
records of a full partition wait here, and it is paused only when too many do.
"""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from time import monotonic
from typing import Any

from confluent_kafka import DeserializingConsumer, KafkaError, KafkaException
from confluent_kafka.error import KeyDeserializationError, ValueDeserializationError
from confluent_kafka.serialization import MessageField, SerializationContext

from .. import _native
from .._errors import InvalidInputError
from .._member import Row, log_line
from .._options import WorkerOptions
from .._workers.desk import not_subscribed
from .._workers.threads import READ_S, Crew
from .consumer import Consumer
from .spell import Spell, record_key

# Over this much in all, a partition that has more than its even share of it waiting is paused.
_WAITING_BYTES = 16 << 20
_RECORD_OVERHEAD = 256
_GLANCE_S = 0.01
# librdkafka tries again after these, and after a broker's errors. After its other own ones it has
# skipped records, or given the partition up.
_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._UNKNOWN_TOPIC,
}
_LASTING = {
    KafkaError.INVALID_MSG,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.OFFSET_OUT_OF_RANGE,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}


class _Waiting:
    """One spell's messages that librdkafka has given and the books have not had."""

    def __init__(self) -> None:
        self.entries: deque[tuple[Any, Row]] = deque()
        self.size = 0
        self.resume_size = 0

    def put(self, message: Any) -> None:
        key = message.key()
        size = len(key or b"") + len(message)
        self.entries.append((message, (message.offset(), hash(key), size)))
        self.size += size + _RECORD_OVERHEAD

    def take(self, most: int) -> tuple[list[Any], list[Row]]:
        taken = [self.entries.popleft() for _ in range(min(most, len(self.entries)))]
        self.size -= sum(row[2] + _RECORD_OVERHEAD for _, row in taken)
        return [message for message, _ in taken], [row for _, row in taken]


class Intake:
    """See `threads.PolledIntake`."""

    def __init__(self, consumer: Any) -> None:
        if not isinstance(consumer, Consumer):
            raise InvalidInputError(
                "workers need stickyrack.confluent_kafka's Consumer or DeserializingConsumer"
            )
        self._reader = reader = consumer._stickyrack_reader()
        self._ledger, self._inbox, self._fetcher = reader.ledger, reader.inbox, reader.fetcher
        self.books: _native.Runner = reader.runner
        self.group_id = reader.settings.group_id
        self.lock: AbstractContextManager[Any] = threading.RLock()
        self.decode = _decoder(consumer) if isinstance(consumer, DeserializingConsumer) else None
        self._waiting: dict[Spell, _Waiting] = {}
        self._report_at = 0.0
        self._is_stopped = False

    def begin(self, options: WorkerOptions, on_turn: Callable[[], None]) -> int:
        reader = self._reader
        with reader.turn:
            if reader.is_closing:
                raise InvalidInputError("this consumer is closed")
            if not reader.subscription:
                raise not_subscribed()
            if reader.is_polling and not self._ledger.has_workers:
                raise InvalidInputError("workers need a consumer that no other thread reads")
            reader.subscription.start_member()
            concurrency = self.books.work(options)
            self._ledger.has_workers, self._inbox.on_turn = True, on_turn
            reader.workers_thread = threading.get_ident()
        return concurrency

    def read(self, crew: Crew) -> None:
        reader = self._reader
        if reader.is_closing:
            # Another thread does the chores, and waits for the handlers.
            return self._inbox.wait(_GLANCE_S)
        messages = self._poll(crew)
        with reader.turn:
            for message in messages:
                self._take_in(message)
            if not (reader.is_closing or self._is_stopped):
                self._pass_on(crew)
                self._report()

    def set_full(self, spell: Spell, is_full: bool) -> None:
        spell.is_full = is_full
        self._inbox.stir()

    def retire(self) -> None:
        self.books.retire()

    def stop(self) -> None:
        self._is_stopped = True
        self._waiting.clear()
        self.books.stop()

    def has_ended(self) -> bool:
        chores = self._reader.chores
        if not self._inbox.has_ended:
            return False
        is_pending = chores.are_due() or bool(chores.errors and not self._is_stopped)
        return self._reader.is_closing or not is_pending

    def _poll(self, crew: Crew) -> list[Any]:
        read = self._reader.read
        try:
            spells = [it for it in self._fetcher.fetching() if not it.is_paused]
            is_crowded = crew.is_busy() and self._waiting_size() > _WAITING_BYTES
            if is_crowded or (spells and all(it.is_full for it in spells)):
                # Whatever came could not start, so it stays in librdkafka's queue.
                messages = read(len(self._fetcher.buffer), 0)
                if not messages:
                    self._inbox.wait(_GLANCE_S if is_crowded else READ_S)
                return messages
            if messages := read(crew.batch_size, 0):
                return messages
            if any(it.entries and not spell.is_full for spell, it in self._waiting.items()):
                return []
            return read(1, _GLANCE_S if self._waiting else READ_S)
        except RuntimeError:
            if self._reader.is_closed:
                return []
            raise

    def _take_in(self, message: Any) -> None:
        if error := message.error():
            return self._judge(error)
        if not self._ledger.is_subscribed:
            raise not_subscribed()
        if spell := self._ledger.spells.get(record_key(message)):
            if spell not in self._waiting:
                self._waiting[spell] = _Waiting()
            self._waiting[spell].put(message)

    def _judge(self, error: KafkaError) -> None:
        code = error.code()
        if code == KafkaError._PARTITION_EOF:
            return
        is_members = self._reader.chores.retry_at is not None
        is_local = code < KafkaError.UNKNOWN and code not in _PASSING
        if error.fatal() or is_members or is_local or code in _LASTING:
            raise KafkaException(error)
        log_line(self.group_id, f"stickyrack: reading goes on after {error}", warns=True)

    def _pass_on(self, crew: Crew) -> None:
        for spell, waiting in list(self._waiting.items()):
            while waiting.entries and spell.is_fetching and not spell.is_full:
                crew.add(spell.key, spell, *waiting.take(crew.batch_size))
            if not (waiting.entries and spell.is_fetching):
                del self._waiting[spell]
            if spell.is_fetching and spell.is_crowded and waiting.size <= waiting.resume_size:
                self._fetcher.set_crowded(spell, False)
        if self._waiting_size() > _WAITING_BYTES:
            share = _WAITING_BYTES // max(len(self._ledger.spells), 1)
            for spell, waiting in self._waiting.items():
                if waiting.size > share and not spell.is_crowded:
                    waiting.resume_size = waiting.size // 2
                    self._fetcher.set_crowded(spell, True)

    def _waiting_size(self) -> int:
        return sum(it.size for it in self._waiting.values())

    def _report(self) -> None:
        """So that transaction markers at a partition's end, and a reset to it, get committed."""
        if monotonic() >= self._report_at:
            self._report_at = monotonic() + READ_S
            spells = [it for it in self._fetcher.fetching() if it not in self._waiting]
            self._fetcher.look(spells)
            self.books.progress([it.position or it.at(it.start) for it in spells])


def _decoder(consumer: Any) -> Callable[[Any], Any]:
    """As the client's `poll` does it. The message stays raw if either part fails."""
    # Deserializers were written for one thread.
    lock = threading.Lock()

    def convert(message: Any, field: Any, deserializer: Any, data: Any, failure: Any) -> Any:
        if deserializer is None:
            return data
        try:
            return deserializer(
                data, SerializationContext(message.topic(), field, message.headers())
            )
        except Exception as error:
            raise failure(exception=error, kafka_message=message) from error

    def decode(it: Any) -> Any:
        keys, values = consumer._key_deserializer, consumer._value_deserializer
        with lock:
            key = convert(it, MessageField.KEY, keys, it.key(), KeyDeserializationError)
            value = convert(it, MessageField.VALUE, values, it.value(), ValueDeserializationError)
        it.set_key(key)
        it.set_value(value)
        return it

    return decode
