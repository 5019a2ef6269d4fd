package io.stickyrack.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;

/**
 * Two reusable arrays that carry values across the bridge. A text or a blob is its length among the
 * ints, -1 for null, and that many of the bytes.
 */
public final class FlatBuffer {
  /** The first two ints tell the native side how many ints and bytes are in use. */
  private static final int HEADER = 2;

  private static final int MAX_ARRAY_LENGTH = Integer.MAX_VALUE - 8;

  private int[] ints = new int[64];
  private byte[] bytes = new byte[256];
  private int intPosition = HEADER;
  private int bytePosition;

  /** Creates an empty buffer. */
  public FlatBuffer() {}

  /** Goes back to the start, to write afresh or to read. */
  public void rewind() {
    intPosition = HEADER;
    bytePosition = 0;
  }

  /** Appends an int. */
  public void put(int value) {
    if (intPosition == ints.length) {
      reserve(1, 0);
    }
    ints[intPosition++] = value;
  }

  /** Appends a long, as two ints. */
  public void putLong(long value) {
    put((int) (value >> 32));
    put((int) value);
  }

  /** Appends ints, without their count. */
  void putAll(int[] values) {
    reserve(values.length, 0);
    System.arraycopy(values, 0, ints, intPosition, values.length);
    intPosition += values.length;
  }

  /** Appends a placeholder for a count that is known later, and returns its place. */
  public int putLater() {
    put(0);
    return intPosition - 1;
  }

  /** Fills a place from {@link #putLater}. */
  public void set(int place, int value) {
    ints[place] = value;
  }

  /** Appends a text, which may be null. */
  public void putText(String text) {
    putBlob(text == null ? null : text.getBytes(UTF_8));
  }

  /** Appends a count and that many texts; {@code name} is for the error about a null. */
  public void putTexts(Collection<String> texts, String name) {
    put(texts.size());
    for (String text : texts) {
      putText(Arguments.present(text, name));
    }
  }

  /** Appends a blob, which may be null. */
  public void putBlob(byte[] blob) {
    if (blob == null) {
      put(-1);
      return;
    }
    reserve(1, blob.length);
    put(blob.length);
    System.arraycopy(blob, 0, bytes, bytePosition, blob.length);
    bytePosition += blob.length;
  }

  /** Appends what remains of a buffer, which may be null, and leaves its position alone. */
  public void putBlob(ByteBuffer blob) {
    if (blob == null) {
      put(-1);
      return;
    }
    int length = blob.remaining();
    reserve(1, length);
    put(length);
    blob.duplicate().get(bytes, bytePosition, length);
    bytePosition += length;
  }

  /** Reads an int. */
  public int next() {
    return ints[intPosition++];
  }

  /** Reads a long. */
  public long nextLong() {
    return (long) next() << 32 | Integer.toUnsignedLong(next());
  }

  /** Reads that many ints. */
  public int[] nextInts(int count) {
    intPosition += count;
    return Arrays.copyOfRange(ints, intPosition - count, intPosition);
  }

  /** Reads a double. */
  public double nextDouble() {
    return Double.longBitsToDouble(nextLong());
  }

  /** Reads a text that is not null. */
  public String nextText() {
    int length = next();
    bytePosition += length;
    return new String(bytes, bytePosition - length, length, UTF_8);
  }

  /** Reads a blob, or null. */
  public byte[] nextBlob() {
    int length = next();
    if (length < 0) {
      return null;
    }
    bytePosition += length;
    return Arrays.copyOfRange(bytes, bytePosition - length, bytePosition);
  }

  void append(FlatBuffer other) {
    int intCount = other.intPosition - HEADER;
    reserve(intCount, other.bytePosition);
    System.arraycopy(other.ints, HEADER, ints, intPosition, intCount);
    System.arraycopy(other.bytes, 0, bytes, bytePosition, other.bytePosition);
    intPosition += intCount;
    bytePosition += other.bytePosition;
  }

  /** Makes room for that many more ints and bytes. */
  void reserve(int intCount, int byteCount) {
    if (intCount > ints.length - intPosition) {
      ints = Arrays.copyOf(ints, grown(ints.length, (long) intPosition + intCount));
    }
    if (byteCount > bytes.length - bytePosition) {
      bytes = Arrays.copyOf(bytes, grown(bytes.length, (long) bytePosition + byteCount));
    }
  }

  private static int grown(int length, long needed) {
    if (needed > MAX_ARRAY_LENGTH) {
      throw new StickyrackException(
          Code.LIMIT_EXCEEDED, "the input exceeds the limit on the length of a Java array");
    }
    return (int) Math.min(MAX_ARRAY_LENGTH, Math.max(needed, 2L * length));
  }

  /** Returns the ints for a native call, behind a header that covers all that was written. */
  int[] ints() {
    ints[0] = intPosition - HEADER;
    ints[1] = bytePosition;
    return ints;
  }

  byte[] bytes() {
    return bytes;
  }

  long capacityInBytes() {
    return 4L * ints.length + bytes.length;
  }
}
