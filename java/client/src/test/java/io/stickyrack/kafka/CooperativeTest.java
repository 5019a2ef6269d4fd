package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Assignment;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The cooperative strategies under the consumer's own check of cooperative assignments. */
final class CooperativeTest {
  private static final KafkaConsumer<?, ?> CONSUMER =
      Consumers.create(CooperativeRangeAssignor.class.getName(), Map.of());

  @AfterAll
  static void closeConsumer() {
    CONSUMER.close();
  }

  private static Map<String, Assignment> checkedRound(
      ConsumerPartitionAssignor assignor, Cluster cluster, Map<String, Subscription> members)
      throws ReflectiveOperationException {
    var result = assignor.assign(cluster, new GroupSubscription(members)).groupAssignment();
    Map<String, List<TopicPartition>> owned = new HashMap<>();
    members.forEach((id, member) -> owned.put(id, member.ownedPartitions()));
    Object coordinator = Consumers.coordinator(CONSUMER);
    Method check =
        coordinator
            .getClass()
            .getDeclaredMethod("validateCooperativeAssignment", Map.class, Map.class);
    check.setAccessible(true);
    check.invoke(coordinator, owned, result);
    return result;
  }

  private static Subscription owning(
      Subscription member, List<TopicPartition> owned, int generation) {
    Subscription next =
        Groups.subscription(member.topics(), null, owned, generation, member.rackId().orElse(null));
    next.setGroupInstanceId(member.groupInstanceId());
    return next;
  }

  @Test
  void theCheckRefusesAMoveWithoutAHandover() {
    Subscription idle = new Subscription(List.of("t"));
    var members = Map.of("a", idle, "b", owning(idle, List.of(new TopicPartition("t", 0)), 1));
    Cluster cluster = Groups.cluster(Map.of("t", Groups.withoutRacks(1)));
    var kafkas = new org.apache.kafka.clients.consumer.RangeAssignor();
    Exception thrown =
        assertThrows(InvocationTargetException.class, () -> checkedRound(kafkas, cluster, members));
    assertInstanceOf(IllegalStateException.class, thrown.getCause());
  }

  /** Claims are random: stale, tied, out of range, and on topics that the member has left. */
  @ParameterizedTest
  @ValueSource(
      classes = {
        CooperativeStickyAssignor.class,
        CooperativeRangeAssignor.class,
        CooperativeRoundRobinAssignor.class
      })
  void passesTheCheckAndFinishesInTwoRounds(Class<? extends ConsumerPartitionAssignor> type)
      throws ReflectiveOperationException {
    for (int seed = 0; seed < 2_000; seed++) {
      ConsumerPartitionAssignor assignor = type.getConstructor().newInstance();
      Random random = new Random(seed);
      boolean racks = random.nextBoolean();
      var topics = Groups.randomTopics(random, racks);
      var members = Groups.randomMembers(random, topics.keySet(), racks);
      members.replaceAll(
          (id, member) -> owning(member, claims(random, topics), random.nextInt(4) - 1));
      Cluster cluster = Groups.cluster(topics);

      var first = checkedRound(assignor, cluster, members);
      members.replaceAll((id, member) -> owning(member, first.get(id).partitions(), 5));
      var second = checkedRound(assignor, cluster, members);

      List<TopicPartition> given = new ArrayList<>();
      Set<TopicPartition> wanted = new HashSet<>();
      for (String id : members.keySet()) {
        List<TopicPartition> held = second.get(id).partitions();
        assertTrue(held.containsAll(first.get(id).partitions()), "revoked twice, seed " + seed);
        given.addAll(held);
        for (String topic : members.get(id).topics()) {
          cluster
              .partitionsForTopic(topic)
              .forEach(info -> wanted.add(new TopicPartition(topic, info.partition())));
        }
      }
      assertEquals(wanted, new HashSet<>(given), "seed " + seed);
      assertEquals(wanted.size(), given.size(), "seed " + seed);
    }
  }

  private static List<TopicPartition> claims(
      Random random, Map<String, List<List<String>>> topics) {
    List<TopicPartition> claims = new ArrayList<>();
    for (String topic : topics.keySet()) {
      for (int partition = -1; partition <= topics.get(topic).size(); partition++) {
        if (random.nextInt(5) == 0) {
          claims.add(new TopicPartition(topic, partition));
        }
      }
    }
    return claims;
  }
}
