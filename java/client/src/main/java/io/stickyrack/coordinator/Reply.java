package io.stickyrack.coordinator;

import io.stickyrack.internal.FlatBuffer;

/** The answer to a JoinGroup or a SyncGroup: a {@link JoinReply} or a {@link SyncReply}. */
public abstract class Reply {
  private final long token;
  private final ErrorCode error;
  private final String protocolType;
  private final String protocolName;

  Reply(FlatBuffer flat) {
    token = Fields.bits(flat);
    error = ErrorCode.read(flat);
    protocolType = Fields.nullableText(flat);
    protocolName = Fields.nullableText(flat);
  }

  /** Returns the token that the request carried. */
  public long token() {
    return token;
  }

  /** Returns Kafka's error code. */
  public ErrorCode error() {
    return error;
  }

  /** Returns the group's protocol type, or null. */
  public String protocolType() {
    return protocolType;
  }

  /** Returns the group's protocol, or null. */
  public String protocolName() {
    return protocolName;
  }

  static Reply read(FlatBuffer flat) {
    return flat.next() != 0 ? new JoinReply(flat) : new SyncReply(flat);
  }
}
