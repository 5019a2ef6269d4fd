package io.stickyrack.coordinator;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.StickyrackException;
import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeCoordinator;
import io.stickyrack.internal.NativeCoordinator.Call;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Function;

/**
 * Kafka's classic group protocol for one group, as a state machine with no I/O and no clock. {@code
 * nowMs} is milliseconds, never negative, on any one clock.
 *
 * <p>It is safe to call from several threads. Every failure is a {@link StickyrackException}.
 */
public final class Coordinator implements AutoCloseable {
  private final NativeCoordinator core;

  /** Creates an empty group. {@code settings} has Kafka's keys, such as {@code group.max.size}. */
  public Coordinator(Map<String, String> settings) {
    this(NativeCoordinator.create(settings));
  }

  private Coordinator(NativeCoordinator core) {
    this.core = core;
  }

  /** Goes on exactly where {@code snapshot} was taken. A damaged one is refused. */
  public static Coordinator restore(byte[] snapshot) {
    return new Coordinator(NativeCoordinator.restore(snapshot));
  }

  /** Takes a JoinGroup, and answers through {@link #pollReplies} under {@code token}. */
  public void handleJoin(long nowMs, long token, JoinRequest request) {
    core.call(Call.JOIN, nowMs, token, present(request, "request")::write, flat -> null);
  }

  /** Takes a SyncGroup, and answers through {@link #pollReplies} under {@code token}. */
  public void handleSync(long nowMs, long token, SyncRequest request) {
    core.call(Call.SYNC, nowMs, token, present(request, "request")::write, flat -> null);
  }

  /** Answers a Heartbeat. */
  public ErrorCode handleHeartbeat(long nowMs, Identity member, int generation) {
    return core.call(
        Call.HEARTBEAT,
        nowMs,
        0,
        flat -> {
          present(member, "member").write(flat);
          flat.put(generation);
        },
        ErrorCode::read);
  }

  /** Says whether an OffsetCommit, or if {@code transactional} a TxnOffsetCommit, may be stored. */
  public ErrorCode handleCommit(
      long nowMs, Identity member, int generation, boolean transactional) {
    return core.call(
        Call.COMMIT,
        nowMs,
        0,
        flat -> {
          present(member, "member").write(flat);
          flat.put(generation);
          flat.put(transactional ? 1 : 0);
        },
        ErrorCode::read);
  }

  /**
   * Answers a LeaveGroup with a code for each member. An empty member id goes by instance id, and
   * {@code reason} may be null.
   */
  public List<ErrorCode> handleLeave(long nowMs, List<Identity> members, String reason) {
    List<Identity> leavers = new ArrayList<>(present(members, "members"));
    return core.call(
        Call.LEAVE,
        nowMs,
        0,
        flat -> {
          flat.put(leavers.size());
          leavers.forEach(member -> present(member, "a member").write(flat));
          flat.putText(reason);
        },
        flat -> Fields.list(flat, ErrorCode::read));
  }

  /** Answers a DeleteGroups: an empty group becomes dead. */
  public ErrorCode handleDelete(long nowMs) {
    return call(Call.DELETE, nowMs, ErrorCode::read);
  }

  /** Acts on every deadline up to {@code nowMs}. Every request does this first. */
  public void handleTimeout(long nowMs) {
    call(Call.TIMEOUT, nowMs, flat -> null);
  }

  /** Takes over after {@link #restore}: deadlines start again, and waiting tokens are forgotten. */
  public void handleFailover(long nowMs) {
    call(Call.FAILOVER, nowMs, flat -> null);
  }

  /** Takes the answers that are ready. Call it after every {@code handle} method. */
  public List<Reply> pollReplies() {
    return call(Call.POLL_REPLIES, 0, flat -> Fields.list(flat, Reply::read));
  }

  /** Returns when to call {@link #handleTimeout}, if there is any deadline. */
  public OptionalLong pollTimeout() {
    return call(Call.POLL_TIMEOUT, 0, Fields::time);
  }

  /** Returns the group and its members. */
  public Description describe() {
    return call(Call.DESCRIBE, 0, Description::new);
  }

  /** Returns the latest 64 rebalances, oldest first. */
  public List<RebalanceRecord> rebalances() {
    return call(Call.REBALANCES, 0, flat -> Fields.list(flat, RebalanceRecord::new));
  }

  /** Returns the whole state, which any language and any later release can restore. */
  public byte[] snapshot() {
    return call(Call.SNAPSHOT, 0, FlatBuffer::nextBlob);
  }

  /** Frees the native memory now rather than at garbage collection. Closing twice is harmless. */
  @Override
  public void close() {
    core.close();
  }

  private <T> T call(Call call, long nowMs, Function<FlatBuffer, T> read) {
    return core.call(call, nowMs, 0, flat -> {}, read);
  }
}
