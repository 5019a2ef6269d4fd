package io.stickyrack.kafka;

import static io.stickyrack.internal.Arguments.present;

import org.apache.kafka.clients.consumer.Consumer;

/**
 * Finishes a cooperative handover that a static member's crash cut short.
 *
 * <p>A member that dies while it revokes, and restarts within its session, has nothing to revoke
 * and so never rejoins: the partitions that it was giving up go unread. The assignor sees this, but
 * Kafka lets only the application ask for a rebalance. {@link StickyrackConsumer} does so by
 * itself; this class is for a consumer that a framework builds.
 */
public final class Handover {
  /** Kafka calls the assignor and then the listener on the polling thread, in one poll. */
  private static final ThreadLocal<Boolean> AWAITED = new ThreadLocal<>();

  private Handover() {}

  /**
   * Makes the consumer rejoin if other members wait for it, and otherwise does nothing. Call it
   * from {@code onPartitionsAssigned} of every static member.
   */
  public static void resume(Consumer<?, ?> consumer) {
    present(consumer, "consumer");
    if (Boolean.TRUE.equals(AWAITED.get())) {
      AWAITED.remove();
      consumer.enforceRebalance("stickyrack: other members wait for this one to rejoin");
    }
  }

  static void expect(boolean mustRejoin) {
    AWAITED.set(mustRejoin);
  }
}
