package io.stickyrack.internal.consumer;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;

/**
 * The partitions that we have paused. They are released before the application runs again, so it
 * sees only its own pauses, and those stay.
 */
final class Holds {
  private final Consumer<?, ?> consumer;
  private final Set<TopicPartition> held = new HashSet<>();

  Holds(Consumer<?, ?> consumer) {
    this.consumer = consumer;
  }

  void hold(Collection<TopicPartition> partitions) {
    if (!partitions.isEmpty()) {
      Set<TopicPartition> running = new HashSet<>(partitions);
      running.removeAll(consumer.paused());
      consumer.pause(running);
      held.addAll(running);
    }
  }

  void release() {
    if (!held.isEmpty()) {
      held.retainAll(consumer.assignment());
      consumer.resume(held);
      held.clear();
    }
  }
}
