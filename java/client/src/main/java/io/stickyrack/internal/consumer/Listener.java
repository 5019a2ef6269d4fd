package io.stickyrack.internal.consumer;

import io.stickyrack.kafka.Handover;
import java.util.Collection;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.TimeoutException;

/** Does our part of each rebalance callback, around the application's. */
final class Listener implements ConsumerRebalanceListener {
  private final ClassicDriver<?, ?> driver;
  private final Internals kafka;
  private final ConsumerRebalanceListener application;

  Listener(ClassicDriver<?, ?> driver, ConsumerRebalanceListener application) {
    this.driver = driver;
    kafka = driver.kafka;
    this.application = application;
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    driver.holds.release();
    driver.session.synced(driver.meter.roundTwoFollows());
    driver.causes.synced();
    driver.meter.synced();
    driver.commits.synced();
    driver.audit.synced();
    driver.retirement.synced();
    driver.loads.synced();
    resumeHandover();
    Crew<?, ?> crew = driver.crew;
    if (crew != null) {
      crew.assigned(partitions);
    }
    // After an exception Kafka calls again at the next poll, but with no partitions.
    driver.unannounced.addAll(partitions);
    driver.arrivals.gained(partitions);
    driver.topics.gained(partitions);
    driver.topics.place();
    var gained =
        driver.unannounced.size() == partitions.size()
            ? partitions
            : Set.copyOf(driver.unannounced);
    tell(() -> application.onPartitionsAssigned(gained));
    driver.unannounced.clear();
    if (Driver.isPolling() && !partitions.isEmpty()) {
      driver.arrivals.awaitPositions();
      driver.holds.hold(driver.arrivals.inTheWay());
    }
    if (crew != null) {
      crew.spells.open();
      driver.holds.hold(crew.withheld());
    }
  }

  /** A member that has revoked is about to rejoin anyway, and keeps that as its reason. */
  private void resumeHandover() {
    String reason = kafka.joinReason();
    Handover.resume(driver.consumer);
    if (!reason.isEmpty()) {
      kafka.setJoinReason(reason);
    }
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    driver.holds.release();
    driver.unannounced.removeAll(partitions);
    Leaving how = howLeaving();
    if (driver.crew != null) {
      driver.crew.handovers.revoke(
          partitions, revoked -> tell(() -> application.onPartitionsRevoked(revoked)));
      return;
    }
    driver.batch.putBackUnfinished();
    // Before the application's own commit, which must have the last word. Kafka commits by itself
    // before an eager member's join.
    if (kafka.autoCommits && (kafka.isCooperative || how != null || !Driver.isPolling())) {
      driver.commits.autoCommit(partitions, driver.timer(kafka.apiTimeoutMs));
    }
    tell(() -> application.onPartitionsRevoked(partitions));
  }

  /** Kafka also calls this when the member leaves during a join, with its place intact. */
  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    driver.holds.release();
    driver.unannounced.removeAll(partitions);
    Leaving how = howLeaving();
    try {
      if (how != null && kafka.isMember()) {
        revokeDuringJoin(partitions);
      } else {
        driver.meter.lost(partitions.size());
        if (driver.crew != null) {
          driver.crew.handovers.lose(partitions);
        }
        tell(() -> application.onPartitionsLost(partitions));
      }
    } finally {
      if (how != null) {
        how.abandonJoin();
      }
    }
  }

  private void revokeDuringJoin(Collection<TopicPartition> partitions) {
    try {
      onPartitionsRevoked(partitions);
    } catch (RebalanceInProgressException | TimeoutException e) {
      Driver.LOG.warn("stickyrack: the last commit of {} failed: {}", partitions, e.toString());
    }
  }

  /** Only here do we learn of {@code close(CloseOptions)}, which older clients cannot link. */
  private Leaving howLeaving() {
    if (driver.leaving == null && kafka.isClosing()) {
      driver.leaving = new Leaving(kafka, Leaving.UNKNOWN_TIMEOUT_MS);
    }
    return driver.leaving;
  }

  private void tell(Runnable callback) {
    boolean wasInListener = driver.isInListener;
    driver.isInListener = true;
    try {
      if (driver.crew == null) {
        callback.run();
      } else {
        driver.crew.tell(callback);
      }
    } finally {
      driver.isInListener = wasInListener;
    }
  }
}
