package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.MockConsumer;
import org.apache.kafka.clients.consumer.OffsetResetStrategy;
import org.apache.kafka.common.Cluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What members keep from one rebalance to the next. */
final class StickinessTest {
  private static final Cluster CLUSTER = Groups.cluster(Map.of("t", Groups.withoutRacks(12)));

  /** Each newcomer sorts first, so an assignor that forgot the others' partitions moves them. */
  private static void assertJoinsOnlyTake(Seat leader, Seat second, Seat third) {
    Seat.settle(CLUSTER, leader);
    Seat.settle(CLUSTER, leader, second);
    var before = List.of(leader.held, second.held);
    Seat.settle(CLUSTER, leader, second, third);
    assertTrue(before.get(0).containsAll(leader.held) && before.get(1).containsAll(second.held));
    assertEquals(
        List.of(4, 4, 4), List.of(leader.held.size(), second.held.size(), third.held.size()));
  }

  @ParameterizedTest
  @CsvSource({
    "io.stickyrack.kafka, org.apache.kafka.clients.consumer, CooperativeStickyAssignor",
    "org.apache.kafka.clients.consumer, io.stickyrack.kafka, CooperativeStickyAssignor",
    "io.stickyrack.kafka, org.apache.kafka.clients.consumer, StickyAssignor",
    "org.apache.kafka.clients.consumer, io.stickyrack.kafka, StickyAssignor"
  })
  void ourMembersAndKafkasStayStickyUnderEitherLeader(String leaders, String others, String name)
      throws ClassNotFoundException {
    Class<?> other = Class.forName(others + "." + name);
    Seat leader = new Seat("c", Class.forName(leaders + "." + name));
    assertJoinsOnlyTake(leader, new Seat("b", other), new Seat("a", other));
  }

  @Test
  void aListThatMakesTheConsumerEagerStaysSticky() {
    Object list = List.of(CooperativeStickyAssignor.class, RangeAssignor.class.getName());
    List<Seat> seats = new ArrayList<>();
    for (String id : List.of("c", "b", "a")) {
      Seat seat =
          new Seat(
              id, CooperativeStickyAssignor.class, Map.of("partition.assignment.strategy", list));
      seat.eager = true;
      seats.add(seat);
    }
    assertJoinsOnlyTake(seats.get(0), seats.get(1), seats.get(2));
  }

  @Test
  void aBrokerThatGoesDownMovesNothingAndLeavesUserDataNull() {
    Seat a = new Seat("a", CooperativeStickyAssignor.class);
    Seat b = new Seat("b", CooperativeStickyAssignor.class);
    a.rack = "x";
    b.rack = "y";
    Seat.settle(Groups.cluster(Map.of("t", List.of(List.of("y"), List.of("x", "y")))), a, b);
    var before = List.of(a.held, b.held);
    var down = List.of(Arrays.asList((String) null), Arrays.asList("x", null));
    var result = Seat.rebalance(Groups.cluster(Map.of("t", down)), a, b);
    assertEquals(before, List.of(a.held, b.held));
    assertNull(result.get("a").userData());
  }

  private static Seat instance(String instanceId, String id) {
    Seat seat = new Seat(id, CooperativeStickyAssignor.class);
    seat.instanceId = instanceId;
    return seat;
  }

  @Test
  void evictedStaticMembersGetTheirOwnPartitionsBack() {
    Seat leader = instance("0", "a");
    Seat one = instance("1", "b");
    Seat two = instance("2", "c");
    Seat.settle(CLUSTER, leader, two);
    Seat.settle(CLUSTER, leader, one, two);
    Seat.settle(CLUSTER, leader);
    assertEquals(12, leader.held.size());
    Seat newOne = instance("1", "z");
    Seat newTwo = instance("2", "y");
    Seat.settle(CLUSTER, leader, newOne, newTwo);
    assertEquals(List.of(one.held, two.held), List.of(newOne.held, newTwo.held));
  }

  @Test
  @SuppressWarnings({"deprecation", "removal"})
  void resumeRejoinsOnlyWhileOthersWait() {
    var consumer = new MockConsumer<String, String>(OffsetResetStrategy.EARLIEST);
    Seat newcomer = instance("0", "a");
    Seat holder = instance("1", "b");
    Seat.settle(CLUSTER, holder);
    Handover.resume(consumer);
    assertFalse(consumer.shouldRebalance());
    Seat.rebalance(CLUSTER, newcomer, holder);
    Handover.resume(consumer);
    assertTrue(consumer.shouldRebalance());
    consumer.resetShouldRebalance();
    Seat.rebalance(CLUSTER, newcomer, holder);
    Handover.resume(consumer);
    assertFalse(consumer.shouldRebalance());
  }
}
