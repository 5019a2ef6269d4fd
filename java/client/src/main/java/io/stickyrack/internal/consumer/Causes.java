package io.stickyrack.internal.consumer;

import java.util.Locale;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;

/** Finds the core's cause of a join from the reason that Kafka has noted for it. */
final class Causes {
  /** In lower case, these are the core's labels. */
  enum Cause {
    STARTED,
    FOLLOWED,
    ROUND_TWO,
    SUBSCRIPTION,
    TOPIC,
    APPLICATION,
    RETIRING,
    STALLED,
    SESSION_LAPSED,
    REMOVED,
    MISSED_GENERATION,
    SYNC_FAILED,
    RETURNED,
    UNREAD,
    LOAD;

    String label() {
      return name().toLowerCase(Locale.ROOT);
    }

    /** Has Kafka rejoin, with a reason that leads back to this. */
    void rejoin(Consumer<?, ?> consumer) {
      consumer.enforceRebalance(OURS + label());
    }
  }

  private static final String OURS = "stickyrack: ";

  /** How Kafka's reasons begin. None is the start of another. */
  private static final Map<String, Cause> KAFKAS =
      Map.ofEntries(
          Map.entry("group is already rebalancing", Cause.FOLLOWED),
          Map.entry("offset commit failed since group", Cause.FOLLOWED),
          Map.entry("need to revoke partitions", Cause.ROUND_TWO),
          Map.entry("subscription has changed", Cause.SUBSCRIPTION),
          Map.entry("received assignment does not match", Cause.SUBSCRIPTION),
          Map.entry("cached metadata has changed", Cause.TOPIC),
          Map.entry("consumer pro-actively leaving", Cause.STALLED),
          Map.entry("encountered UNKNOWN_MEMBER_ID", Cause.REMOVED),
          Map.entry("rebalance failed due to UnknownMemberId", Cause.REMOVED),
          Map.entry("encountered ILLEGAL_GENERATION", Cause.MISSED_GENERATION),
          Map.entry("rebalance failed due to IllegalGeneration", Cause.MISSED_GENERATION),
          // As when the broker finds the group's record too large.
          Map.entry("rebalance failed due to KafkaException", Cause.SYNC_FAILED),
          Map.entry(OURS + "other members wait", Cause.UNREAD));

  private final Internals kafka;
  private final Session session;
  private boolean isNew = true;

  /** Of the round that is under way, or null. */
  private Cause current;

  /** What we last put in the place of Kafka's reason. */
  private String words;

  Causes(Internals kafka, Session session) {
    this.kafka = kafka;
    this.session = session;
  }

  /** Kafka is making a JoinGroup, and has yet to put the reason in it. */
  void explainJoin(Meter meter) {
    String reason = kafka.joinReason();
    Cause cause = isNew ? Cause.STARTED : of(reason);
    words = meter.joining(cause.label());
    if (cause != current) {
      current = cause;
      log(cause, meter.logPrefix);
    }
    // The application's own reason says more.
    if (cause != Cause.APPLICATION) {
      kafka.setJoinReason(words);
    }
  }

  private Cause of(String reason) {
    for (Map.Entry<String, Cause> known : KAFKAS.entrySet()) {
      if (reason.startsWith(known.getKey())) {
        boolean hasLapsed = known.getValue() == Cause.REMOVED && session.hasLapsed();
        return hasLapsed ? Cause.SESSION_LAPSED : known.getValue();
      }
    }
    for (Cause cause : Cause.values()) {
      if (reason.equals(OURS + cause.label())) {
        return cause;
      }
    }
    boolean isRetry =
        reason.isEmpty()
            || reason.equals(words)
            || reason.startsWith("rebalance failed")
            || reason.startsWith("need to re-join");
    if (isRetry) {
      return current == null ? Cause.FOLLOWED : current;
    }
    return Cause.APPLICATION;
  }

  private void log(Cause cause, String prefix) {
    if (cause == Cause.STALLED) {
      Driver.LOG.warn(
          "{}stickyrack: the application did not poll within its max.poll.interval.ms of {}",
          prefix,
          kafka.group.rebalanceTimeoutMs);
    } else if (cause == Cause.SESSION_LAPSED) {
      Driver.LOG.warn(
          "{}stickyrack: no heartbeat got through within its session.timeout.ms of {}",
          prefix,
          kafka.group.sessionTimeoutMs);
    }
    Driver.LOG.info("{}stickyrack: joining the group: {}", prefix, words);
  }

  void synced() {
    isNew = false;
    current = null;
  }

  /** The member has left by its own wish. */
  void restart() {
    isNew = true;
    current = null;
  }
}
