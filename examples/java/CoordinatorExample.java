import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.coordinator.Coordinator;
import io.stickyrack.coordinator.ErrorCode;
import io.stickyrack.coordinator.Identity;
import io.stickyrack.coordinator.JoinReply;
import io.stickyrack.coordinator.JoinRequest;
import io.stickyrack.coordinator.RebalanceRecord;
import io.stickyrack.coordinator.Reply;
import io.stickyrack.coordinator.SyncReply;
import io.stickyrack.coordinator.SyncRequest;
import java.util.Map;

/** A group's life on the coordinator, in virtual time: two members, a failover and a crash. */
public final class CoordinatorExample {
  public static void main(String[] arguments) {
    Identity leader;
    byte[] snapshot;
    try (Coordinator group = new Coordinator(Map.of("group.initial.rebalance.delay.ms", "1000"))) {
      // Two static members join. Their answers wait for the initial delay.
      for (int pod = 0; pod < 2; pod++) {
        JoinRequest join = new JoinRequest(new Identity("", "pod-" + pod));
        join.sessionTimeoutMs(10_000).protocol("range", "orders".getBytes(UTF_8));
        group.handleJoin(0, pod, join);
      }
      group.handleTimeout(2_000);
      JoinReply led = (JoinReply) group.pollReplies().get(0);
      System.out.printf("generation %d has %d members%n", led.generation(), led.members().size());

      // The follower's SyncGroup waits for the leader's, which carries everyone's bytes.
      leader = led.members().get(0).identity();
      Identity follower = led.members().get(1).identity();
      SyncRequest shares = new SyncRequest(leader, 1);
      shares.assignment(leader.memberId(), "orders-0".getBytes(UTF_8));
      shares.assignment(follower.memberId(), "orders-1".getBytes(UTF_8));
      group.handleSync(2_000, 3, new SyncRequest(follower, 1));
      group.handleSync(2_000, 2, shares);
      for (Reply reply : group.pollReplies()) {
        String share = new String(((SyncReply) reply).assignment(), UTF_8);
        System.out.printf("request %d gets %s%n", reply.token(), share);
      }
      snapshot = group.snapshot();
    }

    // Another server takes over. Only the leader goes on sending heartbeats.
    try (Coordinator group = Coordinator.restore(snapshot)) {
      group.handleFailover(60_000);
      for (long nowMs : new long[] {65_000, 70_000}) {
        ErrorCode error = group.handleHeartbeat(nowMs, leader, 1);
        System.out.printf("heartbeat at %d: error %d%n", nowMs, error.code());
      }
      RebalanceRecord last = group.rebalances().get(1);
      String state = group.describe().state();
      System.out.printf("%s: %s by %s%n", state, last.cause(), last.identity().instanceId());
    }
  }
}
