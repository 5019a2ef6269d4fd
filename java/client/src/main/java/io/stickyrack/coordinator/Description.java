package io.stickyrack.coordinator;

import io.stickyrack.internal.FlatBuffer;
import java.util.List;

/** A group at one moment. */
public final class Description {
  /** A member at one moment. */
  public static final class Member {
    private final Identity identity;
    private final String clientId;
    private final String clientHost;
    private final byte[] metadata;
    private final byte[] assignment;
    private final boolean awaited;

    private Member(FlatBuffer flat) {
      identity = Identity.read(flat);
      clientId = flat.nextText();
      clientHost = flat.nextText();
      metadata = flat.nextBlob();
      assignment = flat.nextBlob();
      awaited = flat.next() != 0;
    }

    /** Returns the member's ids. */
    public Identity identity() {
      return identity;
    }

    /** Returns its client id. */
    public String clientId() {
      return clientId;
    }

    /** Returns its host. */
    public String clientHost() {
      return clientHost;
    }

    /** Returns its bytes for the group's protocol; empty unless the group is stable. */
    public byte[] metadata() {
      return metadata;
    }

    /** Returns the bytes that the leader gave it. */
    public byte[] assignment() {
      return assignment;
    }

    /** Returns whether the join phase is waiting for it. */
    public boolean awaited() {
      return awaited;
    }
  }

  private final String state;
  private final int generation;
  private final String protocolType;
  private final String protocolName;
  private final String leader;
  private final List<Member> members;

  Description(FlatBuffer flat) {
    state = flat.nextText();
    generation = flat.next();
    protocolType = Fields.nullableText(flat);
    protocolName = Fields.nullableText(flat);
    leader = Fields.nullableText(flat);
    members = Fields.list(flat, Member::new);
  }

  /** Returns Empty, PreparingRebalance, CompletingRebalance, Stable or Dead. */
  public String state() {
    return state;
  }

  /** Returns the number of join phases that have ended. */
  public int generation() {
    return generation;
  }

  /** Returns the protocol type, or null. */
  public String protocolType() {
    return protocolType;
  }

  /** Returns the protocol of the latest generation, or null. */
  public String protocolName() {
    return protocolName;
  }

  /** Returns the leader's member id, or null. */
  public String leader() {
    return leader;
  }

  /** Returns the members, oldest first. */
  public List<Member> members() {
    return members;
  }
}
