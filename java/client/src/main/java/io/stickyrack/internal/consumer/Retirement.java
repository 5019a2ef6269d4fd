package io.stickyrack.internal.consumer;

import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.Consumer;

/**
 * Finds the moment to leave. Kafka's consumer cannot rejoin with no topics and keep its partitions,
 * as the core's member does. So it rejoins as it is, reads on, and leaves straight after the
 * SyncGroup, while the others are in their burst of heartbeats. That takes the same two rounds.
 */
final class Retirement {
  private enum Stage {
    READING,
    REJOINING,
    DUE,
    LEFT
  }

  /** A partition with no leader may not get a position at all. */
  private static final long POSITIONS_MS = 5_000;

  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final CompletableFuture<Void> end = new CompletableFuture<>();
  private volatile boolean isWanted;
  private volatile long wantedAt;
  private Stage stage = Stage.READING;

  Retirement(Consumer<?, ?> consumer, Internals kafka) {
    this.consumer = consumer;
    this.kafka = kafka;
  }

  /** Any thread may call it. */
  CompletableFuture<Void> ask() {
    if (!isWanted) {
      wantedAt = System.currentTimeMillis();
      isWanted = true;
    }
    return end.copy();
  }

  boolean isWanted() {
    return isWanted;
  }

  void synced() {
    if (stage == Stage.REJOINING) {
      stage = Stage.DUE;
    }
  }

  /** Takes the next step, and returns whether it is time to leave. */
  boolean advance() {
    if (!isWanted || stage == Stage.LEFT) {
      return false;
    }
    // An eager member would read nothing during the round.
    if (!kafka.isCooperative || !kafka.isMember() || consumer.assignment().isEmpty()) {
      stage = Stage.DUE;
    } else if (stage == Stage.READING && isReadyToRejoin()) {
      stage = Stage.REJOINING;
      Causes.Cause.RETIRING.rejoin(consumer);
    }
    return isDue();
  }

  /** Kafka looks no position up during a join, so a partition without one would go unread. */
  private boolean isReadyToRejoin() {
    return kafka.subscriptions.hasAllFetchPositions()
        || System.currentTimeMillis() - wantedAt > POSITIONS_MS;
  }

  boolean isDue() {
    return stage == Stage.DUE;
  }

  void left() {
    stage = Stage.LEFT;
  }

  boolean hasLeft() {
    return stage == Stage.LEFT;
  }

  /** Runs the application's callbacks, which may use the consumer. */
  void announce() {
    end.complete(null);
  }
}
