package io.stickyrack.internal.consumer;

import java.util.List;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.message.LeaveGroupRequestData.MemberIdentity;
import org.apache.kafka.common.requests.LeaveGroupRequest;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/** One call to close, unsubscribe or retire: its deadline, and the steps that Kafka leaves out. */
final class Leaving {
  /** That of Kafka's {@code close}. */
  static final long DEFAULT_TIMEOUT_MS = 30_000;

  /** For a {@code close} whose own timeout we do not see. */
  static final long UNKNOWN_TIMEOUT_MS = 2_000;

  /** Without a LeaveGroup the member's place only lasts until its session ends. */
  private static final long FAREWELL_MS = 2_000;

  private final Internals kafka;
  private final Timer timer;
  private boolean hasReconnected;

  Leaving(Internals kafka, long timeoutMs) {
    this.kafka = kafka;
    timer = Time.SYSTEM.timer(timeoutMs);
  }

  /** Returns a timer for one step, which ends with the whole at the latest. */
  Timer timer(long limitMs) {
    timer.update();
    return Time.SYSTEM.timer(Math.min(limitMs, timer.remainingMs()));
  }

  /** The LeaveGroup, and {@code close}, would wait behind the JoinGroup for the slowest member. */
  void abandonJoin() {
    if (kafka.awaitsJoin()) {
      hasReconnected = true;
      kafka.forgetCoordinator("stickyrack: the member stops during a join");
      kafka.network.pollNoWakeup();
      kafka.findCoordinator(timer(FAREWELL_MS), false);
    }
  }

  /** Kafka's {@code unsubscribe} does not wait for a connection to send its LeaveGroup on. */
  void finishUnsubscribe() {
    if (hasReconnected) {
      flush(timer(FAREWELL_MS));
    }
  }

  /** After {@code unsubscribe}, which sends nothing for a static member and waits for nothing. */
  void leaveForGood(String memberId) {
    if (memberId.isEmpty()) {
      return;
    }
    Timer farewell = timer(FAREWELL_MS);
    Node node = kafka.findCoordinator(farewell, false);
    if (node != null && kafka.group.groupInstanceId.isPresent()) {
      // With the member id, it cannot remove a successor that has taken the instance id.
      MemberIdentity member =
          new MemberIdentity()
              .setMemberId(memberId)
              .setGroupInstanceId(kafka.group.groupInstanceId.get());
      kafka.network.send(node, new LeaveGroupRequest.Builder(kafka.group.groupId, List.of(member)));
    }
    flush(farewell);
  }

  private void flush(Timer farewell) {
    Node node = kafka.coordinator();
    while (node != null && kafka.network.hasPendingRequests(node) && farewell.notExpired()) {
      kafka.network.poll(farewell, null, true);
    }
  }
}
