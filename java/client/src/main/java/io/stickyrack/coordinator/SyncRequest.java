package io.stickyrack.coordinator;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import java.util.LinkedHashMap;
import java.util.Map;

/** SyncGroup. */
public final class SyncRequest {
  private final Identity member;
  private final int generation;
  private final Map<String, byte[]> assignments = new LinkedHashMap<>();
  private String protocolType;
  private String protocolName;

  /** Starts a request with no assignments, as a follower sends it. */
  public SyncRequest(Identity member, int generation) {
    this.member = present(member, "member");
    this.generation = generation;
  }

  /** Adds one member's bytes to the leader's request. */
  public SyncRequest assignment(String memberId, byte[] assignment) {
    assignments.put(present(memberId, "memberId"), present(assignment, "assignment"));
    return this;
  }

  /** Sets the protocol type to check against the group's. */
  public SyncRequest protocolType(String protocolType) {
    this.protocolType = protocolType;
    return this;
  }

  /** Sets the protocol to check against the group's. */
  public SyncRequest protocolName(String protocolName) {
    this.protocolName = protocolName;
    return this;
  }

  void write(FlatBuffer flat) {
    member.write(flat);
    flat.put(generation);
    flat.putText(protocolType);
    flat.putText(protocolName);
    Fields.putNamedBytes(flat, assignments);
  }
}
