package io.stickyrack.internal.consumer;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The open consumers of this class loader, each under labels that no other has. */
public final class Roster {
  /** Hears of consumers one at a time. */
  public interface Watcher {
    /** A consumer has been made, or was open when the watch began. */
    void opened(Meter meter, Map<String, String> labels);

    /** That consumer has been closed. */
    void closed(Meter meter);
  }

  private static final Map<Meter, Map<String, String>> OPEN = new LinkedHashMap<>();
  private static final List<Watcher> WATCHERS = new ArrayList<>();

  private Roster() {}

  /** Returns each open consumer with its labels. */
  public static synchronized Map<Meter, Map<String, String>> open() {
    return new LinkedHashMap<>(OPEN);
  }

  /** Tells the watcher of those that are open, and then of each change. */
  public static synchronized void watch(Watcher watcher) {
    WATCHERS.add(watcher);
    OPEN.forEach(watcher::opened);
  }

  /** To the watcher it is as if all had closed. */
  public static synchronized void stopWatching(Watcher watcher) {
    WATCHERS.remove(watcher);
    OPEN.keySet().forEach(watcher::closed);
  }

  static synchronized void add(Meter meter) {
    Map<String, String> labels = labels(meter, "");
    for (int copy = 2; OPEN.containsValue(labels); copy++) {
      labels = labels(meter, "#" + copy);
    }
    OPEN.put(meter, labels);
    tell(watcher -> watcher.opened(meter, OPEN.get(meter)));
  }

  private static Map<String, String> labels(Meter meter, String suffix) {
    return Map.of("group", meter.group(), "client_id", meter.clientId() + suffix);
  }

  static synchronized void remove(Meter meter) {
    OPEN.remove(meter);
    tell(watcher -> watcher.closed(meter));
  }

  private static void tell(java.util.function.Consumer<Watcher> news) {
    for (Watcher watcher : WATCHERS) {
      try {
        news.accept(watcher);
      } catch (RuntimeException e) {
        Driver.LOG.warn("stickyrack: cannot export a consumer's metrics", e);
      }
    }
  }
}
