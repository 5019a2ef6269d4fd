"""One spell of ownership of one partition, and the client's types as the member's."""

from dataclasses import dataclass
from typing import Any

from confluent_kafka import OFFSET_INVALID, KafkaError, KafkaException, Message, TopicPartition

from .._member import Position

Key = tuple[str, int]


@dataclass(eq=False, slots=True)
class Spell:
    key: Key
    # Where librdkafka is to begin. It may be a logical offset, such as OFFSET_BEGINNING.
    start: int = OFFSET_INVALID
    start_epoch: int = -1
    # Where the delivered records ended when it was last looked at.
    position: Position | None = None
    # Where the finished records end. It is committed only while it lies past `committed`.
    stored: Position | None = None
    committed: int = -1
    # The offset of the last commit that has not failed.
    sent: int = -1
    # `on_assign` may leave it out of its call of `assign`.
    is_wanted: bool = True
    is_fetching: bool = False
    is_paused: bool = False
    is_lost: bool = False
    # The workers want no more for now.
    is_full: bool = False
    # So much waits for them that librdkafka has been paused.
    is_crowded: bool = False

    def at(self, offset: int, leader_epoch: int = -1) -> Position:
        return (*self.key, offset, leader_epoch, None)

    def partition(self, offset: int = OFFSET_INVALID, leader_epoch: int = -1) -> TopicPartition:
        return as_partition(self.at(offset, leader_epoch))

    def start_at(self, given: TopicPartition) -> None:
        self.start, self.start_epoch = given.offset, as_position(given)[3]
        self.go_back()

    def go_back(self) -> None:
        """The reader starts over somewhere, so a lower offset than the last may be committed."""
        self.committed = self.sent = -1


def key_of(partition: TopicPartition) -> Key:
    return partition.topic, partition.partition


def record_key(message: Any) -> Key:
    return message.topic(), message.partition()


def as_position(it: TopicPartition) -> Position:
    epoch = -1 if it.leader_epoch is None else it.leader_epoch
    # The client commits metadata with its NUL, and reads past the end of any that has none.
    metadata = None if it.metadata is None else f"{it.metadata}\0"
    return it.topic, it.partition, it.offset, epoch, metadata


def as_partition(position: Position) -> TopicPartition:
    topic, number, offset, epoch, metadata = position
    if metadata is None:
        return TopicPartition(topic, number, offset, leader_epoch=epoch)
    return TopicPartition(topic, number, offset, metadata[:-1], epoch)


def checked(partitions: Any) -> list[TopicPartition]:
    if not isinstance(partitions, list):
        raise TypeError("requires list of TopicPartition")
    if not all(isinstance(it, TopicPartition) for it in partitions):
        raise TypeError("expected cimpl.TopicPartition")
    return partitions


def named_offsets(message: Any, offsets: Any, verb: str) -> list[Position] | None:
    """The arguments of `commit` and `store_offsets`."""
    if message is None:
        return None if offsets is None else list(map(as_position, checked(offsets)))
    if offsets is not None:
        raise ValueError("message and offsets are mutually exclusive")
    if not isinstance(message, Message):
        raise TypeError("expected cimpl.Message")
    record: Any = message
    if error := record.error():
        reason = f"Cannot {verb} offsets for message with error: '{error.str()}'"
        raise KafkaException(KafkaError(KafkaError._INVALID_ARG, reason))
    epoch = record.leader_epoch()
    offset = record.offset() + 1
    return [(record.topic(), record.partition(), offset, -1 if epoch is None else epoch, None)]


def failure(code: int, action: str) -> KafkaException:
    return KafkaException(KafkaError(code, f"{action}: {KafkaError(code).str()}"))
