package io.stickyrack.internal;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;

/** Checks on what users pass in. */
public final class Arguments {
  private Arguments() {}

  /** Returns {@code value}, or fails with a typed error that names it if it is null. */
  public static <T> T present(T value, String name) {
    if (value == null) {
      throw new StickyrackException(Code.INVALID_INPUT, name + " must not be null");
    }
    return value;
  }
}
