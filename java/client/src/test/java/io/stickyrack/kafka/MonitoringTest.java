package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonParser;
import io.stickyrack.Stickyrack;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.kafka.common.Cluster;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The leader's log line, the JMX counters and the group file. */
final class MonitoringTest {
  private static final Logger LOGGER = Logger.getLogger("io.stickyrack.kafka");
  private static final MBeanServer SERVER = ManagementFactory.getPlatformMBeanServer();
  private static final Cluster CLUSTER =
      Groups.cluster(Map.of("t", Collections.nCopies(4, List.of("x"))));

  private final List<LogRecord> logged = new ArrayList<>();

  @BeforeEach
  void captureLog() {
    LOGGER.setLevel(Level.INFO);
    LOGGER.setFilter(logged::add);
  }

  @AfterEach
  void releaseLog() {
    LOGGER.setLevel(null);
    LOGGER.setFilter(null);
  }

  private static Seat seat(String id, Map<String, Object> settings) {
    Seat seat = new Seat(id, CooperativeStickyAssignor.class, settings);
    seat.rack = "x";
    return seat;
  }

  private static ObjectName bean(String clientId) throws JMException {
    return new ObjectName(
        "io.stickyrack:type=assignor,strategy=cooperative-sticky,client-id=" + clientId);
  }

  @Test
  void onlyTheLeaderLogsOneLineARebalance() {
    Seat leader = seat("a", Map.of("client.id", "c", "group.id", "g"));
    Seat.rebalance(CLUSTER, leader);
    Seat.rebalance(CLUSTER, leader, seat("b", Map.of()));
    assertEquals(2, logged.size());
    assertEquals(Level.INFO, logged.get(1).getLevel());
    assertEquals(
        "[Consumer clientId=c, groupId=g] stickyrack cooperative-sticky: members=2 partitions=4"
            + " moved=2 withheld=2 remote=0.0% off_leader=0.0% time=; joined: \"b\"",
        logged.get(1).getMessage().replaceFirst("[0-9.]+ms", ""));
  }

  @Test
  void aWarningRaisesTheLevelAndNamesStayOnOneLine() {
    Seat lost = seat("a\nforged", Map.of("client.id", "c\nforged {}"));
    lost.rack = "mars\r\nforged";
    Seat.rebalance(CLUSTER, lost);
    String line = logged.get(0).getMessage();
    assertEquals(Level.WARNING, logged.get(0).getLevel());
    assertTrue(line.contains("mars") && line.contains("forged {}"), line);
    assertEquals(1, line.lines().count(), line);
  }

  @Test
  void theCountersAreInJmx() throws JMException {
    Seat leader = seat("a", Map.of("client.id", "leader"));
    Seat follower = seat("b", Map.of("client.id", "odd:name,*"));
    Seat.rebalance(CLUSTER, leader);
    Seat.rebalance(CLUSTER, leader, follower);
    assertEquals(2.0, SERVER.getAttribute(bean("leader"), "led-total"));
    assertEquals(2.0, SERVER.getAttribute(bean("leader"), "withheld"));
    ObjectName quoted = bean(ObjectName.quote("odd:name,*"));
    assertEquals(0.0, SERVER.getAttribute(quoted, "led-total"));
    assertEquals(1.0, SERVER.getAttribute(quoted, "rebalance-total"));
    Reference.reachabilityFence(List.of(leader, follower));
  }

  @Test
  @Timeout(120)
  void aDiscardedConsumersCountersGoAndItsSuccessorsStay() throws Exception {
    Seat.settle(CLUSTER, seat("a", Map.of("client.id", "reused")));
    Seat.settle(CLUSTER, seat("a", Map.of("client.id", "discarded")));
    Seat successor = seat("a", Map.of("client.id", "reused"));
    Seat.rebalance(CLUSTER, successor);
    while (SERVER.isRegistered(bean("discarded"))) {
      System.gc();
      Thread.sleep(10);
    }
    assertEquals(1.0, SERVER.getAttribute(bean("reused"), "rebalance-total"));
    Reference.reachabilityFence(successor);
  }

  @Test
  void theGroupFileReplaysTheLatestRebalance(@TempDir Path folder) throws IOException {
    Path file = folder.resolve("group.json");
    Seat leader = seat("ä", Map.of("stickyrack.group.file", file.toString()));
    Seat.rebalance(CLUSTER, leader);
    Seat.rebalance(CLUSTER, leader, seat("b", Map.of()));
    var replay = JsonParser.parseString(Stickyrack.assign(Files.readString(file), Map.of()));
    var kept = leader.held.stream().map(held -> held.partition()).sorted().toArray();
    assertEquals(
        JsonParser.parseString("{'ä': {t: " + List.of(kept) + "}, b: {}}"),
        replay.getAsJsonObject().get("assignment"));
    assertEquals(Set.of("group.json"), Set.of(folder.toFile().list()));
  }

  @Test
  void aGroupFileThatCannotBeWrittenIsOnlyAWarning(@TempDir Path folder) {
    Path file = folder.resolve("absent/group.json");
    Seat leader = seat("a", Map.of("stickyrack.group.file", file.toString()));
    Seat.rebalance(CLUSTER, leader);
    assertEquals(4, leader.held.size());
    assertTrue(logged.get(1).getMessage().contains("cannot write stickyrack.group.file " + file));
    assertFalse(Files.exists(file));
  }
}
