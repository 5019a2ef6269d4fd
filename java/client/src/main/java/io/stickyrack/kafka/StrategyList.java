package io.stickyrack.kafka;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.RebalanceProtocol;
import org.apache.kafka.common.config.ConfigDef;

/** Works out the protocol that a consumer will follow, which Kafka does not tell its assignors. */
final class StrategyList {
  private static final String KEY = ConsumerConfig.PARTITION_ASSIGNMENT_STRATEGY_CONFIG;

  private StrategyList() {}

  /**
   * Returns whether any listed assignor is eager only. The consumer then gives up its partitions
   * before each join, and they must travel in userData to stay sticky.
   */
  static boolean isEager(Map<String, ?> configs) {
    Object listed = configs.get(KEY);
    if (listed == null) {
      return false;
    }
    for (Object entry : (List<?>) ConfigDef.parseType(KEY, listed, ConfigDef.Type.LIST)) {
      if (!isCooperative(entry)) {
        return true;
      }
    }
    return false;
  }

  private static boolean isCooperative(Object classOrName) {
    try {
      Class<?> type =
          classOrName instanceof Class
              ? (Class<?>) classOrName
              : Class.forName(classOrName.toString(), true, kafkasLoader());
      return ((ConsumerPartitionAssignor) type.getDeclaredConstructor().newInstance())
          .supportedProtocols()
          .contains(RebalanceProtocol.COOPERATIVE);
    } catch (ReflectiveOperationException | RuntimeException cannotTell) {
      // Kafka reports a class that it cannot use. Guessing eager only makes userData longer.
      return false;
    }
  }

  private static ClassLoader kafkasLoader() {
    ClassLoader context = Thread.currentThread().getContextClassLoader();
    return context == null ? ConsumerPartitionAssignor.class.getClassLoader() : context;
  }
}
