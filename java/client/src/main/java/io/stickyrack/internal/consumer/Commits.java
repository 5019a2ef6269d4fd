package io.stickyrack.internal.consumer;

import java.util.Collection;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.consumer.RetriableCommitFailedException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * The commits that Kafka's consumer leaves out or refuses: at a revocation, and during a join. Null
 * offsets stand for the positions.
 */
final class Commits {
  /** For a commit that the application did not ask to wait for. */
  static final long PROMPT_MS = 500;

  /** Longer than any of the polls that we make of Kafka. */
  private static final long HEAD_START_MS = 1_000;

  /** How long after a round the next ones count as the same rebalance. */
  private static final long REBALANCE_MS = 1_000;

  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final TopicWatch topics;
  private final CommitRequests requests;
  private final Meter meter;
  private long tickDueAt;
  private long excusedUntil;
  private boolean isJoinExcused;

  Commits(
      Consumer<?, ?> consumer, Internals kafka, Session session, TopicWatch topics, Meter meter) {
    this.consumer = consumer;
    this.kafka = kafka;
    this.topics = topics;
    requests = new CommitRequests(kafka, session, meter);
    this.meter = meter;
  }

  /** Commits these partitions' positions. As with Kafka's auto-commit, a failure is only logged. */
  void autoCommit(Collection<TopicPartition> partitions, Timer timer) {
    Map<TopicPartition, OffsetAndMetadata> offsets = topics.positions();
    offsets.keySet().retainAll(Set.copyOf(partitions));
    try {
      requests.commit(offsets, timer, false);
    } catch (InterruptException e) {
      throw e;
    } catch (KafkaException e) {
      autoCommitEnded(offsets, e);
    }
  }

  private void autoCommitEnded(Map<TopicPartition, OffsetAndMetadata> offsets, Exception error) {
    meter.commitEnded(error);
    if (error instanceof RetriableCommitFailedException) {
      tickDueAt = Math.min(tickDueAt, System.currentTimeMillis() + kafka.group.retryBackoffMs);
    } else if (error != null) {
      Driver.LOG.warn(
          "{}stickyrack: the auto-commit of {} failed: {}",
          meter.logPrefix,
          offsets,
          error.toString());
    }
  }

  /**
   * Kafka waits for an auto-commit before every join. In round two partitions are silent meanwhile,
   * and nothing depends on it: we have committed those that move.
   */
  void synced() {
    long now = System.currentTimeMillis();
    if (!isJoinExcused) {
      excusedUntil = now + REBALANCE_MS;
    }
    isJoinExcused = kafka.autoCommits && kafka.isCooperative && now < excusedUntil;
    if (isJoinExcused) {
      kafka.excuseJoinCommit();
    }
  }

  /**
   * Auto-commits in Kafka's place. Kafka's timer starts again with each rebalance and rests during
   * one, and its commit would take in the stale positions of a recreated topic.
   */
  void tick() {
    long now = System.currentTimeMillis();
    if (isJoinExcused && now >= excusedUntil && kafka.withdrawExcuse()) {
      isJoinExcused = false;
    }
    if (!kafka.autoCommits) {
      return;
    }
    kafka.postponeAutoCommit(kafka.autoCommitMs + HEAD_START_MS);
    if (!kafka.isMember()) {
      tickDueAt = now + kafka.autoCommitMs;
    } else if (now >= tickDueAt) {
      if (kafka.refusesCommits()) {
        autoCommit(consumer.assignment(), Time.SYSTEM.timer(PROMPT_MS));
      } else {
        consumer.commitAsync(topics.positions(), this::autoCommitEnded);
      }
      tickDueAt = System.currentTimeMillis() + kafka.autoCommitMs;
    }
  }

  void sync(Map<TopicPartition, OffsetAndMetadata> offsets, Timer timer, Runnable kafkasCommit) {
    Map<TopicPartition, OffsetAndMetadata> refused = refusedByKafka(offsets);
    try {
      if (refused.isEmpty()) {
        kafkasCommit.run();
      } else {
        requests.commit(refused, timer, true);
      }
    } catch (KafkaException e) {
      meter.commitEnded(e);
      throw e;
    }
  }

  /** Returns a callback that counts a failure, and then does as this one, which may be null. */
  OffsetCommitCallback observed(OffsetCommitCallback callback) {
    return (offsets, error) -> {
      meter.commitEnded(error);
      if (callback != null) {
        callback.onComplete(offsets, error);
      } else if (error != null) {
        Driver.LOG.error("{}the commit of {} failed", meter.logPrefix, offsets, error);
      }
    };
  }

  /** Returns false if the commit is Kafka's to make, or to tell the callback has failed. */
  boolean asyncDuringJoin(
      Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
    Map<TopicPartition, OffsetAndMetadata> refused = refusedByKafka(offsets);
    if (refused.isEmpty()) {
      return false;
    }
    try {
      requests.commit(refused, Time.SYSTEM.timer(PROMPT_MS), false);
    } catch (InterruptException e) {
      throw e;
    } catch (KafkaException e) {
      return false;
    }
    if (callback != null) {
      // An empty commit succeeds at once, and has its callback run in turn with the others.
      consumer.commitAsync(Map.of(), (none, error) -> callback.onComplete(refused, error));
    }
    return true;
  }

  private Map<TopicPartition, OffsetAndMetadata> refusedByKafka(
      Map<TopicPartition, OffsetAndMetadata> offsets) {
    if (!kafka.refusesCommits() || !kafka.isMember()) {
      return Map.of();
    }
    return Map.copyOf(offsets == null ? topics.positions() : offsets);
  }
}
