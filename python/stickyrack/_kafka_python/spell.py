"""One spell of ownership of one partition."""

from typing import Any

from kafka.consumer.subscription_state import TopicPartitionState
from kafka.structs import OffsetAndMetadata, TopicPartition

from .._member import Position


class Spell(TopicPartitionState):
    """The client's state of a partition. Its position is past the records in hand."""

    _position: OffsetAndMetadata | None

    def __init__(self, held: Position) -> None:
        super().__init__()
        self.partition = TopicPartition(*held[:2])
        self.is_reading = False
        self.is_lost = False
        # Either makes it `paused`, for which the client keeps what it has fetched.
        self._is_paused_by_application = self._is_full = False
        self._position = self._committed = _offset(held)
        # Where a successor should start.
        self.finished = self._position

    def start(self, at: Position) -> None:
        """A commit in the listener moves the start, unless the listener also sought."""
        if self._position is self._committed and not self.awaiting_reset:
            self._position = self.finished = _offset(at)
        self.is_reading = True

    def pause(self) -> None:
        self._is_paused_by_application = self.paused = True

    def resume(self) -> None:
        self._is_paused_by_application, self.paused = False, self._is_full

    def set_full(self, is_full: bool) -> None:
        self._is_full, self.paused = is_full, is_full or self._is_paused_by_application

    def is_fetchable(self) -> bool:
        return self.is_reading and bool(super().is_fetchable())

    def seek(self, offset: int | OffsetAndMetadata) -> None:
        """A seek back takes effect at once. One forward may pass records that are in hand."""
        super().seek(offset)
        finished, position = self.finished, self._position
        if finished and position and position.offset < finished.offset:
            self.finished = position

    def reset(self, strategy: Any) -> None:
        super().reset(strategy)
        self.finished = None

    def finish_up_to(self, committed: OffsetAndMetadata) -> None:
        """What the application commits is finished, and no later commit of ours takes it back."""
        finished, position = self.finished, self._position
        if finished and position and finished.offset < committed.offset <= position.offset:
            self.finished = committed

    def rewind(self) -> None:
        """Takes back the records in hand."""
        if self._position:
            self._position = self.finished or self._position


def as_position(partition: TopicPartition, at: OffsetAndMetadata) -> Position:
    epoch = -1 if at.leader_epoch is None else at.leader_epoch
    return partition.topic, partition.partition, at.offset, epoch, at.metadata


def _offset(position: Position) -> OffsetAndMetadata | None:
    _, _, offset, leader_epoch, _ = position
    return OffsetAndMetadata(offset, "", leader_epoch) if offset >= 0 else None
