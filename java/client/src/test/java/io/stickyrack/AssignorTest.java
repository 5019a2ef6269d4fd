package io.stickyrack;

import static java.util.Collections.nCopies;
import static java.util.Collections.singletonList;
import static java.util.Collections.singletonMap;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.Assignor.Member;
import io.stickyrack.StickyrackException.Code;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

/** The plain {@code assign} and the raw-bytes steps, on good input and bad. */
final class AssignorTest {
  private static final Map<String, List<List<String>>> TOPICS = Map.of("t", nCopies(2, List.of()));
  private static final Map<String, List<Integer>> EVERYTHING = Map.of("t", List.of(0, 1));

  private final Assignor assignor = new Assignor(Map.of());
  private final byte[] subscription = assignor.subscription(List.of("t"), null, Map.of());
  private final List<Member> members = List.of(new Member("m", null, subscription));

  @AfterEach
  void close() {
    assignor.close();
  }

  private static void assertFails(Code code, String message, Executable call) {
    StickyrackException thrown = assertThrows(StickyrackException.class, call);
    assertEquals(code, thrown.code(), thrown.getMessage());
    assertTrue(thrown.getMessage().contains(message), thrown.getMessage());
  }

  @Test
  void namesOutsideAsciiSurviveBothWays() {
    // JNI's own strings would write the NUL and the emoji in another form.
    String name = "ü\u0000注文\uD83D\uDE00";
    byte[] bytes = assignor.subscription(List.of(name), name, Map.of());
    List<Member> group = List.of(new Member(name, name, bytes));
    assertEquals(List.of(name), assignor.subscribedTopics(group));
    byte[] given = assignor.assign(group, Map.of(name, List.of(List.of(name)))).get(name);
    assertEquals(Map.of(name, List.of(0)), assignor.onAssignment(1, given));
    assertEquals(0.0, assignor.stats().get("remote-share"));
    assertFails(Code.INVALID_OPTION, "注文\uD83D\uDE00", () -> new Assignor(Map.of("spread", name)));
  }

  @Test
  void aNullIsATypedErrorAndTheAssignorGoesOn() {
    List<Executable> calls =
        List.of(
            () -> new Assignor(null),
            () -> new Member(null, null, subscription),
            () -> new Member("m", null, null),
            () -> Stickyrack.assign(null, Map.of()),
            () -> Stickyrack.assign("{}", null),
            () -> assignor.subscription(null, null, Map.of()),
            () -> assignor.subscription(singletonList(null), null, Map.of()),
            () -> assignor.subscription(List.of(), null, null),
            () -> assignor.subscription(List.of(), null, singletonMap("t", null)),
            () -> assignor.subscription(List.of(), null, singletonMap(null, List.of(0))),
            () -> assignor.subscription(List.of(), null, Map.of("t", singletonList(null))),
            () -> assignor.subscribedTopics(null),
            () -> assignor.subscribedTopics(singletonList(null)),
            () -> assignor.assign(null, TOPICS),
            () -> assignor.assign(singletonList(null), TOPICS),
            () -> assignor.assign(members, null),
            () -> assignor.assign(members, singletonMap(null, List.of())),
            () -> assignor.assign(members, singletonMap("t", null)),
            () -> assignor.assign(members, Map.of("t", singletonList(null))),
            () -> assignor.onAssignment(1, null));
    calls.forEach(call -> assertFails(Code.INVALID_INPUT, "must not be null", call));
    assertFails(Code.INVALID_OPTION, "null", () -> new Assignor(singletonMap("weight", null)));
    assertEquals(EVERYTHING, assignor.onAssignment(1, assignor.assign(members, TOPICS).get("m")));
  }

  @Test
  void badInputNamesItsCause() {
    String misspelt = "{\"topics\": {}, \"members\": [{\"id\": \"m\", \"topcs\": []}]}";
    assertFails(Code.INVALID_INPUT, "members[0]", () -> Stickyrack.assign(misspelt, Map.of()));
    assertFails(Code.INVALID_OPTION, "colour", () -> new Assignor(Map.of("colour", "red")));
    assertFails(Code.INVALID_INPUT, "truncated", () -> assignor.onAssignment(1, new byte[3]));
    List<Member> twice = nCopies(2, members.get(0));
    assertFails(Code.INVALID_INPUT, "\"m\"", () -> assignor.assign(twice, TOPICS));
  }

  @Test
  void aMemberWhoseBytesCannotBeReadGetsNothingAndTheRestGoOn() {
    byte[] hugeCount = {0, 3, 127, -1, -1, -1};
    List<Member> group = List.of(new Member("bad", null, hugeCount), members.get(0));
    Map<String, byte[]> result = assignor.assign(group, TOPICS);
    assertEquals(Map.of(), assignor.onAssignment(1, result.get("bad")));
    assertEquals(EVERYTHING, assignor.onAssignment(1, result.get("m")));
    assertEquals(1.0, assignor.stats().get("warnings"));
  }

  @Test
  @Timeout(120)
  void closingUnderOtherThreadsIsAnErrorForThemAndNoCrash() throws InterruptedException {
    CountDownLatch busy = new CountDownLatch(2_000);
    Executable work =
        () -> {
          while (true) {
            byte[] given = assignor.assign(members, TOPICS).get("m");
            assertEquals(EVERYTHING, assignor.onAssignment(1, given));
            busy.countDown();
          }
        };
    List<CompletableFuture<Void>> threads = new ArrayList<>();
    while (threads.size() < 4) {
      threads.add(
          CompletableFuture.runAsync(
              () -> assertFails(Code.CLOSED, "closed", work), task -> new Thread(task).start()));
    }
    busy.await();
    assignor.close();
    threads.forEach(CompletableFuture::join);
  }
}
