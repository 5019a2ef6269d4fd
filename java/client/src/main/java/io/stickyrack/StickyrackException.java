package io.stickyrack;

/** Every failure that stickyrack reports. The message names the cause. */
public final class StickyrackException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** The kind of a failure, the same in every language. */
  public enum Code {
    /** An unknown option, a bad value, or one that the strategy cannot honour. */
    INVALID_OPTION,
    /** An argument that is null or malformed. */
    INVALID_INPUT,
    /** A group with too many members, partitions or subscriptions. */
    LIMIT_EXCEEDED,
    /** An object that was used after {@code close()}. */
    CLOSED,
    /** A bug in stickyrack, or a native library that cannot be loaded. */
    INTERNAL
  }

  private final Code code;

  /** Creates a failure of the given kind. */
  public StickyrackException(Code code, String message) {
    super(message);
    this.code = code;
  }

  /** Called by the native library, which numbers the codes from 1. */
  private StickyrackException(int code, String message) {
    this(Code.values()[code - 1], message);
  }

  /** Returns the kind of this failure. */
  public Code code() {
    return code;
  }
}
