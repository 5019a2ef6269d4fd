package io.stickyrack.coordinator;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import java.util.LinkedHashMap;
import java.util.Map;

/** JoinGroup. What is not set is as a Java consumer sends it. */
public final class JoinRequest {
  private final Identity member;
  private final Map<String, byte[]> protocols = new LinkedHashMap<>();
  private Short version;
  private String clientId;
  private String clientHost;
  private Integer sessionTimeoutMs;
  private Integer rebalanceTimeoutMs;
  private String protocolType;
  private String reason;

  /** Starts a request that offers no protocol yet. */
  public JoinRequest(Identity member) {
    this.member = present(member, "member");
  }

  /** Offers one more protocol, in order of preference. */
  public JoinRequest protocol(String name, byte[] metadata) {
    protocols.putIfAbsent(present(name, "a protocol's name"), present(metadata, "metadata"));
    return this;
  }

  /** Sets the request's version: from 4 an id is fetched first, from 9 a leader can skip. */
  public JoinRequest version(short version) {
    this.version = version;
    return this;
  }

  /** Sets the client id. */
  public JoinRequest clientId(String clientId) {
    this.clientId = clientId;
    return this;
  }

  /** Sets the client's host. */
  public JoinRequest clientHost(String clientHost) {
    this.clientHost = clientHost;
    return this;
  }

  /** Sets the session timeout. */
  public JoinRequest sessionTimeoutMs(int sessionTimeoutMs) {
    this.sessionTimeoutMs = sessionTimeoutMs;
    return this;
  }

  /** Sets the rebalance timeout; a negative one means the session timeout. */
  public JoinRequest rebalanceTimeoutMs(int rebalanceTimeoutMs) {
    this.rebalanceTimeoutMs = rebalanceTimeoutMs;
    return this;
  }

  /** Sets the protocol type. */
  public JoinRequest protocolType(String protocolType) {
    this.protocolType = protocolType;
    return this;
  }

  /** Sets the client's reason, for the record of the rebalance. */
  public JoinRequest reason(String reason) {
    this.reason = reason;
    return this;
  }

  void write(FlatBuffer flat) {
    member.write(flat);
    Fields.putOptional(flat, version);
    flat.putText(clientId);
    flat.putText(clientHost);
    Fields.putOptional(flat, sessionTimeoutMs);
    Fields.putOptional(flat, rebalanceTimeoutMs);
    flat.putText(protocolType);
    flat.putText(reason);
    Fields.putNamedBytes(flat, protocols);
  }
}
