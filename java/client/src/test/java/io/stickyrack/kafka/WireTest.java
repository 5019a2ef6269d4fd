package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.stickyrack.Assignor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.internals.ConsumerProtocol;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Our bytes through Kafka's own {@code ConsumerProtocol}, and its bytes through ours. */
final class WireTest {
  @Test
  void kafkaReadsEveryFieldOfOurSubscription() {
    try (Assignor ours = new Assignor(Map.of())) {
      ByteBuffer given = ConsumerProtocol.serializeAssignment(new Assignment(List.of()));
      ours.onAssignment(5, Groups.bytes(given));
      byte[] bytes = ours.subscription(List.of("ü", "t"), "zürich", Map.of("t", List.of(2, 0)));
      assertEquals(3, ConsumerProtocol.deserializeVersion(ByteBuffer.wrap(bytes)));
      Subscription read = ConsumerProtocol.deserializeSubscription(ByteBuffer.wrap(bytes));
      assertEquals(List.of("t", "ü"), read.topics());
      assertEquals(
          List.of(new TopicPartition("t", 0), new TopicPartition("t", 2)), read.ownedPartitions());
      assertEquals(Optional.of(5), read.generationId());
      assertEquals(Optional.of("zürich"), read.rackId());
      assertEquals(5, read.userData().getInt());
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cooperative-sticky", "sticky", "range", "cooperative-roundrobin"})
  void kafkaWritesOurBytesAgainUnchanged(String strategy) {
    for (int seed = 0; seed < 200; seed++) {
      Random random = new Random(seed);
      var topics = Groups.randomTopics(random, true);
      var members = Groups.randomMembers(random, topics.keySet(), true);
      Map<String, Assignor> assignors = new HashMap<>();
      Map<String, Map<String, List<Integer>>> held = new HashMap<>();
      // One joins in each round, so that partitions are owned, withheld and remembered.
      for (String newcomer : members.keySet()) {
        assignors.put(newcomer, new Assignor(Map.of("strategy", strategy)));
        List<Assignor.Member> joined = new ArrayList<>();
        for (String id : assignors.keySet()) {
          Subscription member = members.get(id);
          var owned = strategy.startsWith("cooperative") ? held.get(id) : null;
          byte[] bytes =
              assignors
                  .get(id)
                  .subscription(
                      member.topics(),
                      member.rackId().orElse(null),
                      owned == null ? Map.of() : owned);
          Subscription read = ConsumerProtocol.deserializeSubscription(ByteBuffer.wrap(bytes));
          assertArrayEquals(bytes, Groups.bytes(ConsumerProtocol.serializeSubscription(read)));
          joined.add(new Assignor.Member(id, member.groupInstanceId().orElse(null), bytes));
        }
        for (var given : assignors.get(newcomer).assign(joined, topics).entrySet()) {
          byte[] bytes = given.getValue();
          Assignment read = ConsumerProtocol.deserializeAssignment(ByteBuffer.wrap(bytes));
          assertAlike(read, ConsumerProtocol.serializeAssignment(read), bytes);
          held.put(given.getKey(), assignors.get(given.getKey()).onAssignment(held.size(), bytes));
          assertEquals(byTopic(read.partitions()), held.get(given.getKey()));
        }
      }
      assignors.values().forEach(Assignor::close);
    }
  }

  /** Kafka may write an assignment's topics in hash order, so only one topic has a fixed form. */
  private static void assertAlike(Assignment read, ByteBuffer kafkas, byte[] ours) {
    assertEquals(ours.length, kafkas.remaining());
    if (byTopic(read.partitions()).size() <= 1) {
      assertArrayEquals(ours, Groups.bytes(kafkas));
    }
  }

  private static Map<String, List<Integer>> byTopic(List<TopicPartition> partitions) {
    Map<String, List<Integer>> topics = new HashMap<>();
    partitions.forEach(
        p -> topics.computeIfAbsent(p.topic(), topic -> new ArrayList<>()).add(p.partition()));
    return topics;
  }

  @ParameterizedTest
  @ValueSource(shorts = {0, 1, 2, 3})
  void kafkasBytesOfEveryVersionGiveWhatItsObjectsGive(short version) {
    for (int seed = 0; seed < 200; seed++) {
      Random random = new Random(seed);
      var topics = Groups.randomTopics(random, true);
      var members = Groups.randomMembers(random, topics.keySet(), true);
      List<Assignor.Member> joined = new ArrayList<>();
      members.replaceAll(
          (id, member) -> {
            var claim = new TopicPartition(topics.keySet().iterator().next(), random.nextInt(4));
            Subscription sent =
                Groups.subscription(
                    member.topics(),
                    null,
                    List.of(claim),
                    random.nextInt(3),
                    member.rackId().orElse(null));
            ByteBuffer bytes = ConsumerProtocol.serializeSubscription(sent, version);
            joined.add(new Assignor.Member(id, null, Groups.bytes(bytes)));
            return ConsumerProtocol.deserializeSubscription(bytes);
          });
      Map<String, Set<TopicPartition>> fromBytes = new HashMap<>();
      try (Assignor leader = new Assignor(Map.of())) {
        for (var given : leader.assign(joined, topics).entrySet()) {
          var read = ConsumerProtocol.deserializeAssignment(ByteBuffer.wrap(given.getValue()));
          fromBytes.put(given.getKey(), Set.copyOf(read.partitions()));
        }
      }
      var assignor = new CooperativeStickyAssignor();
      assertEquals(
          Groups.assign(assignor, Groups.cluster(topics), members), fromBytes, "seed " + seed);
    }
  }
}
