package io.stickyrack.kafka;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.FlatGroup;
import io.stickyrack.internal.NativeAssignor;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupAssignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;

/**
 * Turns Kafka's objects into the core's flat arrays and back. This is most of what a large group
 * waits for, so the loops over partitions allocate nothing but their results.
 */
final class GroupConverter {
  private static final int RACK_CACHE_SIZE = 256;
  private static final Node[] NO_REPLICAS = {};

  private final FlatGroup group = new FlatGroup();
  private final Map<String, Integer> topicNumbers = new HashMap<>();
  private final List<String> topicNames = new ArrayList<>();

  /** By broker id, the rack last seen and its number: a lookup without hashing. */
  private final String[] cachedRacks = new String[RACK_CACHE_SIZE];

  private final int[] cachedRackNumbers = new int[RACK_CACHE_SIZE];

  /**
   * What the group's racks and topics were written from. A {@code Cluster} is immutable, and a
   * consumer keeps one until it refreshes its metadata: usually for many rounds of a deploy.
   */
  private WeakReference<Cluster> writtenCluster = new WeakReference<>(null);

  private String[] writtenTopics;

  GroupAssignment assign(NativeAssignor core, Cluster cluster, Map<String, Subscription> members) {
    long subscriptions = 0;
    for (Subscription member : members.values()) {
      subscriptions +=
          present(present(member, "a subscription").topics(), "a member's topics").size();
    }
    core.checkSize(members.size(), subscriptions, 0);
    group.clearMembers();
    topicNumbers.clear();
    topicNames.clear();
    List<String> ids = writeMembers(members);
    String[] names = topicNames.toArray(new String[0]);
    if (cluster != writtenCluster.get() || !Arrays.equals(names, writtenTopics)) {
      writtenCluster.clear();
      writeTopics(cluster);
      writtenCluster = new WeakReference<>(cluster);
      writtenTopics = names;
    }
    FlatBuffer output = core.assign(group, NativeAssignor.Output.ASSIGNMENT);

    Map<String, Assignment> assignments = new HashMap<>(2 * ids.size());
    for (String id : ids) {
      assignments.put(id, readAssignment(output, names));
    }
    return new GroupAssignment(assignments);
  }

  private List<String> writeMembers(Map<String, Subscription> members) {
    List<String> ids = new ArrayList<>(members.size());
    List<String> topicsBefore = null;
    for (Map.Entry<String, Subscription> member : members.entrySet()) {
      Subscription subscription = member.getValue();
      ids.add(present(member.getKey(), "a member's id"));
      group.beginMember(
          member.getKey(),
          subscription.groupInstanceId().orElse(null),
          subscription.rackId().orElse(null),
          subscription.generationId().orElse(-1),
          subscription.userData());
      List<String> topics = subscription.topics();
      if (topics.equals(topicsBefore)) {
        group.sameTopics();
      } else {
        writeSubscribed(topics);
        topicsBefore = topics;
      }
      writeOwned(present(subscription.ownedPartitions(), "a member's owned partitions"));
      group.endMember();
    }
    return ids;
  }

  private void writeSubscribed(List<String> topics) {
    group.beginTopics(topics.size());
    for (String topic : topics) {
      group.subscribe(topicNumber(topic));
    }
  }

  private void writeOwned(List<TopicPartition> owned) {
    group.beginOwned();
    String name = null;
    int number = -1;
    for (TopicPartition partition : owned) {
      // Kafka decodes a topic's partitions as a run that shares one String.
      if (present(partition, "an owned partition").topic() != name || name == null) {
        name = partition.topic();
        // It also sorts the topics, and comparing a new String costs less than hashing it.
        boolean isNext = ++number < topicNames.size() && topicNames.get(number).equals(name);
        number = isNext ? number : topicNumber(name);
      }
      group.own(number, partition.partition());
    }
  }

  private int topicNumber(String name) {
    Integer number = topicNumbers.get(name);
    if (number == null) {
      number = topicNames.size();
      topicNames.add(present(name, "a topic"));
      topicNumbers.put(name, number);
    }
    return number;
  }

  private void writeTopics(Cluster cluster) {
    group.clearTopics();
    Arrays.fill(cachedRacks, null);
    boolean hasRacks = false;
    for (Node broker : cluster.nodes()) {
      hasRacks |= broker.hasRack();
    }
    for (String name : topicNames) {
      List<PartitionInfo> partitions = cluster.partitionsForTopic(name);
      if (partitions.isEmpty()) {
        group.addTopic(name, FlatGroup.NO_METADATA);
      } else if (!hasRacks) {
        group.addTopic(name, partitions.size());
      } else if (group.addListedTopic(name, partitions.size())) {
        writeReplicas(partitions);
      }
    }
  }

  private void writeReplicas(List<PartitionInfo> partitions) {
    // A consumer's metadata lists a topic's partitions in hash order.
    // They are scattered over the heap. Short loops over plain arrays let the waits overlap.
    Object[] ordered = new Object[partitions.size()];
    for (Object listed : partitions.toArray()) {
      PartitionInfo partition = (PartitionInfo) listed;
      if (partition.partition() >= 0 && partition.partition() < ordered.length) {
        ordered[partition.partition()] = partition.replicas();
      }
    }
    int length = ordered.length;
    for (Object replicas : ordered) {
      length += replicas == null ? 0 : ((Node[]) replicas).length;
    }
    int[] racks = new int[length];
    int end = 0;
    for (Object listed : ordered) {
      Node[] replicas = listed == null ? NO_REPLICAS : (Node[]) listed;
      racks[end++] = replicas.length;
      for (Node replica : replicas) {
        racks[end++] = rackNumber(replica);
      }
    }
    group.addPartitions(racks);
  }

  private int rackNumber(Node broker) {
    String rack = broker == null ? null : broker.rack();
    if (rack == null) {
      return FlatGroup.UNKNOWN_RACK;
    }
    int slot = broker.id() & (RACK_CACHE_SIZE - 1);
    if (cachedRacks[slot] != rack) {
      cachedRacks[slot] = rack;
      cachedRackNumbers[slot] = group.rack(rack);
    }
    return cachedRackNumbers[slot];
  }

  private static Assignment readAssignment(FlatBuffer output, String[] topics) {
    int count = output.next();
    List<TopicPartition> partitions = new ArrayList<>(count);
    for (int i = 0; i < count; i++) {
      partitions.add(new TopicPartition(topics[output.next()], output.next()));
    }
    byte[] userData = output.nextBlob();
    return new Assignment(partitions, userData == null ? null : ByteBuffer.wrap(userData));
  }
}
