package io.stickyrack.kafka;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.RebalanceProtocol;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.TopicPartition;

/** A member that calls its assignor as the consumer does, with all passing through the wire. */
final class Seat {
  final String id;
  final ConsumerPartitionAssignor assignor;
  List<String> topics = List.of("t");
  String rack;
  String instanceId;
  boolean eager;
  Set<TopicPartition> held = Set.of();
  private int generation = -1;

  Seat(String id, Class<?> type, Map<String, Object> settings) {
    this.id = id;
    assignor =
        ConsumerPartitionAssignor.getAssignorInstances(List.of(type.getName()), settings).get(0);
    eager = !assignor.supportedProtocols().contains(RebalanceProtocol.COOPERATIVE);
  }

  Seat(String id, Class<?> type) {
    this(id, type, Map.of());
  }

  /** One round, led by the first. Returns the assignments. */
  @SuppressWarnings("removal")
  static Map<String, Assignment> rebalance(Cluster cluster, Seat... seats) {
    Map<String, Subscription> members = new HashMap<>();
    int generation = 1;
    for (Seat seat : seats) {
      members.put(seat.id, seat.join());
      generation = Math.max(generation, seat.generation + 1);
    }
    Map<String, Assignment> result =
        seats[0].assignor.assign(cluster, new GroupSubscription(members)).groupAssignment();
    for (Seat seat : seats) {
      Assignment own =
          ConsumerProtocol.deserializeAssignment(
              ConsumerProtocol.serializeAssignment(result.get(seat.id)));
      seat.held = Set.copyOf(own.partitions());
      seat.generation = generation;
      seat.assignor.onAssignment(
          own, new ConsumerGroupMetadata("test", generation, seat.id, Optional.empty()));
    }
    return result;
  }

  /** Two rounds, which is all that a handover may take. */
  static Map<String, Assignment> settle(Cluster cluster, Seat... seats) {
    rebalance(cluster, seats);
    return rebalance(cluster, seats);
  }

  private Subscription join() {
    Subscription own =
        Groups.subscription(
            topics,
            assignor.subscriptionUserData(Set.copyOf(topics)),
            eager ? List.of() : List.copyOf(held),
            generation,
            rack);
    Subscription seen =
        ConsumerProtocol.deserializeSubscription(ConsumerProtocol.serializeSubscription(own));
    seen.setGroupInstanceId(Optional.ofNullable(instanceId));
    return seen;
  }
}
