package io.stickyrack.kafka;

/**
 * The target of {@link CooperativeStickyAssignor} under the eager protocol. It can share a group
 * with Kafka's own {@code sticky} members.
 */
public final class StickyAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public StickyAssignor() {
    super("sticky", RebalanceProtocol.EAGER);
  }
}
