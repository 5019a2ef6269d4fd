package io.stickyrack.internal;

import java.util.Map;

/**
 * The core's {@code Books}, which say what ordered workers may start and what to commit. Safe to
 * call from several threads. A method that takes a buffer answers in the same one.
 */
public final class NativeBooks extends NativeHandle {
  /** Stands for no record's number. */
  public static final int NONE = -1;

  private final FlatBuffer scratch = new FlatBuffer();

  private NativeBooks(long address) {
    super(address, () -> nativeFree(address));
  }

  /** Takes the settings under the core's names, and refuses bad ones. */
  public static NativeBooks of(Map<String, String> settings) {
    FlatBuffer flat = NativeAssignor.flatten(settings);
    NativeLibrary.load();
    return new NativeBooks(nativeNew(flat.ints(), flat.bytes()));
  }

  /** Returns for how long a handover waits for a running record, at the least. */
  public static long handoverWaitMs() {
    NativeLibrary.load();
    return nativeHandoverWaitMs();
  }

  /** Returns how many records may run at once. */
  public synchronized int concurrency() {
    return nativeConcurrency(address());
  }

  /** Begins a spell of ownership, with what the group has committed: -1 and "" for nothing. */
  public synchronized void hold(String topic, int partition, long committed, String metadata) {
    name(topic, partition);
    scratch.putLong(committed);
    scratch.putText(metadata);
    nativeHold(address(), scratch.ints(), scratch.bytes());
  }

  /**
   * Takes {@code text topic, partition, count {long offset, keyHash, size}}, and answers with each
   * record's number, or {@link #NONE} for one to drop.
   */
  public synchronized void add(FlatBuffer flat) {
    output(nativeAdd(address(), flat.ints(), flat.bytes(), NativeAssignor.now()), flat);
  }

  /**
   * Takes a finished record or {@link #NONE}. Returns {@code count {start}, count {discard}, count
   * {text topic, partition, isPaused}, long retryAt}, for a caller that holds this object's lock.
   */
  public synchronized FlatBuffer turn(int finished, boolean mayDeliver) {
    scratch.rewind();
    scratch.put(finished == NONE ? 0 : 1);
    scratch.put(finished);
    long now = NativeAssignor.now();
    return output(nativeTurn(address(), scratch.ints(), scratch.bytes(), mayDeliver, now), scratch);
  }

  /** Notes that a handler has thrown. Returns false if the record's retries are spent. */
  public synchronized boolean fail(int id) {
    return nativeFail(address(), id, NativeAssignor.now());
  }

  /** Leaves a running record unfinished for good, after which nothing starts. */
  public synchronized void abandon(int id) {
    nativeAbandon(address(), id);
  }

  /** Starts nothing more of a partition. Returns whether a handler still runs on it. */
  public synchronized boolean halt(String topic, int partition) {
    name(topic, partition);
    return nativeHalt(address(), scratch.ints(), scratch.bytes());
  }

  /** Ends a spell of ownership. */
  public synchronized void forget(String topic, int partition) {
    name(topic, partition);
    nativeForget(address(), scratch.ints(), scratch.bytes());
  }

  /**
   * Takes {@code count {text topic, partition, long position}}, and answers for each with {@code
   * long offset, text metadata}. An unknown position, and nothing new to commit, are -1.
   */
  public synchronized void commits(FlatBuffer flat) {
    output(nativeCommits(address(), flat.ints(), flat.bytes()), flat);
  }

  /** Notes that the broker has refused metadata of this length. */
  public synchronized void shortenMetadata(int refusedLength) {
    nativeShortenMetadata(address(), refusedLength);
  }

  /** Returns the numbers that {@link NativeAssignor#metrics} takes. */
  public synchronized long[] backlog() {
    FlatBuffer out = output(nativeBacklog(address(), NativeAssignor.now()), scratch);
    return new long[] {out.nextLong(), out.nextLong(), out.nextLong(), out.nextLong()};
  }

  private void name(String topic, int partition) {
    scratch.rewind();
    scratch.putText(topic);
    scratch.put(partition);
  }

  private FlatBuffer output(long sizes, FlatBuffer into) {
    into.rewind();
    into.reserve((int) (sizes >>> 32), (int) sizes);
    nativeOutput(address(), into.ints(), into.bytes());
    return into;
  }

  private static native long nativeNew(int[] ints, byte[] bytes);

  private static native void nativeFree(long address);

  private static native long nativeHandoverWaitMs();

  private native int nativeConcurrency(long address);

  private native void nativeHold(long address, int[] ints, byte[] bytes);

  private native long nativeAdd(long address, int[] ints, byte[] bytes, long now);

  private native long nativeTurn(
      long address, int[] ints, byte[] bytes, boolean mayDeliver, long now);

  private native boolean nativeFail(long address, int id, long now);

  private native void nativeAbandon(long address, int id);

  private native boolean nativeHalt(long address, int[] ints, byte[] bytes);

  private native void nativeForget(long address, int[] ints, byte[] bytes);

  private native long nativeCommits(long address, int[] ints, byte[] bytes);

  private native void nativeShortenMetadata(long address, int refusedLength);

  private native long nativeBacklog(long address, long now);

  private native void nativeOutput(long address, int[] ints, byte[] bytes);
}
