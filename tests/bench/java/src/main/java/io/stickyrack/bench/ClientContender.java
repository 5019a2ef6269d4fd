package io.stickyrack.bench;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupAssignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.RebalanceProtocol;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.StickyAssignor;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;

/** A consumer's assignor, called as the group leader calls it. */
final class ClientContender implements Contender<GroupAssignment> {
  private final String className;
  private final Group group;
  private final boolean keepsMetadata;
  private Cluster cluster;
  private Cluster equalCluster;
  private final Map<String, ByteBuffer> encoded = new LinkedHashMap<>();
  private ConsumerPartitionAssignor assignor;
  private GroupSubscription subscriptions;

  /** A class name followed by {@code +again} gets the same {@code Cluster} in every call. */
  ClientContender(String name, Group group) {
    className = name.replace("+again", "");
    keepsMetadata = !className.equals(name);
    this.group = group;
    Map<String, Node> brokers = new HashMap<>();
    List<PartitionInfo> partitions = new ArrayList<>();
    for (String topic : group.topics().keySet()) {
      int partition = 0;
      for (List<String> racks : group.replicaRacks(topic)) {
        Node[] replicas = new Node[racks.size()];
        for (int i = 0; i < replicas.length; i++) {
          replicas[i] =
              brokers.computeIfAbsent(racks.get(i), rack -> new Node(brokers.size(), "", 0, rack));
        }
        partitions.add(new PartitionInfo(topic, partition++, replicas[0], replicas, replicas));
      }
    }
    cluster = new Cluster("bench", brokers.values(), partitions, Set.of(), Set.of());
    equalCluster = keepsMetadata ? cluster : cluster.withPartitions(Map.of());
  }

  @Override
  public void load() {
    assignor = ConsumerPartitionAssignor.getAssignorInstances(List.of(className), Map.of()).get(0);
  }

  @Override
  public void prepare(Round round) {
    boolean cooperative = assignor.supportedProtocols().contains(RebalanceProtocol.COOPERATIVE);
    encoded.clear();
    for (Group.Member member : group.members()) {
      Map<String, List<Integer>> topics = round.owned().get(member.id());
      if (topics == null) {
        continue;
      }
      List<TopicPartition> held = new ArrayList<>();
      topics.forEach((topic, list) -> list.forEach(p -> held.add(new TopicPartition(topic, p))));
      int generation = held.isEmpty() ? -1 : round.generation();
      Subscription subscription =
          new Subscription(
              member.topics(),
              cooperative
                  ? ByteBuffer.allocate(4).putInt(0, generation)
                  : eagerUserData(held, generation),
              cooperative ? held : List.of(),
              generation,
              Optional.ofNullable(member.rack()));
      encoded.put(member.id(), ConsumerProtocol.serializeSubscription(subscription));
    }
  }

  /** What a stock member sends: only {@code sticky} says what it held. */
  @SuppressWarnings("removal")
  private ByteBuffer eagerUserData(List<TopicPartition> held, int generation) {
    if (!assignor.name().equals("sticky") || held.isEmpty()) {
      return null;
    }
    StickyAssignor member = new StickyAssignor();
    member.onAssignment(
        new Assignment(held), new ConsumerGroupMetadata("bench", generation, "", Optional.empty()));
    return member.subscriptionUserData(Set.of());
  }

  @Override
  public void refresh() {
    Map<String, Subscription> decoded = new HashMap<>();
    encoded.forEach(
        (id, bytes) ->
            decoded.put(
                new String(id.toCharArray()),
                ConsumerProtocol.deserializeSubscription(bytes.duplicate())));
    subscriptions = new GroupSubscription(decoded);
    Cluster last = cluster;
    cluster = equalCluster;
    equalCluster = last;
  }

  @Override
  public GroupAssignment call() {
    return assignor.assign(cluster, subscriptions);
  }

  @Override
  public Map<String, Map<String, List<Integer>>> assignment(GroupAssignment result) {
    Map<String, Map<String, List<Integer>>> members = new HashMap<>();
    for (Map.Entry<String, Assignment> member : result.groupAssignment().entrySet()) {
      Map<String, List<Integer>> topics = new HashMap<>();
      for (TopicPartition held : member.getValue().partitions()) {
        topics.computeIfAbsent(held.topic(), topic -> new ArrayList<>()).add(held.partition());
      }
      members.put(member.getKey(), topics);
    }
    return members;
  }
}
