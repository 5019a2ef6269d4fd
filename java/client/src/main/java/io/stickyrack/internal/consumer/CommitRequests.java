package io.stickyrack.internal.consumer;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.message.OffsetCommitRequestData;
import org.apache.kafka.common.message.OffsetCommitRequestData.OffsetCommitRequestPartition;
import org.apache.kafka.common.message.OffsetCommitRequestData.OffsetCommitRequestTopic;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.requests.OffsetCommitRequest;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * Commits in any state of the member. Kafka's consumer refuses to during a join, although the
 * broker accepts it: the commit only needs a connection on which no JoinGroup is waiting.
 */
final class CommitRequests {
  /** kafka-clients 3.6 renamed it. */
  private static final Method SET_GENERATION =
      Arrays.stream(OffsetCommitRequestData.class.getMethods())
          .filter(method -> method.getName().startsWith("setGenerationId"))
          .findAny()
          .orElseThrow();

  /** The versions that name topics, and not their ids. */
  private static final short OLDEST_VERSION = 2;

  private static final short NEWEST_VERSION = 8;

  /**
   * Kafka keeps a connection for each id string. The string must still read as the node's number,
   * which newer brokers check.
   */
  private static final class SecondConnection extends Node {
    SecondConnection(Node node) {
      super(node.id(), node.host(), node.port());
    }

    @Override
    public String idString() {
      return "0" + id();
    }
  }

  private final Internals kafka;
  private final Session session;
  private final Meter meter;

  CommitRequests(Internals kafka, Session session, Meter meter) {
    this.kafka = kafka;
    this.session = session;
    this.meter = meter;
  }

  /** Retries and throws as {@code commitSync} does. */
  void commit(Map<TopicPartition, OffsetAndMetadata> offsets, Timer timer, boolean isWakeable) {
    while (!offsets.isEmpty()) {
      boolean awaitsJoin = kafka.awaitsJoin();
      long sentAt = System.currentTimeMillis();
      Errors error = attempt(offsets, timer, isWakeable);
      switch (error) {
        case NONE:
          session.prove(sentAt);
          kafka.interceptors.onCommit(offsets);
          return;
        case UNKNOWN_MEMBER_ID:
          throw new CommitFailedException();
        case ILLEGAL_GENERATION:
        case REBALANCE_IN_PROGRESS:
          // The join has ended at the broker. Its answer brings the generation to commit in.
          if (!awaitsJoin) {
            throw new RebalanceInProgressException("the group has gone on to another generation");
          }
          break;
        case NOT_COORDINATOR:
        case COORDINATOR_NOT_AVAILABLE:
          kafka.forgetCoordinator("a commit was answered with " + error);
          break;
        default:
          if (!(error.exception() instanceof RetriableException)) {
            throw error.exception();
          }
      }
      backOff(awaitsJoin, timer, isWakeable);
      if (timer.isExpired()) {
        throw new TimeoutException("could not commit " + offsets + " in time: " + error);
      }
      // The caller counts the one that is thrown, and waiting for a join to end is no failure.
      if (error != Errors.ILLEGAL_GENERATION && error != Errors.REBALANCE_IN_PROGRESS) {
        meter.commitFailed();
      }
    }
  }

  /** Does not block or retry. Returns null if no commit can be sent now. */
  RequestFuture<ClientResponse> trySend(Map<TopicPartition, OffsetAndMetadata> offsets) {
    Node node = kafka.coordinator();
    Internals.Identity identity = kafka.identity();
    if (node == null || identity.generation < 0 || wouldOvertake(node)) {
      return null;
    }
    return kafka.network.send(freeConnection(node), request(offsets, identity));
  }

  /** A commit that went out ahead of the JoinGroup must not be overtaken. */
  private boolean wouldOvertake(Node coordinator) {
    return kafka.awaitsJoin() && kafka.network.pendingRequestCount(coordinator) > 1;
  }

  private Node freeConnection(Node coordinator) {
    return kafka.awaitsJoin() ? new SecondConnection(coordinator) : coordinator;
  }

  private Errors attempt(
      Map<TopicPartition, OffsetAndMetadata> offsets, Timer timer, boolean isWakeable) {
    Node node = kafka.findCoordinator(timer, isWakeable);
    if (node == null) {
      return Errors.REQUEST_TIMED_OUT;
    }
    while (wouldOvertake(node)) {
      if (timer.isExpired()) {
        return Errors.REQUEST_TIMED_OUT;
      }
      kafka.network.poll(timer, null, !isWakeable);
    }
    node = freeConnection(node);
    Internals.Identity identity = kafka.identity();
    if (identity.generation < 0) {
      return Errors.UNKNOWN_MEMBER_ID;
    }
    RequestFuture<ClientResponse> reply = kafka.network.send(node, request(offsets, identity));
    if (!kafka.network.poll(reply, timer, !isWakeable)) {
      return Errors.REQUEST_TIMED_OUT;
    }
    if (reply.failed()) {
      if (!reply.isRetriable()) {
        throw reply.exception();
      }
      return Errors.NETWORK_EXCEPTION;
    }
    return reply.value().responseBody().errorCounts().keySet().stream()
        .filter(error -> error != Errors.NONE)
        .findAny()
        .orElse(Errors.NONE);
  }

  /** The end of the join cuts it short. */
  private void backOff(boolean awaitedJoin, Timer timer, boolean isWakeable) {
    Timer pause = Time.SYSTEM.timer(Math.min(timer.remainingMs(), kafka.group.retryBackoffMs));
    while (pause.notExpired() && kafka.awaitsJoin() == awaitedJoin) {
      kafka.network.poll(pause, null, !isWakeable);
    }
    timer.update();
  }

  private AbstractRequest.Builder<OffsetCommitRequest> request(
      Map<TopicPartition, OffsetAndMetadata> offsets, Internals.Identity identity) {
    Map<String, OffsetCommitRequestTopic> topics = new HashMap<>();
    offsets.forEach(
        (partition, offset) ->
            topics
                .computeIfAbsent(
                    partition.topic(), name -> new OffsetCommitRequestTopic().setName(name))
                .partitions()
                .add(
                    new OffsetCommitRequestPartition()
                        .setPartitionIndex(partition.partition())
                        .setCommittedOffset(offset.offset())
                        .setCommittedLeaderEpoch(offset.leaderEpoch().orElse(-1))
                        .setCommittedMetadata(offset.metadata())));
    OffsetCommitRequestData data =
        new OffsetCommitRequestData()
            .setGroupId(kafka.group.groupId)
            .setMemberId(identity.memberId)
            .setGroupInstanceId(kafka.group.groupInstanceId.orElse(null))
            .setTopics(new ArrayList<>(topics.values()));
    Reflection.call(data, SET_GENERATION, identity.generation);
    // Kafka's own builder has no constructor that every version shares.
    return new AbstractRequest.Builder<>(ApiKeys.OFFSET_COMMIT, OLDEST_VERSION, NEWEST_VERSION) {
      @Override
      public OffsetCommitRequest build(short version) {
        return new OffsetCommitRequest(data, version);
      }
    };
  }
}
