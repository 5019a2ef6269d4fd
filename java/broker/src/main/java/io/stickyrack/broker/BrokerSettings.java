package io.stickyrack.broker;

import io.stickyrack.StickyrackException;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeLibrary;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.apache.kafka.common.config.ConfigException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The {@code stickyrack.*} keys of a broker's configuration. */
final class BrokerSettings {
  private static final String PREFIX = "stickyrack.";

  private static final String SELECTOR = "replica.selector.class";
  private static final Logger LOG = LoggerFactory.getLogger(StickyrackAssignor.class);

  /** A broker shows a partition's racks as a set, so the most that it can honour is replicas. */
  static final Map<String, String> DEFAULTS = Map.of("locality", "replica");

  private BrokerSettings() {}

  /** Returns the core's options, which the core has accepted. */
  static Map<String, String> options(Map<String, ?> configs) {
    Map<String, String> options = new HashMap<>(DEFAULTS);
    for (String key : configs.keySet()) {
      if (key.startsWith(PREFIX)) {
        // Kafka trims its own values: a .properties file keeps trailing spaces.
        String value = String.valueOf(configs.get(key)).trim();
        String objection = objection(key, value);
        if (objection != null) {
          throw new ConfigException(key, value, objection);
        }
        options.put(key.substring(PREFIX.length()), value);
      }
    }
    options.replace("locality", "nearest", "replica");
    // The broker configures a new instance whenever it reads its configuration, and closes none.
    try {
      NativeAssignor.stateless(options).close();
    } catch (StickyrackException e) {
      if (e.code() == StickyrackException.Code.INVALID_OPTION) {
        throw new ConfigException("bad stickyrack.* setting: " + e.getMessage());
      }
      throw e;
    }
    if (!options.get("locality").equals("off") && readsOnlyFromLeaders(configs)) {
      LOG.warn(
          "stickyrack places partitions by the racks of all their replicas, but this broker has no"
              + " {}, so consumers read from leaders, in whichever rack. Set it to"
              + " org.apache.kafka.common.replica.RackAwareReplicaSelector, or set"
              + " stickyrack.locality=off",
          SELECTOR);
    }
    return Map.copyOf(options);
  }

  /** A controller that is no broker serves no consumers. */
  private static boolean readsOnlyFromLeaders(Map<String, ?> configs) {
    return Objects.toString(configs.get(SELECTOR), "").isBlank()
        && Objects.toString(configs.get("process.roles"), "broker").contains("broker");
  }

  /** Why a broker cannot honour the setting, or null if the core is to judge it. */
  private static String objection(String key, String value) {
    return switch (key) {
      case "stickyrack.spread" -> null;
      case "stickyrack.locality" ->
          value.equals("leader")
              ? "Kafka shows a broker's assignor no partition leaders; use replica or off"
              : null;
      case "stickyrack.weight" -> "KIP-848 has no way for a member to send its weight";
      case "stickyrack.host" -> "KIP-848 shows a broker's assignor no member's host";
      case "stickyrack.balance" ->
          value.equals("load")
              ? "KIP-848 has no way for a member to report its load; the plugin balances counts"
              : null;
      case "stickyrack.costs" ->
          "costs belong to one group's topics, and need a client-side assignor; the plugin"
              + " balances counts";
      case NativeLibrary.PATH_PROPERTY, NativeLibrary.TMPDIR_PROPERTY ->
          "this applies to the whole JVM: set it with -D in KAFKA_OPTS";
      default -> "the broker plugin's settings are stickyrack.locality and stickyrack.spread";
    };
  }
}
