package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Our range and round robin against kafka-clients' own, on seeded random groups. */
final class DifferentialTest {
  private static final int GROUPS = 10_000;

  @Test
  void rangeIsKafkasWithoutRacks() {
    assertAlike(new org.apache.kafka.clients.consumer.RangeAssignor(), new RangeAssignor(), false);
  }

  @Test
  void roundRobinIsKafkasWithAndWithoutRacks() {
    var kafkas = new org.apache.kafka.clients.consumer.RoundRobinAssignor();
    assertAlike(kafkas, new RoundRobinAssignor(), false);
    assertAlike(kafkas, new RoundRobinAssignor(), true);
  }

  private static void assertAlike(
      ConsumerPartitionAssignor kafkas, ConsumerPartitionAssignor ours, boolean racks) {
    for (int seed = 0; seed < GROUPS; seed++) {
      Random random = new Random(seed);
      var topics = Groups.randomTopics(random, racks);
      var members = Groups.randomMembers(random, topics.keySet(), racks);
      Cluster cluster = Groups.cluster(topics);
      assertEquals(
          Groups.assign(kafkas, cluster, members),
          Groups.assign(ours, cluster, members),
          "seed " + seed);
    }
  }

  /** Kafka's range ignores racks before 3.5. */
  @Test
  @Tag("newest-kafka")
  void rangeWithRacksHasNoMoreRemotePartitionsThanKafkas() {
    var kafkas = new org.apache.kafka.clients.consumer.RangeAssignor();
    var ours = new RangeAssignor();
    int better = 0;
    for (int seed = 0; seed < GROUPS; seed++) {
      Random random = new Random(seed);
      var topics = Groups.randomTopics(random, true);
      var members = Groups.randomMembers(random, topics.keySet(), true);
      Cluster cluster = Groups.cluster(topics);
      var theirResult = Groups.assign(kafkas, cluster, members);
      var ourResult = Groups.assign(ours, cluster, members);
      assertEquals(shares(theirResult), shares(ourResult), "seed " + seed);
      long saved = remote(theirResult, topics, members) - remote(ourResult, topics, members);
      assertTrue(saved >= 0, "seed " + seed + ": " + -saved + " more remote than Kafka's");
      better += saved > 0 ? 1 : 0;
    }
    System.out.println("range has fewer remote partitions than Kafka's in " + better + " groups");
    assertTrue(better > 0);
  }

  /** For each topic, how many members hold how many of its partitions. */
  private static Map<String, Integer> shares(Map<String, Set<TopicPartition>> result) {
    Map<String, Integer> shares = new TreeMap<>();
    for (Set<TopicPartition> held : result.values()) {
      Map<String, Integer> counts = new TreeMap<>();
      held.forEach(partition -> counts.merge(partition.topic(), 1, Integer::sum));
      counts.forEach((topic, count) -> shares.merge(count + " of " + topic, 1, Integer::sum));
    }
    return shares;
  }

  private static long remote(
      Map<String, Set<TopicPartition>> result,
      Map<String, List<List<String>>> topics,
      Map<String, Subscription> members) {
    long remote = 0;
    for (String id : result.keySet()) {
      String rack = members.get(id).rackId().orElse("");
      remote +=
          result.get(id).stream()
              .filter(held -> !topics.get(held.topic()).get(held.partition()).contains(rack))
              .count();
    }
    return remote;
  }
}
