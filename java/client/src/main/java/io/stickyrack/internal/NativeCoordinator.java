package io.stickyrack.internal;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;

/** The core's {@code Coordinator}. Safe to call from several threads. */
public final class NativeCoordinator extends NativeHandle {
  /** The native side knows these by their ordinals. */
  public enum Call {
    JOIN,
    SYNC,
    HEARTBEAT,
    COMMIT,
    LEAVE,
    DELETE,
    TIMEOUT,
    FAILOVER,
    POLL_REPLIES,
    POLL_TIMEOUT,
    DESCRIBE,
    REBALANCES,
    SNAPSHOT
  }

  private final FlatBuffer flat = new FlatBuffer();

  private NativeCoordinator(long address) {
    super(address, () -> nativeFree(address));
  }

  /** Creates an empty group. */
  public static NativeCoordinator create(Map<String, String> settings) {
    return open(NativeAssignor.flatten(settings), false);
  }

  /** Creates a group from a snapshot. */
  public static NativeCoordinator restore(byte[] snapshot) {
    FlatBuffer input = new FlatBuffer();
    input.putBlob(present(snapshot, "the snapshot"));
    return open(input, true);
  }

  private static NativeCoordinator open(FlatBuffer input, boolean isSnapshot) {
    NativeLibrary.load();
    return new NativeCoordinator(nativeNew(input.ints(), input.bytes(), isSnapshot));
  }

  /** Makes one call, whose input and output pass through one buffer under the lock. */
  public synchronized <T> T call(
      Call call, long nowMs, long token, Consumer<FlatBuffer> write, Function<FlatBuffer, T> read) {
    if (nowMs < 0) {
      throw new StickyrackException(Code.INVALID_INPUT, "nowMs must not be negative: " + nowMs);
    }
    flat.rewind();
    write.accept(flat);
    long sizes = nativeCall(address(), call.ordinal(), nowMs, token, flat.ints(), flat.bytes());
    flat.rewind();
    flat.reserve((int) (sizes >>> 32), (int) sizes);
    nativeOutput(address(), flat.ints(), flat.bytes());
    return read.apply(flat);
  }

  private static native long nativeNew(int[] ints, byte[] bytes, boolean isSnapshot);

  private static native void nativeFree(long address);

  private native long nativeCall(
      long address, int call, long nowMs, long token, int[] ints, byte[] bytes);

  private native void nativeOutput(long address, int[] ints, byte[] bytes);
}
