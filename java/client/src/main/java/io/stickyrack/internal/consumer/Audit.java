package io.stickyrack.internal.consumer;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeMember;
import io.stickyrack.internal.NativeMember.Coverage;
import io.stickyrack.internal.consumer.Causes.Cause;
import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.message.DescribeGroupsRequestData;
import org.apache.kafka.common.message.DescribeGroupsResponseData.DescribedGroup;
import org.apache.kafka.common.message.DescribeGroupsResponseData.DescribedGroupMember;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.DescribeGroupsRequest;
import org.apache.kafka.common.requests.DescribeGroupsResponse;
import org.apache.kafka.common.utils.Timer;

/**
 * A static member that returns gets its old assignment with no rebalance, whatever it subscribes to
 * now and whatever happened while it was away. This describes the group before and after that join,
 * and rejoins if the core finds that it must.
 */
final class Audit {
  private enum Stage {
    /** The join overwrites the subscription that the coordinator has kept, so it waits. */
    BEFORE_JOIN,
    JOINING,
    AFTER_JOIN,
    OVER
  }

  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final String instanceId;

  private Stage stage;
  private DescribedGroup before;
  private RequestFuture<ClientResponse> reply;
  private long dueAt;
  private long patientUntil;

  Audit(Consumer<?, ?> consumer, Internals kafka) {
    this.consumer = consumer;
    this.kafka = kafka;
    instanceId = kafka.group.groupInstanceId.orElse(null);
    restart();
  }

  /** The next join is made with no member id. */
  void restart() {
    enter(instanceId == null ? Stage.OVER : Stage.BEFORE_JOIN);
  }

  private void enter(Stage next) {
    stage = next;
    reply = null;
    dueAt = 0;
    before = next == Stage.OVER ? null : before;
  }

  void synced() {
    // Any round after the first was a real rebalance.
    enter(stage == Stage.JOINING ? Stage.AFTER_JOIN : Stage.OVER);
    patientUntil = System.currentTimeMillis() + kafka.group.rebalanceTimeoutMs;
  }

  /** Returns false if the time ran out before the member could see its old place. */
  boolean allowsJoin(Timer timer) {
    while (stage == Stage.BEFORE_JOIN) {
      kafka.findCoordinator(timer, true);
      before = describe();
      if (before != null) {
        enter(ownEntry(before) == null ? Stage.OVER : Stage.JOINING);
        break;
      }
      kafka.network.poll(timer);
      if (timer.isExpired()) {
        return false;
      }
    }
    return true;
  }

  /** Does not block. */
  void advance() {
    DescribedGroup group =
        stage == Stage.AFTER_JOIN && !kafka.isJoiningOrAboutTo() ? describe() : null;
    if (group == null) {
      return;
    }
    long now = System.currentTimeMillis();
    DescribedGroupMember own = ownEntry(group);
    Coverage coverage = own == null ? Coverage.WHOLE : coverage(group, own);
    if (own != null && hasChanged(own)) {
      rejoin(Cause.RETURNED);
    } else if (coverage == Coverage.WHOLE) {
      enter(Stage.OVER);
    } else if (coverage == Coverage.PENDING && now < patientUntil) {
      dueAt = now + kafka.group.sessionTimeoutMs;
    } else {
      rejoin(Cause.UNREAD);
    }
  }

  private void rejoin(Cause cause) {
    enter(Stage.OVER);
    cause.rejoin(consumer);
  }

  /** Returns null until there is an answer. A group that is refused to us has no members. */
  private DescribedGroup describe() {
    long now = System.currentTimeMillis();
    if (reply == null) {
      Node node = kafka.coordinator();
      if (node != null && now >= dueAt) {
        var data = new DescribeGroupsRequestData().setGroups(List.of(kafka.group.groupId));
        reply = kafka.network.send(node, new DescribeGroupsRequest.Builder(data));
      }
      return null;
    }
    if (!reply.isDone()) {
      return null;
    }
    RequestFuture<ClientResponse> done = reply;
    reply = null;
    dueAt = now + kafka.group.retryBackoffMs;
    if (done.failed()) {
      return done.isRetriable() ? null : new DescribedGroup();
    }
    DescribedGroup group =
        ((DescribeGroupsResponse) done.value().responseBody()).data().groups().get(0);
    Errors error = Errors.forCode(group.errorCode());
    if (error == Errors.NOT_COORDINATOR || error == Errors.COORDINATOR_NOT_AVAILABLE) {
      kafka.forgetCoordinator("DescribeGroups was answered with " + error);
    }
    return error.exception() instanceof RetriableException ? null : group;
  }

  private DescribedGroupMember ownEntry(DescribedGroup group) {
    return group.members().stream()
        .filter(member -> instanceId.equals(member.groupInstanceId()))
        .findAny()
        .orElse(null);
  }

  private boolean hasChanged(DescribedGroupMember own) {
    FlatBuffer input = flatten(before);
    input.putText(instanceId);
    input.putBlob(own.memberMetadata());
    // A group that is rebalancing names no subscriptions.
    return own.memberMetadata().length > 0 && NativeMember.hasChanged(input);
  }

  private Coverage coverage(DescribedGroup group, DescribedGroupMember own) {
    FlatBuffer input = flatten(group);
    input.putText(own.memberId());
    Cluster cluster = kafka.metadata.fetch();
    Set<String> topics = consumer.subscription();
    input.put(topics.size());
    for (String topic : topics) {
      input.putText(topic);
      input.put(cluster.partitionsForTopic(topic).size());
    }
    return NativeMember.coverage(input);
  }

  private static FlatBuffer flatten(DescribedGroup group) {
    FlatBuffer flat = new FlatBuffer();
    flat.put(group.groupState().equals("Stable") ? 1 : 0);
    flat.put(group.members().size());
    for (DescribedGroupMember member : group.members()) {
      flat.putText(member.memberId());
      flat.putText(member.groupInstanceId());
      flat.putBlob(member.memberMetadata());
      flat.putBlob(member.memberAssignment());
    }
    return flat;
  }
}
