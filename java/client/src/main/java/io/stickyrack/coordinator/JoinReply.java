package io.stickyrack.coordinator;

import io.stickyrack.internal.FlatBuffer;
import java.util.List;

/** The answer to JoinGroup. */
public final class JoinReply extends Reply {
  /** A member as its leader sees it. */
  public static final class Member {
    private final Identity identity;
    private final byte[] metadata;

    private Member(FlatBuffer flat) {
      identity = Identity.read(flat);
      metadata = flat.nextBlob();
    }

    /** Returns the member's ids. */
    public Identity identity() {
      return identity;
    }

    /** Returns its bytes for the group's protocol. */
    public byte[] metadata() {
      return metadata;
    }
  }

  private final int generation;
  private final String leader;
  private final boolean skipAssignment;
  private final String memberId;
  private final List<Member> members;

  JoinReply(FlatBuffer flat) {
    super(flat);
    generation = flat.next();
    leader = flat.nextText();
    skipAssignment = flat.next() != 0;
    memberId = flat.nextText();
    members = Fields.list(flat, Member::new);
  }

  /** Returns the generation, or -1 with an error. */
  public int generation() {
    return generation;
  }

  /** Returns the leader's member id. */
  public String leader() {
    return leader;
  }

  /** Returns whether this is a static leader that returned, and must not assign. */
  public boolean skipAssignment() {
    return skipAssignment;
  }

  /** Returns the id that the member must use from now on. */
  public String memberId() {
    return memberId;
  }

  /** Returns the whole group to the leader, and nothing to the others. */
  public List<Member> members() {
    return members;
  }
}
