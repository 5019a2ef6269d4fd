package io.stickyrack.internal;

/**
 * The decisions of the core's member that Kafka's own consumer can follow.
 *
 * <p>A description is {@code isStable, count {text memberId, text? instanceId, blob subscription,
 * blob assignment}}.
 */
public final class NativeMember {
  /** How a group covers a member's topics. */
  public enum Coverage {
    /** Every partition has a reader. */
    WHOLE,
    /** A rebalance is under way, or another member will start one. */
    PENDING,
    /** Some partition will get no reader unless this member rejoins. */
    ORPHANED
  }

  private NativeMember() {}

  /** Returns the heartbeat interval of a member whose user chose none. */
  public static int defaultHeartbeatMs(int sessionMs) {
    NativeLibrary.load();
    return nativeDefaultHeartbeatMs(sessionMs);
  }

  /** Returns when the next heartbeat is due. Both times count from the SyncGroup. */
  public static long nextBeatMs(long sinceSyncMs, int intervalMs, boolean roundTwoFollows) {
    NativeLibrary.load();
    return nativeNextBeatMs(sinceSyncMs, intervalMs, roundTwoFollows);
  }

  /** Takes {@code description, text instanceId, blob subscription}. */
  public static boolean hasChanged(FlatBuffer input) {
    NativeLibrary.load();
    return nativeHasChanged(input.ints(), input.bytes());
  }

  /** Takes {@code description, text memberId, count {text topic, partitions}}. */
  public static Coverage coverage(FlatBuffer input) {
    NativeLibrary.load();
    return Coverage.values()[nativeCoverage(input.ints(), input.bytes())];
  }

  private static native int nativeDefaultHeartbeatMs(int sessionMs);

  private static native long nativeNextBeatMs(
      long sinceSyncMs, int intervalMs, boolean roundTwoFollows);

  private static native boolean nativeHasChanged(int[] ints, byte[] bytes);

  private static native int nativeCoverage(int[] ints, byte[] bytes);
}
