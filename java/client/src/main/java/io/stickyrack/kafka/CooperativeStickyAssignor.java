package io.stickyrack.kafka;

/**
 * The best balance, then the fewest cross-rack reads, then the fewest moves, under the cooperative
 * protocol. It can share a group with stock {@code cooperative-sticky} members.
 */
public final class CooperativeStickyAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public CooperativeStickyAssignor() {
    super("cooperative-sticky", RebalanceProtocol.COOPERATIVE);
  }
}
