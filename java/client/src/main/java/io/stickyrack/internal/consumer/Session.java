package io.stickyrack.internal.consumer;

import io.stickyrack.internal.NativeMember;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.Metric;

/** Paces the heartbeats, and knows whether the session may have lapsed. Times are Kafka's. */
final class Session {
  private static final long NEVER = Long.MAX_VALUE;

  /** The longest of Kafka's polls: how late a call to retire from another thread is seen. */
  private static final long CALM_SLICE_MS = 100;

  /** While a round may end at any moment, so that the burst after it starts on time. */
  private static final long BUSY_SLICE_MS = 4;

  private final Internals kafka;
  private final Metric answeredHeartbeats;

  private long syncedAt = NEVER;
  private boolean roundTwoFollows;

  /** When the latest request was sent whose reply proved this a member. */
  private long provenAt;

  private double answeredAtLook;
  private Object coordinatorAtLook;

  /** No heartbeat that is answered after the latest look was sent before this. */
  private long unansweredSince;

  /** A time before the member got its id, and with that its session. */
  private long namelessAt;

  private boolean wasSure;

  Session(Internals kafka, Consumer<?, ?> consumer) {
    this.kafka = kafka;
    answeredHeartbeats =
        consumer.metrics().values().stream()
            .filter(metric -> metric.metricName().name().equals("heartbeat-total"))
            .findAny()
            .orElseThrow();
  }

  /** A SyncGroup renews nothing: the coordinator may answer it from what it has stored. */
  void synced(boolean roundTwoFollows) {
    this.roundTwoFollows = roundTwoFollows;
    syncedAt = System.currentTimeMillis();
    // A new member is the slowest in its first round, so round two may be waiting for it already.
    boolean isNew = namelessAt > provenAt;
    prove(namelessAt);
    if (isNew || !isSure()) {
      kafka.beatBy(syncedAt, syncedAt);
    }
  }

  void prove(long sentAt) {
    provenAt = Math.max(provenAt, sentAt);
  }

  /** Whether the coordinator cannot have given this member's partitions to another. */
  boolean isSure() {
    long now = System.currentTimeMillis();
    synchronized (kafka.monitor()) {
      // Kafka counts refusals too. After one it has dropped its coordinator or its generation.
      double answered = (Double) answeredHeartbeats.metricValue();
      Object coordinator = kafka.coordinatorToken();
      if (answered != answeredAtLook && coordinator != null && coordinator == coordinatorAtLook) {
        prove(unansweredSince);
      }
      answeredAtLook = answered;
      coordinatorAtLook = coordinator;
      unansweredSince = kafka.awaitsHeartbeat() ? kafka.lastHeartbeatAt() : now;
      boolean isSure = !hasLapsed() && kafka.isMember();
      if (wasSure && !isSure) {
        // After a slow batch it may be only the last look that is old.
        kafka.beatBy(now, now);
      }
      wasSure = isSure;
      return isSure;
    }
  }

  /** Returns until when {@link #isSure} is known to hold, or 0. */
  long sureUntil() {
    return isSure() ? provenAt + kafka.group.sessionTimeoutMs : 0;
  }

  /** Whether a whole session has passed with no proof. */
  boolean hasLapsed() {
    return System.currentTimeMillis() >= provenAt + kafka.group.sessionTimeoutMs;
  }

  /** Plans the next heartbeat, and returns how long Kafka may poll before we must look again. */
  long plan() {
    long now = System.currentTimeMillis();
    if (!kafka.isJoining() && kafka.identity().memberId.isEmpty()) {
      namelessAt = now;
    }
    if (kafka.coordinator() == null) {
      // Kafka's back-off from a missing coordinator ends with the poll.
      return CALM_SLICE_MS;
    }
    if (kafka.isJoiningOrAboutTo()) {
      return BUSY_SLICE_MS;
    }
    long untilBeat = kafka.beatBy(nextBeat(), now);
    long slice = kafka.awaitsHeartbeat() ? BUSY_SLICE_MS : CALM_SLICE_MS;
    return Math.max(Math.min(slice, untilBeat), 1);
  }

  private long nextBeat() {
    if (syncedAt == NEVER) {
      return NEVER;
    }
    long sinceSync = kafka.lastHeartbeatAt() - syncedAt;
    return syncedAt
        + NativeMember.nextBeatMs(sinceSync, kafka.group.heartbeatIntervalMs, roundTwoFollows);
  }
}
