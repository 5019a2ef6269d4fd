package io.stickyrack.internal.consumer;

import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** One spell of the workers' ownership of a partition. Only the polling thread changes it. */
final class Spell {
  /** A spell may skip stages, and never goes back. */
  enum Stage {
    /** It waits to learn what the group has committed. */
    OPENING,
    WORKING,
    /** Nothing more starts, and it waits for what runs. */
    FINISHING,
    COMMITTING,
    /** It can be given up. */
    DONE,
    OVER
  }

  final TopicPartition partition;
  volatile Stage stage = Stage.OPENING;

  /** When it stops waiting in its stage. */
  long until;

  /** The group has taken it away, and the member only keeps its claim. */
  boolean isRevoked;

  /** What is finished, as of the latest look at the books. Null while that is unknown. */
  OffsetAndMetadata finished;

  /** The {@link #finished} that needs no commit any more. */
  OffsetAndMetadata committed;

  Spell(TopicPartition partition) {
    this.partition = partition;
  }

  boolean isDirty() {
    return finished != null && !finished.equals(committed);
  }
}
