"""confluent-kafka's consumer, with every method that touches the group or the offsets replaced."""

import struct
import time
import weakref
from time import monotonic
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from .. import _native
from .._member import Ending
from .._roster import enlist
from . import statistics
from .chores import Listener
from .inbox import Inbox
from .ledger import Ledger
from .reader import Reader
from .relay import Relay
from .settings import Settings
from .spell import Spell, as_partition, checked, failure, key_of, named_offsets
from .subscription import Subscription

_JOIN_CHECK_S = 0.005
_MOST_MESSAGES = 1_000_000


class Consumer(confluent_kafka.Consumer):
    """`confluent_kafka.Consumer` as a stickyrack member. Options are `stickyrack.*` keys."""

    def __init__(self, config: dict[str, Any] | None = None, /, **more: Any) -> None:
        if not isinstance(config, dict) and (config is not None or not more):
            raise TypeError("expected configuration dict")
        settings = Settings({**(config or {}), **more})
        # It comes first, so that a refused setting lets nothing connect.
        runner = _native.Runner(
            settings.group_id,
            settings.options,
            settings.member(),
            settings.connection(),
            settings.stock_protocols,
            settings.group_file is not None,
            settings.token_source(),
        )
        inbox = Inbox()
        ledger = Ledger(runner, settings, inbox)
        if callable(report := settings.client.get("stats_cb")):
            settings.client["stats_cb"] = lambda text: report(
                statistics.complete(text, ledger, settings.reads_committed)
            )
        super().__init__(settings.fetching(inbox.later))
        # Programs subclass the consumer, so these names are mangled.
        self.__settings, self.__runner, self.__inbox = settings, runner, inbox
        self.__ledger = ledger
        self.__reader = Reader(self, runner, settings, inbox, self.__ledger)
        self.__relay = Relay(runner, settings, inbox, self.__ledger)
        weakref.finalize(self, runner.abandon).atexit = False
        enlist(self.__relay, settings.client_id)

    def poll(self, timeout: float = -1) -> Message | None:
        inbox = self.__inbox
        # No call comes between the look at the clock and the return, so neither another thread
        # nor a signal handler can.
        if monotonic() < inbox.calm_until and (buffer := inbox.buffer):
            message: Message = buffer[0]
            inbox.in_hand = message
            del buffer[0]
            return message
        inbox.in_hand = None
        try:
            messages = self.__reader.read(1, timeout)
        except BaseException:
            self.__reader.recover()
            raise
        return messages[0] if messages else None

    def consume(self, num_messages: int = 1, timeout: float = -1) -> list[Message]:
        inbox = self.__inbox
        buffer = inbox.buffer
        if 0 < num_messages <= len(buffer) and monotonic() < inbox.calm_until:
            # The application may empty its list as it works.
            inbox.in_hand, messages = buffer[:num_messages], buffer[:num_messages]
            del buffer[:num_messages]
            return messages
        if not 0 <= num_messages <= _MOST_MESSAGES:
            raise ValueError("num_messages must be between 0 and 1000000 (1M)")
        inbox.in_hand = None
        try:
            return self.__reader.read(num_messages, timeout)
        except BaseException:
            self.__reader.recover()
            raise

    def subscribe(
        self,
        topics: list[str],
        on_assign: Listener | None = None,
        on_revoke: Listener | None = None,
        on_lost: Listener | None = None,
    ) -> None:
        reader, ledger = self.__reader, self.__ledger
        reader.check_open()
        for name, it in (("on_assign", on_assign), ("on_revoke", on_revoke), ("on_lost", on_lost)):
            if it is not None and not callable(it):
                raise TypeError(f"{name} expects a callable")
        subscription = Subscription(self.__runner, self.__settings, self.__inbox, topics)
        if not ledger.is_subscribed:
            self.unassign()
        with reader.turn:
            if reader.subscription:
                reader.subscription.end()
            reader.subscription, ledger.is_subscribed = subscription, True
            lost = on_revoke if on_lost is None else on_lost
            reader.chores.listeners = {"assigned": on_assign, "revoked": on_revoke, "lost": lost}
            subscription.begin()

    def unsubscribe(self) -> None:
        self.__reader.check_open()
        self.__reader.unsubscribe()

    def retire(self) -> Ending:
        """Hands the partitions over while the consumer reads on, and then leaves the group.

        It returns at once, so a signal handler or another thread may call it. The result is a
        `concurrent.futures.Future` that can also be awaited. It is done when the member has left.
        """
        self.__runner.retire()
        return self.__relay.ended

    def stats(self) -> dict[str, float]:
        """This consumer's counters. Any thread may call it."""
        return dict(self.__runner.stats())

    def close(self) -> None:
        self.__reader.close()

    def _stickyrack_reader(self) -> Reader:
        return self.__reader

    def __exit__(self, *_: object) -> None:
        self.close()

    def commit(  # type: ignore[override]
        self,
        message: Message | None = None,
        offsets: list[TopicPartition] | None = None,
        asynchronous: bool = True,
        **old_spelling: bool,
    ) -> list[TopicPartition] | None:
        reader, ledger = self.__reader, self.__ledger
        reader.check_open()
        asynchronous = old_spelling.pop("async", asynchronous)
        if old_spelling:
            raise TypeError(f"commit() got an unexpected keyword argument {min(old_spelling)!r}")
        named = named_offsets(message, offsets, "commit")
        if named is None:
            reader.finish_all()
        with ledger.lock:
            code = KafkaError._NO_OFFSET
            if named is None and any(it.is_lost for it in ledger.all()):
                code, named = KafkaError._ASSIGNMENT_LOST, []
            chosen = ledger.uncommitted(ledger.all()) if named is None else named
            chosen = [at for at in chosen if at[2] >= 0]
            # With workers, any commit is one of what they have finished.
            is_empty = not chosen and not (ledger.has_workers and code == KafkaError._NO_OFFSET)
            if is_empty and not asynchronous:
                raise failure(code, "Commit failed")
            if is_empty:
                ledger.call_back(code, [])
                return None
            if ledger.is_subscribed and asynchronous:
                ledger.commit(chosen)
                return None
            wait = ledger.commit_awaited(chosen) if ledger.is_subscribed else None
        partitions = list(map(as_partition, chosen))
        if wait is None:
            sent = ledger.note_sent(chosen)
            result = reader.fetcher.stock("commit", offsets=partitions, asynchronous=asynchronous)
            for spell, offset in () if asynchronous else sent:
                spell.committed = offset
            return None if result is None else list(result)
        if code := wait():
            raise failure(code, "Commit failed")
        return partitions

    def store_offsets(
        self, message: Message | None = None, offsets: list[TopicPartition] | None = None
    ) -> None:
        self.__reader.check_open()
        named = named_offsets(message, offsets, "store")
        if named is None:
            raise ValueError("expected either message or offsets")
        if self.__settings.stores:
            raise failure(KafkaError._INVALID_ARG, "StoreOffsets failed")
        spells, is_refused = self.__ledger.spells, bool(named)
        for at in named:
            if spell := spells.get(at[:2]):
                spell.stored, is_refused = at, False
        if is_refused:
            raise failure(KafkaError._STATE, "StoreOffsets failed")

    def assign(self, partitions: list[TopicPartition]) -> None:
        checked(partitions)
        if not self.__ledger.is_subscribed:
            self.unassign()
        self.incremental_assign(partitions)

    def incremental_assign(self, partitions: list[TopicPartition]) -> None:
        reader, ledger = self.__reader, self.__ledger
        reader.check_open()
        keys = list(map(key_of, checked(partitions)))
        with reader.turn:
            if ledger.is_subscribed:
                change, announced = reader.chores.telling or (None, [])
                if change == "assigned" and all(key in ledger.spells for key in keys):
                    reader.chores.choose(partitions, announced)
                elif change is None or keys:
                    raise _only_the_group("assign")
                return
            spells = list(map(Spell, keys))
            for spell, given in zip(spells, partitions, strict=True):
                spell.start_at(given)
            reader.fetcher.start(spells)
            ledger.spells.update(zip(keys, spells, strict=True))

    def unassign(self) -> None:
        self.incremental_unassign(self.assignment())

    def incremental_unassign(self, partitions: list[TopicPartition]) -> None:
        reader, ledger = self.__reader, self.__ledger
        reader.check_open()
        spells = ledger.find(map(key_of, checked(partitions)))
        with reader.turn:
            if ledger.is_subscribed:
                # In a listener the member does it anyway, for the partitions that are to go.
                if spells and not reader.chores.telling:
                    raise _only_the_group("unassign")
            elif spells:
                reader.note_finished()
                reader.unassign(spells)

    def assignment(self) -> list[TopicPartition]:
        self.__reader.check_open()
        spells = sorted(self.__ledger.all(), key=lambda it: it.key)
        return [it.partition() for it in spells if it.is_wanted]

    def position(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        reader = self.__reader
        with reader.turn:
            found = super().position(partitions)
            spells = self.__ledger.find(map(key_of, found))
            # librdkafka forgets a position at a halt, and when the buffer's records are taken back.
            known = {it.key: at for it in spells if (at := it.position) and at[2] > it.start}
            known |= reader.fetcher.positions([it for it in spells if it.is_fetching])
        return [as_partition(known[key_of(it)]) if key_of(it) in known else it for it in found]

    def seek(self, partition: TopicPartition) -> None:
        reader = self.__reader
        reader.check_open()
        with reader.turn:
            spell = self.__ledger.spells.get(key_of(checked([partition])[0]))
            if spell is None:
                super().seek(partition)
            elif spell.is_fetching:
                reader.fetcher.seek(spell, partition)
            else:
                spell.start_at(partition)

    def pause(self, partitions: list[TopicPartition]) -> None:
        self.__set_paused(partitions, True)

    def resume(self, partitions: list[TopicPartition]) -> None:
        self.__set_paused(partitions, False)

    def __set_paused(self, partitions: list[TopicPartition], is_paused: bool) -> None:
        reader = self.__reader
        reader.check_open()
        with reader.turn:
            spells = self.__ledger.find(map(key_of, checked(partitions)))
            changed = [it for it in spells if it.is_fetching and it.is_paused != is_paused]
            for spell in spells:
                spell.is_paused = is_paused
            if changed:
                reader.fetcher.take_back(changed)
                named = [it.partition() for it in changed if not it.is_crowded]
                reader.fetcher.stock("pause" if is_paused else "resume", named)

    def memberid(self) -> str | None:  # type: ignore[override]
        self.__reader.check_open()
        return self.__runner.member_id() or None

    def consumer_group_metadata(self) -> bytes:
        """From now on the generation changes only while the application is inside a poll."""
        runner, settings, reader = self.__runner, self.__settings, self.__reader
        reader.check_open()
        if not self.__ledger.is_subscribed:
            stock: bytes = super().consumer_group_metadata()
            return stock
        runner.transactional()
        while self.__ledger.spells and runner.is_joining() and not self.__inbox.has_ended:
            time.sleep(_JOIN_CHECK_S)
        member_id, generation = runner.sure_identity()
        # The layout of librdkafka's rd_kafka_consumer_group_metadata_write.
        instance = "\1" if settings.instance_id is None else f"\0{settings.instance_id}\0"
        names = f"{settings.group_id}\0{member_id}\0{instance}"
        return b"CGMDv2:" + struct.pack("=i", generation) + names.encode()

    def set_sasl_credentials(self, username: str, password: str) -> None:
        super().set_sasl_credentials(username, password)
        self.__settings.client.update({"sasl.username": username, "sasl.password": password})
        self.__runner.set_connection(self.__settings.connection())


def _only_the_group(verb: str) -> KafkaException:
    reason = f"a subscribed consumer may {verb} only in a rebalance callback, and only its share"
    return KafkaException(KafkaError(KafkaError._STATE, reason))
