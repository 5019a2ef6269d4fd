package io.stickyrack.broker;

import java.util.Map;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.coordinator.group.api.assignor.ConsumerGroupPartitionAssignor;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.PartitionAssignorException;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;

/**
 * stickyrack's sticky, rack-aware assignment for groups with {@code group.protocol=consumer}.
 *
 * <p>List this class in the broker's {@code group.consumer.assignors}. A consumer chooses it with
 * {@code group.remote.assignor=stickyrack}. The broker's {@code stickyrack.locality} and {@code
 * stickyrack.spread} apply to every such group.
 *
 * <p>Any number of threads may call it at once, and it remembers nothing about a group.
 */
public final class StickyrackAssignor implements ConsumerGroupPartitionAssignor, Configurable {
  private volatile WorkerPool workers = new WorkerPool(BrokerSettings.DEFAULTS);

  /** Creates an assignor with the default options. */
  public StickyrackAssignor() {}

  @Override
  public String name() {
    return "stickyrack";
  }

  /**
   * Reads the {@code stickyrack.*} settings and loads the native library, so that a fault in either
   * stops the broker's start rather than a rebalance.
   *
   * @throws org.apache.kafka.common.config.ConfigException if a setting cannot be honoured
   */
  @Override
  public void configure(Map<String, ?> configs) {
    workers = new WorkerPool(BrokerSettings.options(configs));
  }

  @Override
  public GroupAssignment assign(GroupSpec group, SubscribedTopicDescriber topics) {
    try {
      return workers.assign(group, topics);
    } catch (RuntimeException | Error failure) {
      // The coordinator fails one heartbeat for this type, and goes on with its other groups.
      throw new PartitionAssignorException(
          "stickyrack cannot assign the group: " + failure, failure);
    }
  }

  /** Returns the memory that is kept between calls. */
  long retainedBytes() {
    return workers.retainedBytes();
  }
}
