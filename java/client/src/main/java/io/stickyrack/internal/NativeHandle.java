package io.stickyrack.internal;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.lang.ref.Cleaner;

/**
 * Owns one native object, and frees it once: on {@link #close} or when it becomes unreachable.
 *
 * <p>A subclass passes {@link #address} only from {@code synchronized} methods to native
 * <em>instance</em> methods. The lock keeps {@code close} and other threads out, and the receiver
 * of a native call stays reachable, which keeps the cleaner out.
 */
public abstract class NativeHandle implements AutoCloseable {
  /** The one cleaner, and so the one thread, of this class loader. */
  public static final Cleaner CLEANER = Cleaner.create();

  private final long address;
  private final Cleaner.Cleanable cleanable;
  private boolean closed;

  /** {@code free} must not refer to this object. */
  NativeHandle(long address, Runnable free) {
    this.address = address;
    this.cleanable = CLEANER.register(this, free);
  }

  final long address() {
    if (closed) {
      throw new StickyrackException(Code.CLOSED, "this object is closed");
    }
    return address;
  }

  @Override
  public final synchronized void close() {
    closed = true;
    cleanable.clean();
  }
}
