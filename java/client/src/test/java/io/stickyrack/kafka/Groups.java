package io.stickyrack.kafka;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;

/** Clusters and groups for the tests. */
final class Groups {
  static final List<String> RACKS = List.of("a", "b", "c", "d");

  /** The last two sort one way in UTF-16 and the other in UTF-8. */
  private static final List<String> NAME_PARTS =
      List.of("a", "B", "1", "10", "-", "é", "\uFF5E", "\uD83D\uDE00");

  private Groups() {}

  /** Takes the racks of each partition's replicas. Partitions are listed in no useful order. */
  static Cluster cluster(Map<String, List<List<String>>> topics) {
    Map<String, Node> brokers = new HashMap<>();
    List<PartitionInfo> partitions = new ArrayList<>();
    topics.forEach(
        (topic, layout) -> {
          for (int partition = 0; partition < layout.size(); partition++) {
            Node[] replicas =
                layout.get(partition).stream()
                    .map(r -> brokers.computeIfAbsent(r, k -> new Node(brokers.size(), "", 0, r)))
                    .toArray(Node[]::new);
            Node leader = replicas.length == 0 ? null : replicas[0];
            partitions.add(new PartitionInfo(topic, partition, leader, replicas, replicas));
          }
        });
    Collections.shuffle(partitions, new Random(0));
    return new Cluster("test", brokers.values(), partitions, Set.of(), Set.of());
  }

  static List<List<String>> withoutRacks(int partitions) {
    return Collections.nCopies(partitions, Collections.singletonList(null));
  }

  /** Up to five topics. Their sizes often repeat, so that some are co-partitioned. */
  static Map<String, List<List<String>>> randomTopics(Random random, boolean racks) {
    Map<String, List<List<String>>> topics = new TreeMap<>();
    int commonSize = 1 + random.nextInt(12);
    for (int left = 1 + random.nextInt(5); left > 0; left--) {
      int size = random.nextBoolean() ? commonSize : 1 + random.nextInt(20);
      int replicas = 1 + random.nextInt(3);
      List<List<String>> layout = new ArrayList<>();
      while (layout.size() < size) {
        List<String> shuffled = new ArrayList<>(RACKS);
        Collections.shuffle(shuffled, random);
        layout.add(shuffled.subList(0, replicas));
      }
      topics.put(randomName(random), racks ? layout : withoutRacks(size));
    }
    return topics;
  }

  /** Up to nine members, some static, and some with a topic that does not exist. */
  static Map<String, Subscription> randomMembers(Random random, Set<String> topics, boolean racks) {
    Map<String, Subscription> members = new HashMap<>();
    boolean alike = random.nextBoolean();
    for (int left = 1 + random.nextInt(9); left > 0; left--) {
      List<String> wanted = new ArrayList<>(topics);
      wanted.add("absent");
      wanted.removeIf(topic -> !alike && random.nextInt(3) == 0);
      Collections.shuffle(wanted, random);
      String rack = racks && random.nextInt(10) > 0 ? RACKS.get(random.nextInt(4)) : null;
      Subscription member = subscription(wanted, null, List.of(), -1, rack);
      if (random.nextInt(3) == 0) {
        member.setGroupInstanceId(Optional.of(randomName(random) + left));
      }
      members.put(randomName(random), member);
    }
    return members;
  }

  private static String randomName(Random random) {
    StringBuilder name = new StringBuilder();
    for (int left = 1 + random.nextInt(3); left > 0; left--) {
      name.append(NAME_PARTS.get(random.nextInt(NAME_PARTS.size())));
    }
    return name.toString();
  }

  static Subscription subscription(
      List<String> topics,
      ByteBuffer userData,
      List<TopicPartition> owned,
      int generation,
      String rack) {
    return new Subscription(topics, userData, owned, generation, Optional.ofNullable(rack));
  }

  static Map<String, Set<TopicPartition>> assign(
      ConsumerPartitionAssignor assignor, Cluster cluster, Map<String, Subscription> members) {
    return partitions(assignor.assign(cluster, new GroupSubscription(members)).groupAssignment());
  }

  static Map<String, Set<TopicPartition>> partitions(Map<String, Assignment> assignments) {
    Map<String, Set<TopicPartition>> result = new TreeMap<>();
    assignments.forEach((id, given) -> result.put(id, new HashSet<>(given.partitions())));
    return result;
  }

  static byte[] bytes(ByteBuffer buffer) {
    byte[] bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return bytes;
  }
}
