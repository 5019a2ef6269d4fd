package io.stickyrack.broker;

import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ArrayBlockingQueue;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;

/**
 * Lends each call a worker of its own, so that no coordinator thread waits for another. It keeps a
 * few for their buffers, and frees the rest at once.
 */
final class WorkerPool {
  static final int MAX_IDLE_WORKERS = 4;
  static final long MAX_IDLE_WORKER_BYTES = 16 << 20;

  private final Map<String, String> options;
  private final Queue<Worker> idle = new ArrayBlockingQueue<>(MAX_IDLE_WORKERS);

  WorkerPool(Map<String, String> options) {
    this.options = options;
  }

  GroupAssignment assign(GroupSpec group, SubscribedTopicDescriber topics) {
    Worker worker = idle.poll();
    if (worker == null) {
      worker = new Worker(options);
    }
    boolean kept = false;
    try {
      GroupAssignment target = worker.assign(group, topics);
      kept = worker.bufferBytes() <= MAX_IDLE_WORKER_BYTES && idle.offer(worker);
      return target;
    } finally {
      // A worker that failed is never used again: no group inherits another's half-built state.
      if (!kept) {
        worker.close();
      }
    }
  }

  long retainedBytes() {
    return idle.stream().mapToLong(Worker::bufferBytes).sum();
  }
}
