package io.stickyrack.internal;

import static java.util.Collections.nCopies;
import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.Assignor;
import io.stickyrack.Assignor.Member;
import io.stickyrack.Stickyrack;
import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.kafka.CooperativeStickyAssignor;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.GroupSubscription;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.Subscription;
import org.apache.kafka.common.Cluster;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Nothing that crosses the bridge hurts the JVM: not a panic, a huge group, or time. */
final class BoundaryTest {
  private static <T> List<T> list(int size, IntFunction<T> item) {
    return IntStream.range(0, size).mapToObj(item).collect(toList());
  }

  @Test
  void aPanicIsATypedErrorAndTheLibraryGoesOn() {
    NativeLibrary.load();
    StickyrackException thrown = assertThrows(StickyrackException.class, NativeLibrary::forcePanic);
    assertEquals(Code.INTERNAL, thrown.code());
    assertTrue(thrown.getMessage().contains("forced panic"), thrown.getMessage());
    assertTrue(Stickyrack.assign("{\"topics\": {}, \"members\": []}", Map.of()).contains("score"));
  }

  static final class OverTheLimits {
    private static final String MEMBERS = "100,000 members";
    private static final String PARTITIONS = "10,000,000 partitions";
    private static final String SUBSCRIPTIONS = "50,000,000 subscriptions";

    public static void main(String[] arguments) {
      List<String> topics = list(502, number -> "topic-" + number);

      String crowd =
          list(100_001, id -> "{\"id\": \"" + id + "\", \"topics\": []}").stream()
              .collect(joining(",", "{\"topics\": {}, \"members\": [", "]}"));
      refused(MEMBERS, () -> Stickyrack.assign(crowd, Map.of()));
      String vast = "{\"topics\": {\"t\": 2000000000}, \"members\": []}";
      refused(PARTITIONS, () -> Stickyrack.assign(vast, Map.of()));

      try (Assignor raw = new Assignor(Map.of())) {
        byte[] bytes = raw.subscription(topics, null, Map.of());
        List<Member> members = list(100_001, id -> new Member("m" + id, null, bytes));
        refused(MEMBERS, () -> raw.assign(members, Map.of()));
        refused(SUBSCRIPTIONS, () -> raw.subscribedTopics(members.subList(1, 100_001)));
        refused(SUBSCRIPTIONS, () -> raw.assign(members.subList(1, 100_001), Map.of()));
        Map<String, List<List<String>>> metadata = new HashMap<>();
        topics.forEach(topic -> metadata.put(topic, nCopies(9_000_000, List.of("a", "b", "c"))));
        refused(PARTITIONS, () -> raw.assign(members.subList(0, 1), metadata));
      }

      // Neighbours differ, so no member can share the list of the one before.
      Map<String, Subscription> members = new HashMap<>();
      for (int id = 0; id <= 100_000; id++) {
        members.put("m" + id, new Subscription(topics.subList(id % 2, 502)));
      }
      Executable assign =
          () ->
              new CooperativeStickyAssignor()
                  .assign(Cluster.empty(), new GroupSubscription(members));
      refused(MEMBERS, assign);
      members.remove("m0");
      refused(SUBSCRIPTIONS, assign);
    }

    private static void refused(String limit, Executable call) {
      StickyrackException thrown = assertThrows(StickyrackException.class, call);
      assertEquals(Code.LIMIT_EXCEEDED, thrown.code(), thrown.getMessage());
      assertTrue(thrown.getMessage().contains(limit), thrown.getMessage());
      System.out.println("refused");
    }
  }

  @Test
  void eachLimitIsRefusedUnderAOneGibibyteCap() throws Exception {
    String output = Jvm.runInOneGibibyte(OverTheLimits.class);
    assertEquals(8, output.lines().filter("refused"::equals).count(), output);
  }

  /** Prints by how many KiB the process grows in a million calls, after a warm-up. */
  static final class MillionCalls {
    private static final int CALLS_A_ROUND = 8;

    public static void main(String[] arguments) throws IOException {
      try (Assignor assignor = new Assignor(Map.of())) {
        call(assignor, 200_000);
        long before = residentKib();
        call(assignor, 1_000_000);
        System.out.println(residentKib() - before);
      }
    }

    private static void call(Assignor assignor, int calls) {
      for (int round = 0; round < calls / CALLS_A_ROUND; round++) {
        byte[] bytes = assignor.subscription(List.of("t"), "a", Map.of("t", List.of(0)));
        List<Member> members = List.of(new Member("m" + round, "pod", bytes));
        assignor.subscribedTopics(members);
        var result = assignor.assign(members, Map.of("t", nCopies(2, List.of("a"))));
        assignor.onAssignment(round, result.get("m" + round));
        assignor.stats();
        assertThrows(StickyrackException.class, () -> assignor.onAssignment(0, new byte[1]));
        Stickyrack.assign("{\"topics\": {\"t\": 1}, \"members\": []}", Map.of());
        new Assignor(Map.of()).close();
      }
    }

    private static long residentKib() throws IOException {
      String status = Files.readString(Path.of("/proc/self/status"));
      return Long.parseLong(status.replaceFirst("(?s).*VmRSS:\\s*(\\d+).*", "$1"));
    }
  }

  /** One smallest allocation lost in each round would come to 3,900 KiB. */
  @Test
  void aMillionCallsLeakNothing() throws Exception {
    String grown = Jvm.run(MillionCalls.class, "-Xms16m", "-Xmx16m", "-XX:+AlwaysPreTouch");
    System.out.println("a million calls grew the process by " + grown + " KiB");
    assertTrue(Long.parseLong(grown) < 2_000, grown + " KiB");
  }
}
