package io.stickyrack.spring;

import io.stickyrack.internal.consumer.Reflection;
import java.util.Collection;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.common.TopicPartition;

/**
 * Mends Spring's rebalance listener for a container with asynchronous acknowledgments.
 *
 * <p>Such a container pauses all its partitions while a batch is open. If a revocation takes the
 * last open records away, many versions note that nothing is paused, as after an eager rebalance,
 * and so never resume the partitions that stay. We ask the container to pause again, which makes
 * its note true, and it resumes them as after any batch.
 */
final class AsyncAcks implements ConsumerRebalanceListener {
  private static final String SPRINGS_LISTENER =
      "org.springframework.kafka.listener.KafkaMessageListenerContainer"
          + "$ListenerConsumer$ListenerConsumerRebalanceListener";

  private final ConsumerRebalanceListener springs;
  private final Object container;

  private AsyncAcks(ConsumerRebalanceListener springs, Object container) {
    this.springs = springs;
    this.container = container;
  }

  /** Returns null for any other listener. */
  static AsyncAcks of(ConsumerRebalanceListener listener) {
    if (listener == null || !listener.getClass().getName().equals(SPRINGS_LISTENER)) {
      return null;
    }
    Object container = Reflection.read(listener, "this$1");
    return Reflection.read(container, "offsetsInThisBatch") == null
        ? null
        : new AsyncAcks(listener, container);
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
    boolean wasPaused = believesPaused();
    springs.onPartitionsRevoked(partitions);
    boolean keepsSome =
        !((Collection<?>) Reflection.read(container, "assignedPartitions")).isEmpty();
    if (wasPaused && !believesPaused() && keepsSome) {
      try {
        Reflection.field(container.getClass(), "pauseForPending").setBoolean(container, true);
      } catch (IllegalAccessException e) {
        throw new IllegalStateException(e);
      }
    }
  }

  private boolean believesPaused() {
    return (Boolean) Reflection.read(container, "consumerPaused");
  }
}
