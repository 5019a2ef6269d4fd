package io.stickyrack.kafka;

/** The target of {@link RangeAssignor} under the cooperative protocol. */
public final class CooperativeRangeAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public CooperativeRangeAssignor() {
    super("cooperative-range", RebalanceProtocol.COOPERATIVE);
  }
}
