package io.stickyrack.broker;

import static io.stickyrack.broker.TestGroup.id;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.internal.FlatGroup;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What is kept between calls follows the broker's real metadata. */
class RackCacheTest {
  private final StickyrackAssignor assignor = new StickyrackAssignor();
  private final RackCache cache = new RackCache();
  private final TestMetadata metadata = new TestMetadata();

  @BeforeEach
  void twoRacksWithAPartitionEach() {
    metadata.register(1, "a").register(2, "b").topic("t", List.of(1, 2)).topic("u", List.of(2, 1));
  }

  /** The partitions that a new group's member in rack a gets, beside one in rack b. */
  private Set<Integer> inRackA(String topic) {
    TestGroup group = new TestGroup().member("x", "a", topic).member("y", "b", topic);
    var target = assignor.assign(group, metadata.describer()).members();
    return target.get("x").partitions().get(id(topic));
  }

  private long topicsRead(String... names) {
    Topics topics = new Topics();
    List.of(names).forEach(name -> topics.add(id(name)));
    long before = cache.topicsRead();
    cache.write(topics, metadata.describer(), new FlatGroup());
    return cache.topicsRead() - before;
  }

  @Test
  void aReassignedReplicaIsSeen() {
    assertEquals(Set.of(0), inRackA("t"));
    metadata.reassign("t", 0, 2).reassign("t", 1, 1);
    assertEquals(Set.of(1), inRackA("t"));
  }

  @Test
  void aBrokerThatReturnsInAnotherRackIsSeen() {
    assertEquals(Set.of(0), inRackA("t"));
    metadata.register(1, "b").register(2, "a");
    assertEquals(Set.of(1), inRackA("t"));
  }

  @Test
  void addedPartitionsAreSeen() {
    assertEquals(Set.of(0), inRackA("t"));
    metadata.partition("t", 2, 2).partition("t", 3, 1);
    assertEquals(Set.of(0, 3), inRackA("t"));
  }

  @Test
  void groupsThatMeetTheRacksInAnotherOrderDoNotDisturbEachOther() {
    for (int turn = 0; turn < 2; turn++) {
      assertEquals(Set.of(0), inRackA("t"));
      assertEquals(Set.of(1), inRackA("u"));
    }
  }

  @Test
  void onlyAChangedTopicIsReadAgain() {
    assertEquals(2, topicsRead("t", "u"));
    metadata.topic("unrelated", List.of(1));
    assertEquals(0, topicsRead("t", "u"));
    metadata.reassign("u", 0, 1);
    assertEquals(1, topicsRead("t", "u"));
  }

  @Test
  void aDescriberOfAnotherMakeIsAskedEveryTime() {
    TestGroup group = new TestGroup().member("x", "a", "t").member("y", "b", "t");
    group.topic("t", List.of(Set.of("a"), Set.of("b")));
    assertEquals(Set.of(0), group.assign(assignor).get("x").get(id("t")));
    group.topic("t", List.of(Set.of("b"), Set.of("a")));
    assertEquals(Set.of(1), group.assign(assignor).get("x").get(id("t")));
  }

  @Test
  void theTopicsThatWereUsedLongestAgoMakeRoom() {
    String[] many = new String[25_000];
    for (int number = 0; number < many.length; number++) {
      many[number] = "many-" + number;
      metadata.topic(many[number], List.of(1));
    }
    topicsRead(many);
    assertTrue(cache.bytes() <= RackCache.MAX_BYTES, cache.bytes() + " bytes");
    assertEquals(0, topicsRead(many[many.length - 1]));
    assertEquals(1, topicsRead(many[0]));
  }
}
