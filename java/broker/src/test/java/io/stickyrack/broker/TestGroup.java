package io.stickyrack.broker;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.MemberAssignment;
import org.apache.kafka.coordinator.group.api.assignor.MemberSubscription;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;

/** A group and its topics, behind the two interfaces that a broker hands its assignor. */
class TestGroup implements GroupSpec, SubscribedTopicDescriber {
  record Member(String rack, Set<Uuid> subscribedTopicIds, Map<Uuid, Set<Integer>> partitions)
      implements MemberSubscription, MemberAssignment {
    @Override
    public Optional<String> rackId() {
      return Optional.ofNullable(rack);
    }

    @Override
    public Optional<String> instanceId() {
      return Optional.empty();
    }
  }

  final Map<Uuid, List<Set<String>>> topics = new LinkedHashMap<>();
  final Map<String, Member> members = new LinkedHashMap<>();

  static Uuid id(String topic) {
    UUID id = UUID.nameUUIDFromBytes(topic.getBytes(UTF_8));
    return new Uuid(id.getMostSignificantBits(), id.getLeastSignificantBits());
  }

  /** Some members have no rack, and some own partitions of topics that they no longer read. */
  static TestGroup random(long seed) {
    Random random = new Random(seed);
    TestGroup group = new TestGroup();
    for (int topic = random.nextInt(5); topic >= 0; topic--) {
      List<Set<String>> partitions = new ArrayList<>();
      for (int left = random.nextInt(20); left >= 0; left--) {
        partitions.add(Set.copyOf(List.of("r" + random.nextInt(4), "r" + random.nextInt(4))));
      }
      group.topics.put(id("t" + topic), partitions);
    }
    boolean same = random.nextBoolean();
    int size = 1 + random.nextInt(8);
    for (int member = 0; member < size; member++) {
      Set<Uuid> topics = new HashSet<>(group.topics.keySet());
      topics.removeIf(topic -> !same && random.nextInt(3) == 0);
      String rack = random.nextInt(6) == 0 ? null : "r" + random.nextInt(4);
      group.members.put("m" + member, new Member(rack, topics, new HashMap<>()));
    }
    group.topics.forEach(
        (topic, partitions) -> {
          for (int partition = 0; partition < partitions.size(); partition++) {
            Member owner = group.members.get("m" + random.nextInt(size + 1));
            if (owner != null) {
              owner.partitions().computeIfAbsent(topic, none -> new HashSet<>()).add(partition);
            }
          }
        });
    return group;
  }

  TestGroup topic(String name, List<Set<String>> racks) {
    topics.put(id(name), racks);
    return this;
  }

  TestGroup member(String id, String rack, String... topics) {
    Set<Uuid> ids = List.of(topics).stream().map(TestGroup::id).collect(Collectors.toSet());
    members.put(id, new Member(rack, ids, new HashMap<>()));
    return this;
  }

  Map<String, Map<Uuid, Set<Integer>>> assign(StickyrackAssignor assignor) {
    GroupAssignment result = assignor.assign(this, this);
    Map<String, Map<Uuid, Set<Integer>>> target = new HashMap<>();
    result.members().forEach((id, member) -> target.put(id, member.partitions()));
    return target;
  }

  @Override
  public Collection<String> memberIds() {
    return members.keySet();
  }

  @Override
  public SubscriptionType subscriptionType() {
    return members.values().stream().map(Member::subscribedTopicIds).distinct().count() > 1
        ? SubscriptionType.HETEROGENEOUS
        : SubscriptionType.HOMOGENEOUS;
  }

  @Override
  public boolean isPartitionAssigned(Uuid topic, int partition) {
    return members.values().stream()
        .anyMatch(member -> member.partitions().getOrDefault(topic, Set.of()).contains(partition));
  }

  @Override
  public boolean isPartitionAssignable(Uuid topic, int partition) {
    return true;
  }

  @Override
  public MemberSubscription memberSubscription(String id) {
    return members.get(id);
  }

  @Override
  public MemberAssignment memberAssignment(String id) {
    return members.get(id);
  }

  @Override
  public int numPartitions(Uuid topic) {
    return topics.containsKey(topic) ? topics.get(topic).size() : -1;
  }

  @Override
  public Set<String> racksForPartition(Uuid topic, int partition) {
    return topics.get(topic).get(partition);
  }
}
