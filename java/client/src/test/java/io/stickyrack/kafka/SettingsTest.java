package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.common.KafkaException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a real consumer makes of the six classes and their settings. */
final class SettingsTest {
  private static final String PACKAGE = "io.stickyrack.kafka.";

  @ParameterizedTest
  @CsvSource({
    "CooperativeStickyAssignor, cooperative-sticky, COOPERATIVE",
    "CooperativeRangeAssignor, cooperative-range, COOPERATIVE",
    "CooperativeRoundRobinAssignor, cooperative-roundrobin, COOPERATIVE",
    "StickyAssignor, sticky, EAGER",
    "RangeAssignor, range, EAGER",
    "RoundRobinAssignor, roundrobin, EAGER"
  })
  void eachClassGivesTheConsumerItsNameAndProtocol(String type, String name, String protocol)
      throws ReflectiveOperationException {
    try (var consumer = Consumers.create(PACKAGE + type, Map.of())) {
      Object coordinator = Consumers.coordinator(consumer);
      Object assignor = ((List<?>) Consumers.field(coordinator, "assignors")).get(0);
      assertEquals(name, ((ConsumerPartitionAssignor) assignor).name());
      assertEquals(protocol, Consumers.field(coordinator, "protocol").toString());
    }
  }

  @ParameterizedTest
  @CsvSource({
    "CooperativeStickyAssignor, stickyrack.locality, nearby, 'replica, leader, off'",
    "CooperativeStickyAssignor, stickyrack.spread, '', 'tiebreak, strict'",
    "CooperativeStickyAssignor, stickyrack.weight, 0, 1 to 10000",
    "CooperativeStickyAssignor, stickyrack.weight, 1.5, whole number",
    "CooperativeStickyAssignor, stickyrack.weight, 99999999999999999999, whole number",
    "CooperativeStickyAssignor, stickyrack.localty, leader, unknown setting stickyrack.localty",
    "CooperativeStickyAssignor, \uFEFFstickyrack.locality, nearby, nearby",
    "CooperativeStickyAssignor, stickyrack.strategy, range, unknown setting",
    "CooperativeStickyAssignor, stickyrack.tmpdir, x, system property",
    "CooperativeStickyAssignor, stickyrack.balance, load, needs a StickyrackConsumer",
    "CooperativeStickyAssignor, stickyrack.costs, t:2, costs need balance=load",
    "RangeAssignor, stickyrack.weight, 200, cannot honour weight=200",
    "CooperativeRangeAssignor, stickyrack.spread, strict, cannot honour spread=strict",
    "RoundRobinAssignor, stickyrack.locality, leader, cannot honour locality=leader"
  })
  void aBadSettingFailsTheConstructor(String type, String key, String value, String message) {
    Exception thrown =
        assertThrows(
            KafkaException.class, () -> Consumers.create(PACKAGE + type, Map.of(key, value)));
    var cause = assertInstanceOf(StickyrackException.class, thrown.getCause());
    assertEquals(Code.INVALID_OPTION, cause.code());
    assertTrue(cause.getMessage().contains(message), cause.getMessage());
  }

  @ParameterizedTest
  @CsvSource({
    "group.protocol, consumer, needs group.protocol=classic",
    "partition.assignment.strategy, org.apache.kafka.clients.consumer.RangeAssignor, assignors",
    "partition.assignment.strategy, io.stickyrack.kafka.RangeAssignor, cannot honour balance=load",
    "stickyrack.costs, t, TOPIC:NUMBER",
    "stickyrack.load.window.ms, 99, load_window_ms"
  })
  void ourConsumerRefusesALoadThatItCannotHonour(String key, String value, String message) {
    Exception thrown =
        assertThrows(
            RuntimeException.class,
            () -> Consumers.ours(Map.of("stickyrack.balance", "load", key, value)));
    Throwable cause = thrown.getCause() == null ? thrown : thrown.getCause();
    assertEquals(Code.INVALID_OPTION, assertInstanceOf(StickyrackException.class, cause).code());
    assertTrue(cause.getMessage().contains(message), cause.getMessage());
  }

  @Test
  void aFollowersWeightReachesTheLeader() {
    Seat leader = new Seat("a", CooperativeStickyAssignor.class);
    Seat heavy = new Seat("b", CooperativeStickyAssignor.class, Map.of("stickyrack.weight", 300));
    Seat.rebalance(Groups.cluster(Map.of("t", Groups.withoutRacks(8))), leader, heavy);
    assertEquals(List.of(2, 6), List.of(leader.held.size(), heavy.held.size()));
  }

  @Test
  void membersOnOneMachineShareAHostUnlessTheyNameAnother() {
    Seat first = new Seat("a", CooperativeStickyAssignor.class);
    Seat second = new Seat("b", CooperativeStickyAssignor.class);
    var cluster = Groups.cluster(Map.of("t", Groups.withoutRacks(2)));
    Seat.settle(cluster, first, second);
    Seat other = new Seat("c", CooperativeStickyAssignor.class, Map.of("stickyrack.host", "pod-2"));
    Seat.settle(cluster, first, second, other);
    assertEquals(1, other.held.size());
  }

  @Test
  void theLeadersLocalityDecides() {
    var topic = List.of(List.of("y", "x"), List.of("x", "y"));
    Seat leader =
        new Seat("a", CooperativeStickyAssignor.class, Map.of("stickyrack.locality", "leader "));
    Seat follower = new Seat("b", CooperativeStickyAssignor.class);
    for (int partition = 0; partition < 2; partition++) {
      leader.rack = topic.get(partition).get(0);
      follower.rack = topic.get(partition).get(1);
      Seat.settle(Groups.cluster(Map.of("t", topic)), leader, follower);
      assertEquals(partition, leader.held.iterator().next().partition());
    }
  }
}
