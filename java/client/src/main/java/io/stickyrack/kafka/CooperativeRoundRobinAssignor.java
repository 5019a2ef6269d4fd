package io.stickyrack.kafka;

/** The target of {@link RoundRobinAssignor} under the cooperative protocol. */
public final class CooperativeRoundRobinAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public CooperativeRoundRobinAssignor() {
    super("cooperative-roundrobin", RebalanceProtocol.COOPERATIVE);
  }
}
