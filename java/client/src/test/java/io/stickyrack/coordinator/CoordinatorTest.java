package io.stickyrack.coordinator;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.FutureTask;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** What crosses the boundary of the coordinator. Its decisions are tested in the core. */
class CoordinatorTest {
  private static final Path ROOT = Path.of("../..");
  private static final byte[] METADATA = {0, -1};

  private static JoinRequest join(String instanceId) {
    return new JoinRequest(new Identity("", instanceId)).protocol("range", METADATA);
  }

  /** Makes a stable group of one static member. */
  private static Identity settle(Coordinator group) {
    group.handleJoin(0, 1, join("pod"));
    group.handleTimeout(3_000);
    Identity member = group.describe().members().get(0).identity();
    group.handleSync(3_000, 2, new SyncRequest(member, 1));
    group.pollReplies();
    return member;
  }

  private static void assertFails(Code code, String words, Executable call) {
    StickyrackException failure = assertThrows(StickyrackException.class, call);
    assertEquals(code, failure.code());
    assertTrue(failure.getMessage().contains(words), failure.getMessage());
  }

  private static void assertAre(List<?> expected, Object... actual) {
    assertEquals(expected, Arrays.asList(actual));
  }

  @Test
  void theExamplePrintsWhatItDoesInEveryLanguage() throws IOException {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String source = ROOT.resolve("examples/java/CoordinatorExample.java").toString();
    Process run =
        new ProcessBuilder(java, "-cp", System.getProperty("java.class.path"), source).start();
    String printed = new String(run.getInputStream().readAllBytes(), UTF_8);
    String errors = new String(run.getErrorStream().readAllBytes(), UTF_8);
    assertEquals(Files.readString(ROOT.resolve("examples/c/coordinator.out")), printed, errors);
  }

  @Test
  void everyFieldCrosses() {
    Coordinator group = new Coordinator(Map.of("group.initial.rebalance.delay.ms", "5"));
    assertEquals(OptionalLong.empty(), group.pollTimeout());
    JoinRequest join = join("pöd").clientId("app").clientHost("/::1").protocolType("connect");
    group.handleJoin(10, -2, join.sessionTimeoutMs(7_000).rebalanceTimeoutMs(9_000).reason("new"));
    group.handleTimeout(15);
    JoinReply joined = (JoinReply) group.pollReplies().get(0);
    Identity me = new Identity(joined.memberId(), "pöd");
    assertAre(List.of(-2L, ErrorCode.NONE, 1), joined.token(), joined.error(), joined.generation());
    assertAre(List.of("connect", "range"), joined.protocolType(), joined.protocolName());
    assertAre(List.of(me.memberId(), me), joined.leader(), joined.members().get(0).identity());
    assertArrayEquals(METADATA, joined.members().get(0).metadata());
    assertEquals(OptionalLong.of(7_015), group.pollTimeout());

    assertEquals(ErrorCode.REBALANCE_IN_PROGRESS, group.handleCommit(20, me, 1, false));
    assertEquals(ErrorCode.NONE, group.handleCommit(20, me, 1, true));
    byte[] share = {-2};
    group.handleSync(20, 1, new SyncRequest(me, 1).protocolName("other"));
    group.handleSync(
        20, 2, new SyncRequest(me, 1).protocolType("connect").assignment(me.memberId(), share));
    List<Reply> synced = group.pollReplies();
    assertEquals(ErrorCode.INCONSISTENT_GROUP_PROTOCOL, synced.get(0).error());
    assertNull(synced.get(0).protocolName());
    assertArrayEquals(share, ((SyncReply) synced.get(1)).assignment());

    Description seen = group.describe();
    assertAre(List.of("Stable", 1, me.memberId()), seen.state(), seen.generation(), seen.leader());
    assertAre(List.of("connect", "range"), seen.protocolType(), seen.protocolName());
    Description.Member member = seen.members().get(0);
    assertAre(
        List.of(me, "app", "/::1"), member.identity(), member.clientId(), member.clientHost());
    assertArrayEquals(METADATA, member.metadata());
    assertArrayEquals(share, member.assignment());
    assertFalse(member.awaited());
    RebalanceRecord first = group.rebalances().get(0);
    assertAre(List.of(1, "joined", me), first.generation(), first.cause(), first.identity());
    assertAre(List.of("app", "new"), first.clientId(), first.reason());
    assertAre(List.of(10L, OptionalLong.of(20)), first.startedMs(), first.endedMs());

    assertEquals(ErrorCode.NON_EMPTY_GROUP, group.handleDelete(30));
    List<Identity> leavers = List.of(new Identity("nobody", null), new Identity("", "pöd"));
    assertEquals(
        List.of(ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.NONE),
        group.handleLeave(30, leavers, "bye"));
    assertEquals("bye", group.rebalances().get(1).reason());
    assertEquals(ErrorCode.NONE, group.handleDelete(30));
  }

  @Test
  void aStaticRestartFencesTheOldId() {
    Coordinator group = new Coordinator(Map.of());
    Identity old = settle(group);
    group.handleJoin(3_000, 3, join("pod"));
    assertTrue(((JoinReply) group.pollReplies().get(0)).skipAssignment());
    group.handleJoin(3_000, 4, join("pod").version((short) 8));
    assertFalse(((JoinReply) group.pollReplies().get(0)).skipAssignment());
    assertEquals(ErrorCode.FENCED_INSTANCE_ID, group.handleHeartbeat(3_000, old, 1));
  }

  @Test
  void theStoredSnapshotOpensAndADamagedOneDoesNot() throws IOException {
    byte[] sample = Files.readAllBytes(ROOT.resolve("core/tests/coordinator/snapshot-v1.bin"));
    Coordinator group = Coordinator.restore(sample);
    assertArrayEquals(sample, group.snapshot());
    Description.Member oldest = group.describe().members().get(0);
    assertTrue(oldest.awaited());
    group.handleTimeout(16_000);
    assertEquals(oldest.identity().memberId(), group.rebalances().get(1).absent().get(0));
    assertEquals(OptionalLong.empty(), group.rebalances().get(1).endedMs());
    assertFails(
        Code.INVALID_INPUT, "damaged", () -> Coordinator.restore(Arrays.copyOf(sample, 99)));
  }

  @Test
  void badInputIsNamedAndChangesNothing() {
    assertFails(
        Code.INVALID_OPTION, "group.size", () -> new Coordinator(Map.of("group.size", "1")));
    Coordinator group = new Coordinator(Map.of());
    List<Identity> leavers = Arrays.asList(settle(group), null);
    byte[] before = group.snapshot();
    assertFails(Code.INVALID_INPUT, "nowMs", () -> group.handleTimeout(-1));
    assertFails(Code.INVALID_INPUT, "request", () -> group.handleJoin(4_000, 3, null));
    assertFails(Code.INVALID_INPUT, "a member", () -> group.handleLeave(4_000, leavers, null));
    assertArrayEquals(before, group.snapshot());
  }

  @Test
  void useAfterCloseIsAnError() {
    Coordinator group = new Coordinator(Map.of());
    group.close();
    group.close();
    assertFails(Code.CLOSED, "closed", group::describe);
    assertFails(Code.CLOSED, "closed", () -> group.handleJoin(0, 0, join(null)));
  }

  @Test
  void threadsTakeTurnsAndLoseNoAnswer() {
    Coordinator group = new Coordinator(Map.of());
    LongStream answered =
        LongStream.range(0, 2_000)
            .parallel()
            .flatMap(
                token -> {
                  group.handleJoin(0, token, join(null));
                  return group.pollReplies().stream().mapToLong(Reply::token);
                });
    assertArrayEquals(LongStream.range(0, 2_000).toArray(), answered.sorted().toArray());
  }

  @Test
  void closingUnderAnotherThreadEndsItWithAnError() throws Exception {
    Coordinator group = new Coordinator(Map.of());
    Identity member = settle(group);
    Executable beat =
        () -> {
          while (true) {
            assertEquals(ErrorCode.NONE, group.handleHeartbeat(3_000, member, 1));
          }
        };
    FutureTask<Void> beating =
        new FutureTask<>(() -> assertFails(Code.CLOSED, "closed", beat), null);
    new Thread(beating).start();
    for (int round = 0; round < 2_000; round++) {
      group.snapshot();
    }
    group.close();
    beating.get();
  }
}
