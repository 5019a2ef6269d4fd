package io.stickyrack.broker;

import io.stickyrack.StickyrackException;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeLibrary;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.common.config.ConfigException;

/** The {@code stickyrack.*} keys of a broker's configuration. */
final class BrokerSettings {
  private static final String PREFIX = "stickyrack.";

  private BrokerSettings() {}

  /** Returns the core's options, which the core has accepted. */
  static Map<String, String> options(Map<String, ?> configs) {
    Map<String, String> options = new HashMap<>();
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
    // The broker configures a new instance whenever it reads its configuration, and closes none.
    try {
      NativeAssignor.stateless(options).close();
    } catch (StickyrackException e) {
      if (e.code() == StickyrackException.Code.INVALID_OPTION) {
        throw new ConfigException("bad stickyrack.* setting: " + e.getMessage());
      }
      throw e;
    }
    return Map.copyOf(options);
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
      case NativeLibrary.PATH_PROPERTY, NativeLibrary.TMPDIR_PROPERTY ->
          "this applies to the whole JVM: set it with -D in KAFKA_OPTS";
      default -> "the broker plugin's settings are stickyrack.locality and stickyrack.spread";
    };
  }
}
