package io.stickyrack.spring;

import static org.apache.kafka.clients.consumer.ConsumerConfig.CLIENT_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.GROUP_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.GROUP_INSTANCE_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.PARTITION_ASSIGNMENT_STRATEGY_CONFIG;

import io.stickyrack.internal.consumer.Defaults;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.Deserializer;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.ConsumerPostProcessor;
import org.springframework.util.StringUtils;

/**
 * Lets the application's own factory make each consumer, so that its deserializers and metrics
 * stay. It adds our settings before, and a driver after.
 */
final class DrivenConsumerFactory<K, V> implements ConsumerFactory<K, V> {
  /** The settings of the consumer that this thread is making for a listener, until it is driven. */
  private final ThreadLocal<Map<String, Object>> awaited = new ThreadLocal<>();

  private final ConsumerFactory<K, V> factory;
  private final StickyrackProperties properties;
  private final Strategies strategies;
  private final Shutdown shutdown;

  DrivenConsumerFactory(
      ConsumerFactory<K, V> factory,
      StickyrackProperties properties,
      Strategies strategies,
      Shutdown shutdown) {
    this.factory = factory;
    this.properties = properties;
    this.strategies = strategies;
    this.shutdown = shutdown;
    // The application's own post-processors, as for tracing, may hide Kafka's consumer.
    List<ConsumerPostProcessor<K, V>> others = List.copyOf(factory.getPostProcessors());
    others.forEach(factory::removePostProcessor);
    factory.addPostProcessor(this::driveIfAwaited);
    others.forEach(factory::addPostProcessor);
  }

  @Override
  public Consumer<K, V> createConsumer(String group, String clientIdPrefix, String clientIdSuffix) {
    return createConsumer(group, clientIdPrefix, clientIdSuffix, null);
  }

  @Override
  public Consumer<K, V> createConsumer(
      String group, String clientIdPrefix, String clientIdSuffix, Properties listeners) {
    Properties overrides = new Properties();
    if (listeners != null) {
      listeners
          .stringPropertyNames()
          .forEach(key -> overrides.put(key, listeners.getProperty(key)));
      overrides.putAll(listeners);
    }
    Map<String, Object> chosen = new HashMap<>(factory.getConfigurationProperties());
    overrides.forEach((key, value) -> chosen.put(key.toString(), value));
    if (group != null) {
      chosen.put(GROUP_ID_CONFIG, group);
    }
    Map<String, Object> all = new HashMap<>(properties.consumerSettings());
    all.putAll(chosen);
    if (!Defaults.isClassicMember(chosen)) {
      Defaults.checkOutsider(all);
      return factory.createConsumer(group, clientIdPrefix, clientIdSuffix, listeners);
    }
    Map<String, Object> additions = Defaults.addTo(all, strategy(chosen, clientIdPrefix));
    additions.keySet().removeAll(chosen.keySet());
    additions.forEach((key, value) -> overrides.put(key, value.toString()));
    awaited.set(all);
    try {
      // Not every factory has post-processors.
      Consumer<K, V> consumer =
          driveIfAwaited(factory.createConsumer(group, clientIdPrefix, clientIdSuffix, overrides));
      if (awaited.get() != null && Defaults.balancesByLoad(all)) {
        consumer.close();
        throw Defaults.loadNeeds("a consumer factory that does not hide its KafkaConsumer");
      } else if (awaited.get() != null) {
        LogFactory.getLog("io.stickyrack.spring")
            .warn(
                "stickyrack: the consumer factory hides its KafkaConsumer in a "
                    + consumer.getClass().getName()
                    + ", so this listener gets our assignor and nothing else");
      }
      return consumer;
    } finally {
      awaited.remove();
    }
  }

  private Consumer<K, V> driveIfAwaited(Consumer<K, V> consumer) {
    Map<String, Object> configs = awaited.get();
    if (configs == null || !(consumer instanceof KafkaConsumer<K, V> kafkas)) {
      return consumer;
    }
    awaited.remove();
    return DrivenConsumer.around(kafkas, configs, properties.getHandoverTimeout(), shutdown);
  }

  /** Returns null if the application has chosen. */
  private String strategy(Map<String, Object> chosen, String clientIdPrefix) {
    boolean isNamed =
        chosen.get(GROUP_INSTANCE_ID_CONFIG) != null
            || chosen.get(CLIENT_ID_CONFIG) != null
            || StringUtils.hasText(clientIdPrefix);
    return chosen.containsKey(PARTITION_ASSIGNMENT_STRATEGY_CONFIG)
        ? null
        : strategies.of(chosen.get(GROUP_ID_CONFIG).toString(), isNamed);
  }

  @Override
  public boolean isAutoCommit() {
    return factory.isAutoCommit();
  }

  @Override
  public Map<String, Object> getConfigurationProperties() {
    return factory.getConfigurationProperties();
  }

  @Override
  public Deserializer<K> getKeyDeserializer() {
    return factory.getKeyDeserializer();
  }

  @Override
  public Deserializer<V> getValueDeserializer() {
    return factory.getValueDeserializer();
  }

  @Override
  public void addListener(Listener<K, V> listener) {
    factory.addListener(listener);
  }

  @Override
  public void addListener(int index, Listener<K, V> listener) {
    factory.addListener(index, listener);
  }

  @Override
  public boolean removeListener(Listener<K, V> listener) {
    return factory.removeListener(listener);
  }

  @Override
  public List<Listener<K, V>> getListeners() {
    return factory.getListeners();
  }

  @Override
  public void addPostProcessor(ConsumerPostProcessor<K, V> processor) {
    factory.addPostProcessor(processor);
  }

  @Override
  public boolean removePostProcessor(ConsumerPostProcessor<K, V> processor) {
    return factory.removePostProcessor(processor);
  }

  @Override
  public List<ConsumerPostProcessor<K, V>> getPostProcessors() {
    return factory.getPostProcessors();
  }

  @Override
  public void updateConfigs(Map<String, Object> updates) {
    factory.updateConfigs(updates);
  }

  @Override
  public void removeConfig(String key) {
    factory.removeConfig(key);
  }
}
