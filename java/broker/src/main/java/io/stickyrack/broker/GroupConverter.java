package io.stickyrack.broker;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.FlatGroup;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.MemberAssignment;
import org.apache.kafka.coordinator.group.api.assignor.MemberSubscription;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;

/** Turns one group into the core's flat arrays, and the core's target into Kafka's maps. */
final class GroupConverter {
  /** A target assignment has no stale claims, so all members share a generation. */
  private static final int GENERATION = 0;

  private record Target(Map<Uuid, Set<Integer>> partitions) implements MemberAssignment {}

  private final FlatGroup flat;
  private final List<String> memberIds = new ArrayList<>();
  private final List<Uuid> topicIds = new ArrayList<>();
  private final Map<Uuid, Integer> topicNumbers = new HashMap<>();
  private int[] subscribed = new int[16];
  private boolean anyMemberHasRack;

  GroupConverter(FlatGroup flat) {
    this.flat = flat;
    flat.clear();
  }

  void write(GroupSpec group, SubscribedTopicDescriber topics, boolean usesRacks) {
    boolean sameTopics = group.subscriptionType() == SubscriptionType.HOMOGENEOUS;
    for (String id : group.memberIds()) {
      MemberSubscription subscription = group.memberSubscription(id);
      String rack = subscription.rackId().orElse("");
      anyMemberHasRack |= !rack.isEmpty();
      // No instance id: the broker itself hands a static member's target to its successor.
      flat.beginMember(id, null, rack, GENERATION, null);
      if (sameTopics && !memberIds.isEmpty()) {
        flat.sameTopics();
      } else {
        writeSubscribed(subscription.subscribedTopicIds());
      }
      flat.beginOwned();
      group.memberAssignment(id).partitions().forEach(this::writeOwned);
      flat.endMember();
      memberIds.add(id);
    }
    // Asking for racks is the dearest step, and changes nothing if all members are equally remote.
    for (Uuid topic : topicIds) {
      writeTopic(topic, topics, usesRacks && anyMemberHasRack);
    }
  }

  /** The set's size counts topics that do not exist, and its iterator leaves them out. */
  private void writeSubscribed(Set<Uuid> topics) {
    int count = 0;
    for (Uuid topic : topics) {
      Integer number = topicNumbers.get(topic);
      if (number == null) {
        number = topicIds.size();
        topicIds.add(topic);
        topicNumbers.put(topic, number);
      }
      if (count == subscribed.length) {
        subscribed = Arrays.copyOf(subscribed, 2 * count);
      }
      subscribed[count++] = number;
    }
    flat.beginTopics(count);
    for (int i = 0; i < count; i++) {
      flat.subscribe(subscribed[i]);
    }
  }

  private void writeOwned(Uuid topic, Set<Integer> partitions) {
    Integer number = topicNumbers.get(topic);
    // Without a number the member no longer subscribes to it, and the claim counts for nothing.
    if (number != null) {
      for (int partition : partitions) {
        flat.own(number, partition);
      }
    }
  }

  private void writeTopic(Uuid topic, SubscribedTopicDescriber topics, boolean withRacks) {
    int partitions = topics.numPartitions(topic);
    if (partitions < 0) {
      flat.addTopic(topic.toString(), FlatGroup.NO_METADATA);
    } else if (!withRacks) {
      flat.addTopic(topic.toString(), partitions);
    } else if (flat.addListedTopic(topic.toString(), partitions)) {
      for (int partition = 0; partition < partitions; partition++) {
        Set<String> racks = topics.racksForPartition(topic, partition);
        flat.addPartition(racks.size());
        for (String rack : racks) {
          flat.addReplica(flat.rack(rack));
        }
      }
    }
  }

  /** The result shares nothing with {@code output}, which the next group overwrites. */
  GroupAssignment read(FlatBuffer output) {
    Map<String, MemberAssignment> members = new HashMap<>(2 * memberIds.size());
    for (String id : memberIds) {
      members.put(id, new Target(readTarget(output)));
      output.nextBlob();
    }
    return new GroupAssignment(members);
  }

  /**
   * A topic's partitions arrive together and sorted. Like Kafka's own, the map has no empty set.
   */
  private Map<Uuid, Set<Integer>> readTarget(FlatBuffer output) {
    int[] partitions = new int[output.next()];
    Map<Uuid, Set<Integer>> target =
        new HashMap<>(2 * Math.min(partitions.length, topicIds.size()));
    int runTopic = -1;
    int runStart = 0;
    for (int i = 0; i < partitions.length; i++) {
      int topic = output.next();
      partitions[i] = output.next();
      if (topic != runTopic && i > 0) {
        target.put(topicIds.get(runTopic), new PartitionSet(partitions, runStart, i));
        runStart = i;
      }
      runTopic = topic;
    }
    if (partitions.length > 0) {
      target.put(topicIds.get(runTopic), new PartitionSet(partitions, runStart, partitions.length));
    }
    return target;
  }
}
