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

  private final FlatGroup flat;
  private final List<String> memberIds = new ArrayList<>();
  private final Topics topics = new Topics();
  private int[] subscribed = new int[16];
  private boolean anyMemberHasRack;

  GroupConverter(FlatGroup flat) {
    this.flat = flat;
    flat.clear();
  }

  void writeMembers(GroupSpec group) {
    boolean sameTopics = group.subscriptionType() == SubscriptionType.HOMOGENEOUS;
    OwnedReader owned = new OwnedReader(topics, flat);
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
      owned.copy(group.memberAssignment(id).partitions());
      flat.endMember();
      memberIds.add(id);
    }
  }

  /** The set's size counts topics that do not exist, and its iterator leaves them out. */
  private void writeSubscribed(Set<Uuid> ids) {
    int count = 0;
    for (Uuid topic : ids) {
      if (count == subscribed.length) {
        subscribed = Arrays.copyOf(subscribed, 2 * count);
      }
      subscribed[count++] = topics.add(topic);
    }
    flat.beginTopics(count);
    for (int i = 0; i < count; i++) {
      flat.subscribe(subscribed[i]);
    }
  }

  /** Writes the members' topics; {@code racks} is null if locality is off. */
  void writeTopics(SubscribedTopicDescriber describer, RackCache racks) {
    // Racks change nothing if all members are equally remote.
    if (racks != null && anyMemberHasRack) {
      racks.write(topics, describer, flat);
      return;
    }
    for (int topic = 0; topic < topics.size(); topic++) {
      int partitions = describer.numPartitions(topics.id(topic));
      flat.addTopic(topics.name(topic), partitions < 0 ? FlatGroup.NO_METADATA : partitions);
    }
  }

  /** The result shares nothing with {@code output}, which the next group overwrites. */
  GroupAssignment read(FlatBuffer output) {
    Map<String, MemberAssignment> members = new HashMap<>(2 * memberIds.size());
    for (String id : memberIds) {
      members.put(id, new Target(topics, output.nextInts(2 * output.next())));
      output.nextBlob();
    }
    return new GroupAssignment(members);
  }
}
