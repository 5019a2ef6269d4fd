package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.common.Cluster;
import org.junit.jupiter.api.Test;

/** A leader keeps its converted metadata between rounds, and that must never show. */
final class KeptMetadataTest {
  @Test
  void aLeaderThatHasLedBeforeAssignsAsANewOneDoes() {
    Random random = new Random(1);
    RangeAssignor veteran = new RangeAssignor();
    for (int refresh = 0; refresh < 100; refresh++) {
      var topics = Groups.randomTopics(random, true);
      Cluster cluster = Groups.cluster(topics);
      for (int change = 0; change < 3; change++) {
        var members = Groups.randomMembers(random, topics.keySet(), true);
        var expected = Groups.assign(new RangeAssignor(), cluster, members);
        assertEquals(expected, Groups.assign(veteran, cluster, members));
        assertEquals(expected, Groups.assign(veteran, cluster, members));
      }
    }
  }

  @Test
  void replicasThatMoveBetweenRoundsAreSeen() {
    Seat inA = new Seat("x", CooperativeStickyAssignor.class);
    Seat inB = new Seat("y", CooperativeStickyAssignor.class);
    inA.rack = "a";
    inB.rack = "b";
    Seat.settle(Groups.cluster(Map.of("t", List.of(List.of("a"), List.of("b")))), inA, inB);
    var before = List.of(inA.held, inB.held);
    Seat.settle(Groups.cluster(Map.of("t", List.of(List.of("b"), List.of("a")))), inA, inB);
    assertEquals(before, List.of(inB.held, inA.held));
  }
}
