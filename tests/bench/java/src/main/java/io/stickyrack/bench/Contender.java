package io.stickyrack.bench;

import java.util.List;
import java.util.Map;

/**
 * An assignor under test, with the input that its caller would hand it.
 *
 * @param <R> what the assignor returns
 */
interface Contender<R> {
  /** Loads and constructs the assignor, which is timed apart from the first call. */
  void load() throws ReflectiveOperationException;

  /** Sets the members present and what they own. Not timed. */
  void prepare(Round round);

  /** Makes the next call's input afresh, so that no call profits from the last. Not timed. */
  void refresh();

  /** The timed call. */
  R call();

  /** The partitions of each topic that each member got. Not timed. */
  Map<String, Map<String, List<Integer>>> assignment(R result);
}
