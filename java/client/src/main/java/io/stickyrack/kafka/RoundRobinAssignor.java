package io.stickyrack.kafka;

/** Kafka's {@code roundrobin}, with the same results. */
public final class RoundRobinAssignor extends ConsumerAssignor {
  /** Kafka calls this for each class in {@code partition.assignment.strategy}. */
  public RoundRobinAssignor() {
    super("roundrobin", RebalanceProtocol.EAGER);
  }
}
