package io.stickyrack.coordinator;

import io.stickyrack.internal.FlatBuffer;

/** The answer to SyncGroup. */
public final class SyncReply extends Reply {
  private final byte[] assignment;

  SyncReply(FlatBuffer flat) {
    super(flat);
    assignment = flat.nextBlob();
  }

  /** Returns the bytes that the leader gave this member. */
  public byte[] assignment() {
    return assignment;
  }
}
