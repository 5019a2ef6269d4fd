"""librdkafka's side: what it is assigned, and the records that it has given and we have not."""

import weakref
from collections.abc import Iterable
from time import monotonic
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    OFFSET_INVALID,
    Consumer,
    KafkaError,
    KafkaException,
    TopicPartition,
)

from .._member import Position
from .._workers.desk import SOUGHT_UNDER_WORKERS
from .ledger import Ledger
from .scout import TOPIC_SCAN_S, Scout, look_up
from .settings import Settings
from .spell import Key, Spell, as_partition, as_position, key_of, record_key

_EARLIEST = ("smallest", "earliest", "beginning")
_LATEST = ("largest", "latest", "end")
_BULK = 256
_END_LOOKUP_S = 2.0
# A scout would take about this long to start.
_SHORT_FETCH_S = 0.05
_SCOUTING_WAIT_S = 0.002


class Fetcher:
    """Call it under `Reader.turn`."""

    def __init__(
        self, consumer: Consumer, settings: Settings, ledger: Ledger, buffer: list[Any]
    ) -> None:
        # librdkafka's positions are past these.
        self.buffer = buffer
        self.scouts: list[Scout] = []
        self._recalled: list[Scout] = []
        self._consumer = weakref.ref(consumer)
        self._settings = settings
        self._ledger = ledger
        # Those that librdkafka has fetched.
        self._topics: set[str] = set()
        # How many messages librdkafka is being asked for. Only a signal handler, which the client
        # runs just before it returns them, finds this set.
        self._asking = 0
        self._moved: set[Key] = set()
        # How many it may have dropped, until `_mend` has got through.
        self._dropped = 0

    def stock(self, method: str, *arguments: object, **keywords: object) -> Any:
        return getattr(Consumer, method)(self._consumer(), *arguments, **keywords)

    def fetching(self) -> list[Spell]:
        return [spell for spell in self._ledger.all() if spell.is_fetching]

    def start(self, spells: list[Spell]) -> None:
        if not spells:
            return
        is_member = self._ledger.is_subscribed
        if is_member:
            self._reset([it for it in spells if it.start == OFFSET_INVALID])
        starts = [it.partition(it.start, it.start_epoch) for it in spells]
        self.stock("incremental_assign", starts)
        for spell in spells:
            spell.is_fetching = True
        if paused := [it.partition() for it in spells if it.is_paused]:
            self.stock("pause", paused)
        if is_member:
            self._hurry(spells)

    def stop(self, spells: Iterable[Spell]) -> None:
        if spells := [it for it in spells if it.is_fetching]:
            for spell in spells:
                spell.is_fetching = False
            self._drop(spells)
            self.stock("incremental_unassign", [it.partition() for it in spells])
            # librdkafka would keep it paused in its next spell.
            if paused := [it.partition() for it in spells if it.is_paused or it.is_crowded]:
                self.stock("resume", paused)

    def set_crowded(self, spell: Spell, is_crowded: bool) -> None:
        spell.is_crowded = is_crowded
        if not spell.is_paused:
            self.take_back([spell])
            self.stock("pause" if is_crowded else "resume", [spell.partition()])

    def fill(self, count: int, wait_s: float) -> None:
        """Waits for the buffer to have `count` messages."""
        self.pull(max(count - len(self.buffer), _BULK), 0)
        for scout in list(self.scouts):
            self._hear(scout, count)
        if wait_s and (missing := count - len(self.buffer)) > 0:
            self.pull(missing, min(wait_s, _SCOUTING_WAIT_S) if self.scouts else wait_s)

    def pull(self, count: int, wait_s: float) -> None:
        self._mend()
        self._moved.clear()
        self._asking = count
        messages = self.stock("consume", count, wait_s)
        if self._moved:
            messages = [it for it in messages if record_key(it) not in self._moved]
        self.buffer += filter(self._is_new, messages) if self.scouts else messages
        self._asking = 0

    def positions(self, spells: list[Spell]) -> dict[Key, Position]:
        """Where the delivered records end, for those with any since their start or last seek."""
        wanted = [] if self._asking else [it.partition() for it in spells]
        found = self.stock("position", wanted) if wanted else []
        known = {key_of(it): as_position(it) for it in found if it.offset >= 0}
        for scout in self.scouts:
            for spell in spells:
                if (offset := scout.taken_to.get(spell.key, -1)) >= 0:
                    known[spell.key] = spell.at(offset)
        firsts = first_offsets(self.buffer)
        return known | {it.key: it.at(firsts[it.key]) for it in spells if it.key in firsts}

    def look(self, spells: list[Spell]) -> None:
        """Brings each `Spell.position` up to date."""
        known = self.positions(spells)
        for spell in spells:
            if at := known.get(spell.key):
                # The reset policy has put it back.
                if at[2] < (spell.position[2] if spell.position else spell.start):
                    spell.go_back()
                spell.position = at

    def finish(self, in_hand: Iterable[Any] = ()) -> None:
        """Every delivered record is finished, but for these."""
        self._mend()
        spells, unfinished = self.fetching(), first_offsets(in_hand)
        self.look(spells)
        for spell in spells if self._settings.stores else ():
            if at := spell.position:
                first = unfinished.get(spell.key, at[2])
                spell.stored = spell.at(first) if first < at[2] else at

    def seek(self, spell: Spell, target: TopicPartition) -> None:
        """A seek back takes effect at once. One forward may pass records that are in hand."""
        if self._ledger.has_workers:
            raise KafkaException(KafkaError(KafkaError._STATE, SOUGHT_UNDER_WORKERS))
        self.look([spell])
        self._move(spell, target)
        spell.start_at(target)
        if target.offset < 0:
            spell.position = None
            return
        if spell.position and target.offset < spell.position[2]:
            spell.position = spell.at(target.offset)
        if self._settings.stores and spell.stored and target.offset < spell.stored[2]:
            spell.stored = spell.at(target.offset)

    def take_back(self, spells: list[Spell]) -> None:
        """Makes librdkafka's position that of the delivered records."""
        ahead = set(first_offsets(self.buffer))
        for scout in self.scouts:
            ahead.update(key for key, offset in scout.taken_to.items() if offset >= 0)
        self.look(behind := [it for it in spells if it.key in ahead])
        for spell in behind:
            if spell.position:
                self._move(spell, as_partition(spell.position))
        self._stop_scouting(spells)

    def recover(self) -> None:
        """When a signal handler raises, the client drops the records that it was about to return.

        It does not say which, so all that may have been among them are fetched again.
        """
        self._dropped, self._asking = self._dropped or self._asking, 0
        self._mend()

    def _mend(self) -> None:
        if not self._dropped:
            return
        spells = self.fetching()
        self.take_back(spells)
        known = self.positions(spells)
        for spell in spells:
            sure = max(spell.position[2] if spell.position else spell.start, spell.start)
            if (at := known.get(spell.key)) and at[2] != sure:
                offset = at[2] - 1 if self._dropped == 1 else sure
                self._move(spell, spell.partition(offset))
                spell.position = spell.at(offset) if offset >= 0 else None
        self._dropped = 0

    def close(self) -> None:
        for scout in list(self.scouts):
            self._recall(scout)
        for scout in self._recalled:
            scout.join(_END_LOOKUP_S)

    def _reset(self, spells: list[Spell]) -> None:
        """librdkafka would not say where the end was, and a successor must not look for it anew."""
        settings = self._settings
        if settings.reset in _EARLIEST:
            for spell in spells:
                spell.start = OFFSET_BEGINNING
        elif (
            spells and settings.reset in _LATEST and (settings.commits or self._ledger.has_workers)
        ):
            try:
                wanted = [it.partition(OFFSET_END) for it in spells]
                ends = self.stock("offsets_for_times", wanted, _END_LOOKUP_S)
            except KafkaException:
                return
            for end in (it for it in ends if it.offset >= 0 and not it.error):
                spell = self._ledger.spells[key_of(end)]
                spell.start, spell.stored = end.offset, spell.at(end.offset)

    def _hurry(self, spells: list[Spell]) -> None:
        topics, wait_s = {it.key[0] for it in spells}, self._settings.fetch_wait_s
        starts = [
            it.partition(it.start)
            for it in spells
            if not it.is_paused and (it.start >= 0 or it.start == OFFSET_BEGINNING)
        ]
        if not topics <= self._topics:
            wait_s += TOPIC_SCAN_S
        if not self._topics:
            # Later the answer could come behind a long poll.
            look_up(self._consumer(), topics)
        elif starts and wait_s > _SHORT_FETCH_S:
            scout = Scout(self._settings.scouting(), starts, wait_s)
            scout.start()
            self.scouts.append(scout)
        self._topics |= topics

    def _move(self, spell: Spell, target: TopicPartition) -> None:
        try:
            self.stock("seek", target)
        except KafkaException as error:
            # It has not begun to fetch, or has given up for want of a reset policy.
            if error.args[0].code() not in (KafkaError._STATE, KafkaError._UNKNOWN_PARTITION):
                raise
            self.stock("incremental_unassign", [spell.partition()])
            self.stock("incremental_assign", [target])
        self._moved.add(spell.key)
        self._drop([spell])

    def _drop(self, spells: list[Spell]) -> None:
        keys = {it.key for it in spells}
        self.buffer[:] = [it for it in self.buffer if record_key(it) not in keys]
        self._stop_scouting(spells)

    def _stop_scouting(self, spells: list[Spell]) -> None:
        for scout in self.scouts:
            for spell in spells:
                scout.taken_to.pop(spell.key, None)

    def _is_new(self, message: Any) -> bool:
        key = record_key(message)
        for scout in self.scouts:
            if (taken_to := scout.taken_to.get(key)) is not None and not message.error():
                if message.offset() + 1 >= taken_to:
                    del scout.taken_to[key]
                return bool(message.offset() >= taken_to)
        return True

    def _hear(self, scout: Scout, count: int) -> None:
        while scout.found and len(self.buffer) < count:
            key, end = record_key(scout.found[0]), scout.found[0].offset() + 1
            # No call comes between these lines, so no signal handler can.
            if key in scout.taken_to:
                scout.taken_to[key] = end
                self.buffer += [scout.found[0]]
            del scout.found[0]
        if monotonic() >= scout.until:
            self.take_back(self._ledger.find(list(scout.taken_to)))
        if not scout.taken_to:
            self._recall(scout)

    def _recall(self, scout: Scout) -> None:
        scout.is_recalled.set()
        self.scouts.remove(scout)
        self._recalled = [it for it in (*self._recalled, scout) if it.is_alive()]


def first_offsets(messages: Iterable[Any]) -> dict[Key, int]:
    return {record_key(it): it.offset() for it in reversed(list(messages)) if not it.error()}
