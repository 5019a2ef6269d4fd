package io.stickyrack.broker;

import static io.stickyrack.broker.TestGroup.id;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.StickyrackException;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.coordinator.group.api.assignor.PartitionAssignorException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StickyrackAssignorTest {
  private static final Map<String, Map<Uuid, Set<Integer>>> LOCAL =
      Map.of("a", Map.of(id("t"), Set.of(1, 2)), "b", Map.of(id("t"), Set.of(0, 3)));

  private final StickyrackAssignor assignor = new StickyrackAssignor();

  private static TestGroup twoRacks(TestGroup empty) {
    return empty
        .topic("t", List.of(Set.of("zoné-b"), Set.of("a"), Set.of("a", "c"), Set.of("zoné-b")))
        .member("a", "a", "t")
        .member("b", "zoné-b", "t");
  }

  private static TestGroup failing(Error failure) {
    return twoRacks(
        new TestGroup() {
          @Override
          public Set<String> racksForPartition(Uuid topic, int partition) {
            throw failure;
          }
        });
  }

  @Test
  void membersGetThePartitionsOfTheirRacks() {
    assertEquals(LOCAL, twoRacks(new TestGroup()).assign(assignor));
  }

  @Test
  void theResultStandsInForKafkasHashMapsAndOutlivesTheNextCall() {
    var target = twoRacks(new TestGroup()).assign(assignor);
    TestGroup.random(1).assign(assignor);
    Map<Uuid, Set<Integer>> stored = new HashMap<>(Map.of(id("t"), new HashSet<>(Set.of(0, 3))));
    assertEquals(stored, target.get("b"));
    assertEquals(target.get("b"), stored);
    assertEquals(stored.hashCode(), target.get("b").hashCode());
    assertTrue(target.get("b").get(id("t")).contains(3));
    assertFalse(target.get("b").get(id("t")).contains(1));
    assertFalse(target.get("b").containsKey(id("other")));
  }

  @Test
  void eachTopicOfAResultIsFoundByItsId() {
    for (long seed = 0; seed < 200; seed++) {
      TestGroup group = TestGroup.random(seed);
      for (Map<Uuid, Set<Integer>> target : group.assign(assignor).values()) {
        Map<Uuid, Set<Integer>> listed = new HashMap<>(target);
        assertEquals(listed.size(), target.size(), "seed " + seed);
        for (Uuid topic : group.topics.keySet()) {
          assertEquals(listed.get(topic), target.get(topic), "seed " + seed);
        }
      }
    }
  }

  @Test
  void everyMemberHasAnEntryAndDeletedTopicsAreSkipped() {
    TestGroup group =
        new TestGroup().topic("t", List.of(Set.of())).member("a", "a", "t", "gone").member("b", "");
    group.members.get("a").partitions().put(id("gone"), Set.of(0));
    group.members.get("b").partitions().put(id("t"), Set.of(0, 9));
    group.members.get("b").partitions().put(id("unread"), Set.of(0));
    assertEquals(Map.of("a", Map.of(id("t"), Set.of(0)), "b", Map.of()), group.assign(assignor));
    assertEquals(Map.of(), new TestGroup().assign(assignor));
  }

  @Test
  void theOrderOfMembersDoesNotMatterAndASettledGroupKeepsEverything() {
    for (long seed = 0; seed < 200; seed++) {
      TestGroup group = TestGroup.random(seed);
      var target = group.assign(assignor);
      List<String> ids = new ArrayList<>(group.members.keySet());
      Collections.reverse(ids);
      ids.forEach(id -> group.members.put(id, group.members.remove(id)));
      assertEquals(target, group.assign(assignor), "seed " + seed);
      group.members.replaceAll(
          (id, old) -> new TestGroup.Member(old.rack(), old.subscribedTopicIds(), target.get(id)));
      assertEquals(target, group.assign(assignor), "seed " + seed);
    }
  }

  @Test
  void racksAreNotAskedForWhereTheyCannotMatter() {
    TestGroup group = failing(new AssertionError("asked for racks"));
    StickyrackAssignor off = new StickyrackAssignor();
    off.configure(Map.of("stickyrack.locality", "off ", "node.id", 1));
    assertEquals(2, group.assign(off).get("a").get(id("t")).size());
    group.member("a", null, "t").member("b", "", "t");
    assertEquals(2, group.assign(assignor).get("a").get(id("t")).size());
  }

  @ParameterizedTest
  @CsvSource({
    "stickyrack.locality, leader, no partition leaders",
    "stickyrack.locality, near, near",
    "stickyrack.spread, wide, wide",
    "stickyrack.weight, 200, no way for a member to send its weight",
    "stickyrack.host, pod-1, no member's host",
    "stickyrack.balance, load, no way for a member to report its load",
    "stickyrack.costs, orders=4, need a client-side assignor",
    "stickyrack.strategy, range, stickyrack.locality and stickyrack.spread",
    "stickyrack.group.file, group.json, stickyrack.locality and stickyrack.spread",
    "stickyrack.tmpdir, /var/tmp, KAFKA_OPTS"
  })
  void aSettingThatCannotBeHonouredIsRefused(String key, String value, String reason) {
    String message =
        assertThrows(ConfigException.class, () -> assignor.configure(Map.of(key, value)))
            .getMessage();
    assertTrue(message.contains(reason), message);
  }

  @Test
  void anyFailureBecomesKafkasExceptionAndLeavesTheNextGroupAlone() {
    Error failure = new OutOfMemoryError("thrown by the test");
    assertSame(
        failure,
        assertThrows(PartitionAssignorException.class, () -> failing(failure).assign(assignor))
            .getCause());
    assertThrows(PartitionAssignorException.class, () -> assignor.assign(null, null));
    assertEquals(LOCAL, twoRacks(new TestGroup()).assign(assignor));
  }

  @Test
  void aGroupBeyondTheLimitsIsRefusedByName() {
    TestGroup group =
        new TestGroup()
            .topic("t", Collections.nCopies(10_000_001, Set.of("a")))
            .member("a", "a", "t");
    var refusal = assertThrows(PartitionAssignorException.class, () -> group.assign(assignor));
    assertEquals(
        StickyrackException.Code.LIMIT_EXCEEDED,
        assertInstanceOf(StickyrackException.class, refusal.getCause()).code());
    assertTrue(refusal.getMessage().contains("partitions"), refusal.getMessage());
  }

  @Test
  void threadsThatCallAtOnceGetWhatOneThreadGets() throws Exception {
    int threads = 3 * WorkerPool.MAX_IDLE_WORKERS;
    List<TestGroup> groups = LongStream.range(0, 200).mapToObj(TestGroup::random).toList();
    var expected = groups.stream().map(group -> group.assign(new StickyrackAssignor())).toList();
    // All are inside the assignor together at least once, or the barrier times out.
    CyclicBarrier inside = new CyclicBarrier(threads);
    TestGroup meeting =
        twoRacks(
            new TestGroup() {
              @Override
              public int numPartitions(Uuid topic) {
                try {
                  inside.await(2, TimeUnit.MINUTES);
                } catch (Exception e) {
                  throw new AssertionError(e);
                }
                return super.numPartitions(topic);
              }
            });
    Callable<Object> caller =
        () -> {
          assertEquals(LOCAL, meeting.assign(assignor));
          return groups.stream().map(group -> group.assign(assignor)).toList();
        };
    ExecutorService executor = Executors.newFixedThreadPool(threads);
    try {
      for (Future<Object> result : executor.invokeAll(Collections.nCopies(threads, caller))) {
        assertEquals(expected, result.get());
      }
    } finally {
      executor.shutdown();
    }
  }

  @Test
  void memoryDoesNotGrowWithTheNumberOfGroups() {
    long afterFew = 0;
    for (int number = 0; number < 10_000; number++) {
      String name = String.format("%05d", number);
      new TestGroup()
          .topic(name, Collections.nCopies(8, Set.of(name)))
          .member("a" + name, name, name)
          .member("b" + name, name, name)
          .assign(assignor);
      afterFew = number == 10 ? assignor.retainedBytes() : afterFew;
    }
    assertTrue(afterFew > 0);
    assertEquals(afterFew, assignor.retainedBytes());
  }

  @Test
  void theBuffersOfAHugeGroupAreNotKept() {
    var target =
        new TestGroup()
            .topic("t", Collections.nCopies(1_000_000, Set.of("a")))
            .member("a", "a", "t")
            .assign(assignor);
    assertEquals(1_000_000, target.get("a").get(id("t")).size());
    assertEquals(0, assignor.retainedBytes());
  }

  @Test
  void debugLoggingGivesTheLeadersLine() {
    Logger logger = Logger.getLogger(StickyrackAssignor.class.getName());
    List<String> lines = new ArrayList<>();
    logger.setFilter(record -> !lines.add(record.getMessage()));
    logger.setLevel(Level.FINE);
    try {
      twoRacks(new TestGroup()).member("c", "nowhere", "t").assign(assignor);
    } finally {
      logger.setLevel(null);
      logger.setFilter(null);
    }
    assertEquals(1, lines.size());
    assertTrue(lines.get(0).contains("nowhere"), lines.get(0));
    assertFalse(lines.get(0).contains("off_leader"), lines.get(0));
  }

  @ParameterizedTest
  @CsvSource({
    "process.roles, 'broker,controller', true",
    "replica.selector.class, '', true",
    "replica.selector.class, org.apache.kafka.common.replica.RackAwareReplicaSelector, false",
    "stickyrack.locality, off, false",
    "process.roles, controller, false"
  })
  void aBrokerWithoutAReplicaSelectorIsWarnedOf(String key, String value, boolean warns) {
    Logger logger = Logger.getLogger(StickyrackAssignor.class.getName());
    List<Level> levels = new ArrayList<>();
    logger.setFilter(record -> !levels.add(record.getLevel()));
    try {
      assignor.configure(Map.of(key, value));
    } finally {
      logger.setFilter(null);
    }
    assertEquals(warns ? List.of(Level.WARNING) : List.of(), levels);
  }

  @Test
  void noRackIsTakenForTheLeadersUnderTheDefaultOrUnderNearest() {
    Set<String> racks = new LinkedHashSet<>(List.of("x", "y"));
    TestGroup group =
        new TestGroup().topic("t", List.of(racks)).member("a", "x", "t").member("b", "y", "t");
    group.members.get("b").partitions().put(id("t"), Set.of(0));
    assertEquals(Map.of(), group.assign(assignor).get("a"));
    assignor.configure(Map.of("stickyrack.locality", "nearest"));
    assertEquals(Map.of(), group.assign(assignor).get("a"));
  }

  @Test
  void theOnlyPublicNamesAreTheClassAndItsProtocolName() throws Exception {
    List<String> surface = new ArrayList<>();
    Path folder = Path.of("target/classes/io/stickyrack/broker");
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.toList()) {
        String name = file.getFileName().toString().replace(".class", "");
        Class<?> type = Class.forName("io.stickyrack.broker." + name);
        if (Modifier.isPublic(type.getModifiers())) {
          surface.add(type.getName());
        }
      }
    }
    assertEquals(List.of("io.stickyrack.broker.StickyrackAssignor"), surface);
    assertEquals("stickyrack", assignor.name());
  }
}
