package io.stickyrack.coordinator;

import io.stickyrack.StickyrackException;
import io.stickyrack.internal.FlatBuffer;

/** Kafka's error codes. They are answers for the client, not exceptions. */
public enum ErrorCode {
  UNKNOWN_SERVER_ERROR(-1),
  NONE(0),
  COORDINATOR_NOT_AVAILABLE(15),
  ILLEGAL_GENERATION(22),
  INCONSISTENT_GROUP_PROTOCOL(23),
  UNKNOWN_MEMBER_ID(25),
  INVALID_SESSION_TIMEOUT(26),
  REBALANCE_IN_PROGRESS(27),
  NON_EMPTY_GROUP(68),
  GROUP_ID_NOT_FOUND(69),
  MEMBER_ID_REQUIRED(79),
  GROUP_MAX_SIZE_REACHED(81),
  FENCED_INSTANCE_ID(82);

  private static final ErrorCode[] ALL = values();

  private final short code;

  ErrorCode(int code) {
    this.code = (short) code;
  }

  /** Returns the number on the wire. */
  public short code() {
    return code;
  }

  static ErrorCode read(FlatBuffer flat) {
    int code = flat.next();
    for (ErrorCode error : ALL) {
      if (error.code == code) {
        return error;
      }
    }
    throw new StickyrackException(StickyrackException.Code.INTERNAL, "unknown error code " + code);
  }
}
