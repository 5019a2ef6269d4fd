package io.stickyrack.kafka;

/**
 * Kafka's {@code range}, which keeps partition n of co-partitioned topics on one member, with the
 * fewest cross-rack reads that this allows.
 */
public final class RangeAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public RangeAssignor() {
    super("range", RebalanceProtocol.EAGER);
  }
}
