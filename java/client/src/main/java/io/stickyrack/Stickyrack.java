package io.stickyrack;

import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeLibrary;
import java.util.Map;

/** Assigns a group that is described in JSON. Needs neither a broker nor kafka-clients. */
public final class Stickyrack {
  private Stickyrack() {}

  /**
   * Returns what {@code stickyrack assign --json} prints for a group file.
   *
   * @param groupFile the text of a group file
   * @param options any of {@code strategy}, {@code locality}, {@code spread}, {@code balance} and
   *     {@code costs}
   * @throws StickyrackException if the group or an option is invalid
   */
  public static String assign(String groupFile, Map<String, String> options) {
    return NativeAssignor.assignJson(groupFile, options);
  }

  /** Returns the version of stickyrack. */
  public static String version() {
    return NativeLibrary.VERSION;
  }
}
