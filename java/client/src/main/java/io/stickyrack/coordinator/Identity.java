package io.stickyrack.coordinator;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import java.util.Objects;

/** Who sends a request. */
public final class Identity {
  private final String memberId;
  private final String instanceId;

  /**
   * Names a member.
   *
   * @param memberId empty until the coordinator has given one
   * @param instanceId null unless the member is static
   */
  public Identity(String memberId, String instanceId) {
    this.memberId = present(memberId, "memberId");
    this.instanceId = instanceId;
  }

  /** Returns the member id, which may be empty. */
  public String memberId() {
    return memberId;
  }

  /** Returns the instance id, or null. */
  public String instanceId() {
    return instanceId;
  }

  static Identity read(FlatBuffer flat) {
    return new Identity(flat.nextText(), Fields.nullableText(flat));
  }

  void write(FlatBuffer flat) {
    flat.putText(memberId);
    flat.putText(instanceId);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Identity
        && memberId.equals(((Identity) other).memberId)
        && Objects.equals(instanceId, ((Identity) other).instanceId);
  }

  @Override
  public int hashCode() {
    return Objects.hash(memberId, instanceId);
  }

  @Override
  public String toString() {
    return instanceId == null ? memberId : memberId + " (" + instanceId + ")";
  }
}
