package io.stickyrack.coordinator;

import io.stickyrack.internal.FlatBuffer;
import java.util.List;
import java.util.OptionalLong;

/** Who caused one rebalance, and why. */
public final class RebalanceRecord {
  private final int generation;
  private final String cause;
  private final Identity identity;
  private final String clientId;
  private final String reason;
  private final long startedMs;
  private final OptionalLong endedMs;
  private final List<String> absent;

  RebalanceRecord(FlatBuffer flat) {
    generation = flat.next();
    cause = flat.nextText();
    identity = Identity.read(flat);
    clientId = flat.nextText();
    reason = Fields.nullableText(flat);
    startedMs = Fields.bits(flat);
    endedMs = Fields.time(flat);
    absent = Fields.list(flat, FlatBuffer::nextText);
  }

  /** Returns the generation that it leads to. */
  public int generation() {
    return generation;
  }

  /** Returns what started it, such as {@code session_expired}. */
  public String cause() {
    return cause;
  }

  /** Returns the member that started it. */
  public Identity identity() {
    return identity;
  }

  /** Returns that member's client id. */
  public String clientId() {
    return clientId;
  }

  /** Returns the client's own words, or null. */
  public String reason() {
    return reason;
  }

  /** Returns when it started. */
  public long startedMs() {
    return startedMs;
  }

  /** Returns when it ended; empty while it runs, or if the next one cut it short. */
  public OptionalLong endedMs() {
    return endedMs;
  }

  /** Returns the ids of the members that it waited for in vain. */
  public List<String> absent() {
    return absent;
  }
}
