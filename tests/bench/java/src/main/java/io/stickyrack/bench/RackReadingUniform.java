package io.stickyrack.bench;

import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.assignor.UniformAssignor;

/**
 * Kafka's {@code uniform}, after asking once for each partition's racks and doing nothing with
 * them. The difference is what the broker charges any assignor for racks. It takes the first
 * member's topics for everyone's.
 */
public final class RackReadingUniform extends UniformAssignor {
  /** Keeps the compiler from dropping the reads. */
  private long racksSeen;

  @Override
  public GroupAssignment assign(GroupSpec group, SubscribedTopicDescriber topics) {
    String member = group.memberIds().iterator().next();
    for (Uuid topic : group.memberSubscription(member).subscribedTopicIds()) {
      for (int partition = topics.numPartitions(topic) - 1; partition >= 0; partition--) {
        racksSeen += topics.racksForPartition(topic, partition).size();
      }
    }
    return super.assign(group, topics);
  }
}
