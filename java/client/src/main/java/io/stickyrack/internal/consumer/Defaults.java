package io.stickyrack.internal.consumer;

import static org.apache.kafka.clients.consumer.ConsumerConfig.GROUP_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.HEARTBEAT_INTERVAL_MS_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.PARTITION_ASSIGNMENT_STRATEGY_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.SESSION_TIMEOUT_MS_CONFIG;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.internal.NativeMember;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.config.ConfigDef;

/** The settings in which our consumers differ from Kafka's, unless the user has chosen. */
public final class Defaults {
  /** Tells an assignor that its consumer measures loads. */
  public static final String MEASURED = "stickyrack.internal.measured";

  private static final String BALANCE = "stickyrack.balance";

  private Defaults() {}

  /** Returns whether these settings ask for balance by load. */
  public static boolean balancesByLoad(Map<String, ?> configs) {
    // The first key of a file may follow a byte-order mark.
    return configs.entrySet().stream()
        .anyMatch(
            setting ->
                String.valueOf(setting.getKey()).endsWith(BALANCE)
                    && !String.valueOf(setting.getValue()).trim().equals("count"));
  }

  /** Returns the error for a consumer that cannot balance by load. */
  public static StickyrackException loadNeeds(String what) {
    return new StickyrackException(Code.INVALID_OPTION, BALANCE + "=load needs " + what);
  }

  /** Refuses what a consumer that is no member of a classic group would ignore. */
  public static void checkOutsider(Map<String, ?> configs) {
    if (configs.get(GROUP_ID_CONFIG) != null && balancesByLoad(configs)) {
      throw loadNeeds("group.protocol=classic: with the other one the broker assigns");
    }
  }

  /** Returns whether these settings make a member of a classic group. */
  public static boolean isClassicMember(Map<String, ?> configs) {
    // Kafka refuses a strategy and a heartbeat interval under its other protocol.
    String protocol = String.valueOf(configs.get("group.protocol")).trim();
    return configs.get(GROUP_ID_CONFIG) != null && !protocol.equalsIgnoreCase("consumer");
  }

  /** Returns a copy of the settings, with this strategy and our heartbeat where they have none. */
  public static Map<String, Object> addTo(Map<String, ?> configs, String strategy) {
    Map<String, Object> all = new HashMap<>(configs);
    if (isClassicMember(configs)) {
      all.putIfAbsent(PARTITION_ASSIGNMENT_STRATEGY_CONFIG, strategy);
      all.putIfAbsent(
          HEARTBEAT_INTERVAL_MS_CONFIG,
          NativeMember.defaultHeartbeatMs(milliseconds(configs, SESSION_TIMEOUT_MS_CONFIG)));
      if (balancesByLoad(configs)) {
        all.put(MEASURED, true);
      }
    } else {
      checkOutsider(configs);
    }
    return all;
  }

  /** Returns one of Kafka's integer settings, or its default. */
  static int milliseconds(Map<String, ?> configs, String key) {
    Object value = configs.get(key);
    // Only Kafka can resolve a config provider's variable.
    if (value == null || value.toString().contains("${")) {
      value = ConsumerConfig.configDef().defaultValues().get(key);
    }
    return (Integer) ConfigDef.parseType(key, value, ConfigDef.Type.INT);
  }
}
