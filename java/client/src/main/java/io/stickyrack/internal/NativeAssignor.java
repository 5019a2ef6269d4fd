package io.stickyrack.internal;

import static io.stickyrack.internal.Arguments.present;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The core's {@code Assignor}. Safe to call from several threads.
 *
 * <p>A native method that returns a {@code long} keeps its flat output, and returns the number of
 * ints in the high half and of bytes in the low half; {@link #output} fetches it.
 */
public final class NativeAssignor extends NativeHandle {
  /** What {@link #assign} returns for each member, in the order in which they were added. */
  public enum Output {
    /** This round's partitions: {@code count {topic, partition}, blob? userData}. */
    ASSIGNMENT,
    /** The target, in the same layout, for a caller that does the handover itself. */
    TARGET,
    /** This round's assignment as one blob of the consumer protocol. */
    BYTES
  }

  /** The leader's log line. */
  public static final class Report {
    public final boolean hasWarnings;
    public final String line;

    private Report(boolean hasWarnings, String line) {
      this.hasWarnings = hasWarnings;
      this.line = line;
    }
  }

  /** Not a lambda, because linking one would slow the first call. */
  private static final class Free implements Runnable {
    private final long address;

    Free(long address) {
      this.address = address;
    }

    @Override
    public void run() {
      nativeFree(address);
    }
  }

  private static final long CLOCK_ORIGIN = System.nanoTime();

  private final FlatBuffer scratch = new FlatBuffer();

  private NativeAssignor(long address) {
    super(address, new Free(address));
  }

  /** Creates an assignor for one consumer, which remembers what members held. */
  public static NativeAssignor forConsumer(Map<String, String> options) {
    return create(options, false);
  }

  /** Creates an assignor that remembers nothing, and so can serve many groups. */
  public static NativeAssignor stateless(Map<String, String> options) {
    return create(options, true);
  }

  private static NativeAssignor create(Map<String, String> options, boolean stateless) {
    FlatBuffer flat = flatten(options);
    NativeLibrary.load();
    return new NativeAssignor(nativeNew(flat.ints(), flat.bytes(), stateless));
  }

  /** Takes the text of a group file and returns the result as JSON. */
  public static String assignJson(String groupFile, Map<String, String> options) {
    FlatBuffer flat = flatten(options);
    byte[] text = present(groupFile, "the group file").getBytes(UTF_8);
    NativeLibrary.load();
    return new String(nativeAssignJson(flat.ints(), flat.bytes(), text), UTF_8);
  }

  static FlatBuffer flatten(Map<String, String> options) {
    FlatBuffer flat = new FlatBuffer();
    flat.put(present(options, "options").size());
    for (Map.Entry<?, ?> option : options.entrySet()) {
      if (option.getKey() == null || option.getValue() == null) {
        throw new StickyrackException(Code.INVALID_OPTION, "an option holds a null: " + option);
      }
      flat.putText(option.getKey().toString());
      flat.putText(option.getValue().toString());
    }
    return flat;
  }

  /** Refuses a group that is over the core's limits, before Java spends memory on converting it. */
  public void checkSize(int members, long subscriptions, long partitions) {
    nativeCheckSize(members, subscriptions, partitions);
  }

  /** Assigns a group. The result lives in the group's arrays, until the group is cleared. */
  public synchronized FlatBuffer assign(FlatGroup group, Output form) {
    FlatBuffer flat = group.join();
    return output(nativeAssign(address(), flat.ints(), flat.bytes(), form.ordinal(), now()), flat);
  }

  /** Records how long the last {@link #assign} took with its conversions, and describes it. */
  public synchronized Report report(long elapsedNanos) {
    FlatBuffer output = output(nativeReport(address(), elapsedNanos / 1e6), scratch);
    return new Report(output.next() != 0, output.nextText());
  }

  /** Returns the input of the last {@link #assign} as a group file, in UTF-8. */
  public synchronized byte[] groupFile() {
    return nativeGroupFile(address());
  }

  /** Takes {@code count {blob subscription}}. */
  public synchronized List<String> subscribedTopics(FlatBuffer input) {
    FlatBuffer output =
        output(nativeSubscribedTopics(address(), input.ints(), input.bytes()), scratch);
    List<String> topics = new ArrayList<>();
    for (int left = output.next(); left > 0; left--) {
      topics.add(output.nextText());
    }
    return topics;
  }

  /** Takes {@code count {text topic}, text? rack, count {text topic, partition}}. */
  public synchronized byte[] subscription(FlatBuffer input) {
    return nativeSubscription(address(), input.ints(), input.bytes());
  }

  /** Returns the userData of a subscription; an eager member gives up all before it joins. */
  public synchronized byte[] userData(boolean eager) {
    return nativeUserData(address(), eager);
  }

  /** Takes {@code count {text topic, partition}, blob? userData}. */
  public synchronized void onAssignment(int generation, FlatBuffer input) {
    nativeOnAssignment(address(), generation, input.ints(), input.bytes(), now());
  }

  /** Returns {@code count {text topic, partition}}. */
  public synchronized FlatBuffer onAssignmentBytes(int generation, byte[] assignment) {
    return output(
        nativeOnAssignmentBytes(address(), generation, assignment, now()), new FlatBuffer());
  }

  /** Returns whether the last assignment said that others wait for this member to rejoin. */
  public synchronized boolean mustRejoin() {
    return nativeMustRejoin(address());
  }

  /** Returns whether the last assignment said that another round is about to start. */
  public synchronized boolean roundTwoFollows() {
    return nativeRoundTwoFollows(address());
  }

  /** Returns the counters, by name. */
  public synchronized Map<String, Double> stats() {
    FlatBuffer output = output(nativeStats(address(), now()), scratch);
    Map<String, Double> stats = new LinkedHashMap<>();
    for (int left = output.next(); left > 0; left--) {
      stats.put(output.nextText(), output.nextDouble());
    }
    return stats;
  }

  /** Notes that a join begins, by its cause's label, and returns the cause in words. */
  public synchronized String onJoin(String cause) {
    FlatBuffer input = new FlatBuffer();
    input.putText(cause);
    return output(nativeOnJoin(address(), input.ints(), input.bytes(), now()), scratch).nextText();
  }

  /** Counts partitions that were taken away without a handover. */
  public synchronized void onLost(int partitions) {
    nativeOnLost(address(), partitions);
  }

  /** Counts a commit that failed. */
  public synchronized void onCommitFailure() {
    nativeOnCommitFailure(address());
  }

  /** Returns how long it is until loads are to be measured, or -1 if nothing is to be. */
  public synchronized long untilMeasureMs() {
    long at = nativeMeasureAt(address());
    return at < 0 ? -1 : Math.max(at - now(), 0);
  }

  /** Returns {@code count {text topic, partition}}, whose end offsets are wanted. */
  public synchronized FlatBuffer beginToMeasure() {
    return output(nativeBeginToMeasure(address(), now()), new FlatBuffer());
  }

  /**
   * Takes {@code count {text topic, partition, long end}} with the {@link #now} at which they came,
   * and returns whether to rejoin.
   */
  public synchronized boolean onEnds(FlatBuffer input, boolean leads, long answeredAt) {
    return nativeOnEnds(address(), input.ints(), input.bytes(), leads, answeredAt);
  }

  /**
   * Takes {@code text? rack, count {count {text? rack}}}, the replicas of each held partition, and
   * the four numbers of the workers' backlog.
   */
  public synchronized List<Sample> metrics(FlatBuffer input, long[] backlog) {
    for (long number : backlog) {
      input.putLong(number);
    }
    FlatBuffer out = output(nativeMetrics(address(), input.ints(), input.bytes(), now()), scratch);
    List<Sample> samples = new ArrayList<>();
    for (int left = out.next(); left > 0; left--) {
      samples.add(new Sample(out.nextText(), out.nextText(), out.nextText(), out.nextDouble()));
    }
    return samples;
  }

  /** Returns the native memory that the buffers keep. */
  public synchronized long bufferBytes() {
    return nativeBufferBytes(address());
  }

  private FlatBuffer output(long sizes, FlatBuffer into) {
    into.rewind();
    into.reserve((int) (sizes >>> 32), (int) sizes);
    nativeOutput(address(), into.ints(), into.bytes());
    return into;
  }

  /** Returns the time on the core's clock, in milliseconds. */
  public static long now() {
    return (System.nanoTime() - CLOCK_ORIGIN) / 1_000_000;
  }

  private static native byte[] nativeAssignJson(int[] ints, byte[] bytes, byte[] groupFile);

  private static native void nativeCheckSize(int members, long subscriptions, long partitions);

  private static native long nativeNew(int[] ints, byte[] bytes, boolean stateless);

  private static native void nativeFree(long address);

  private native long nativeAssign(long address, int[] ints, byte[] bytes, int form, long now);

  private native long nativeReport(long address, double elapsedMillis);

  private native byte[] nativeGroupFile(long address);

  private native long nativeSubscribedTopics(long address, int[] ints, byte[] bytes);

  private native byte[] nativeSubscription(long address, int[] ints, byte[] bytes);

  private native byte[] nativeUserData(long address, boolean eager);

  private native void nativeOnAssignment(
      long address, int generation, int[] ints, byte[] bytes, long now);

  private native long nativeOnAssignmentBytes(
      long address, int generation, byte[] assignment, long now);

  private native boolean nativeMustRejoin(long address);

  private native boolean nativeRoundTwoFollows(long address);

  private native long nativeStats(long address, long now);

  private native long nativeOnJoin(long address, int[] ints, byte[] bytes, long now);

  private native void nativeOnLost(long address, int partitions);

  private native void nativeOnCommitFailure(long address);

  private native long nativeMeasureAt(long address);

  private native long nativeBeginToMeasure(long address, long now);

  private native boolean nativeOnEnds(
      long address, int[] ints, byte[] bytes, boolean leads, long now);

  private native long nativeMetrics(long address, int[] ints, byte[] bytes, long now);

  private native long nativeBufferBytes(long address);

  private native void nativeOutput(long address, int[] ints, byte[] bytes);
}
