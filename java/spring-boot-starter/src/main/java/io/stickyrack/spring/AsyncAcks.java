package io.stickyrack.spring;

import io.stickyrack.internal.consumer.Reflection;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;

/**
 * Mends Spring's rebalance listener for a container with asynchronous acknowledgments, which pauses
 * all its partitions while a batch is open.
 *
 * <p>Spring gives a partition up with its records still open, so the next owner repeats them. We
 * wait for them first.
 *
 * <p>If a revocation then leaves no record open, many versions note that nothing is paused, as
 * after an eager rebalance, and so never resume the partitions that stay. We ask the container to
 * pause again, which makes its note true, and it resumes them as after any batch.
 */
final class AsyncAcks implements ConsumerRebalanceListener {
  private static final String SPRINGS_LISTENER =
      "org.springframework.kafka.listener.KafkaMessageListenerContainer"
          + "$ListenerConsumer$ListenerConsumerRebalanceListener";

  /** Spring signals nothing when a record is acknowledged. */
  private static final long LOOK_MS = 2;

  private final ConsumerRebalanceListener springs;

  /** Its monitor guards {@link #openOffsets}. */
  private final Object container;

  private final Map<?, ?> openOffsets;
  private final Duration timeout;

  private AsyncAcks(
      ConsumerRebalanceListener springs, Object container, Map<?, ?> open, Duration timeout) {
    this.springs = springs;
    this.container = container;
    this.openOffsets = open;
    this.timeout = timeout;
  }

  /** Returns any other listener as it is. */
  static ConsumerRebalanceListener mend(ConsumerRebalanceListener listener, Duration timeout) {
    if (listener == null || !listener.getClass().getName().equals(SPRINGS_LISTENER)) {
      return listener;
    }
    Object container = Reflection.read(listener, "this$1");
    return Reflection.read(container, "offsetsInThisBatch") instanceof Map<?, ?> open
        ? new AsyncAcks(listener, container, open, timeout)
        : listener;
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    springs.onPartitionsAssigned(partitions);
  }

  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    springs.onPartitionsLost(partitions);
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    awaitOpenRecords(partitions);
    boolean wasPaused = believesPaused();
    springs.onPartitionsRevoked(partitions);
    Collection<?> kept = (Collection<?>) Reflection.read(container, "assignedPartitions");
    if (wasPaused && !believesPaused() && !kept.isEmpty()) {
      Reflection.write(container, Reflection.field(container.getClass(), "pauseForPending"), true);
    }
  }

  private void awaitOpenRecords(Collection<TopicPartition> partitions) {
    long start = System.nanoTime();
    while (hasOpenRecords(partitions)) {
      if (Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) >= 0) {
        LogFactory.getLog("io.stickyrack.spring")
            .warn(
                "stickyrack: records of "
                    + partitions
                    + " are still unacknowledged after stickyrack.handover-timeout, so the next"
                    + " owner will read them again");
        return;
      }
      try {
        Thread.sleep(LOOK_MS);
      } catch (InterruptedException e) {
        throw new InterruptException(e);
      }
    }
  }

  private boolean hasOpenRecords(Collection<TopicPartition> partitions) {
    synchronized (container) {
      return partitions.stream().anyMatch(openOffsets::containsKey);
    }
  }

  private boolean believesPaused() {
    return (Boolean) Reflection.read(container, "consumerPaused");
  }
}
