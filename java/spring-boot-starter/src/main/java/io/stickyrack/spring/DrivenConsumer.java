package io.stickyrack.spring;

import io.stickyrack.internal.consumer.Driver;
import io.stickyrack.internal.consumer.Reflection;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;

/** What {@code StickyrackConsumer} is, around a consumer that Spring has already made. */
final class DrivenConsumer<K, V> implements InvocationHandler {
  private final KafkaConsumer<K, V> consumer;
  private final Driver<K, V> driver;
  private final Duration handoverTimeout;
  private final Shutdown shutdown;

  private DrivenConsumer(
      KafkaConsumer<K, V> consumer, Map<String, ?> configs, Duration timeout, Shutdown shutdown) {
    this.consumer = consumer;
    this.handoverTimeout = timeout;
    this.shutdown = shutdown;
    driver = Driver.of(consumer, configs, consumer::poll, consumer::unsubscribe);
  }

  /** A proxy has the methods of whichever kafka-clients the application brings. */
  @SuppressWarnings("unchecked")
  static <K, V> Consumer<K, V> around(
      KafkaConsumer<K, V> consumer, Map<String, ?> configs, Duration timeout, Shutdown shutdown) {
    try {
      return (Consumer<K, V>)
          Proxy.newProxyInstance(
              Consumer.class.getClassLoader(),
              new Class<?>[] {Consumer.class},
              new DrivenConsumer<>(consumer, configs, timeout, shutdown));
    } catch (RuntimeException e) {
      consumer.close();
      throw e;
    }
  }

  @Override
  public Object invoke(Object proxy, Method method, Object[] arguments) {
    Duration timeout = find(arguments, Duration.class);
    switch (method.getName()) {
      case "poll" -> {
        if (timeout != null) {
          return driver.poll(timeout);
        }
      }
      case "subscribe" -> {
        if (arguments.length == 2) {
          arguments[1] = subscribed((ConsumerRebalanceListener) arguments[1]);
        }
      }
      case "unsubscribe" -> {
        driver.unsubscribe();
        return null;
      }
      case "commitSync" -> {
        driver.commitSync(
            offsets(arguments), timeout, () -> Reflection.call(consumer, method, arguments));
        return null;
      }
      case "commitAsync" -> {
        commitAsync(offsets(arguments), find(arguments, OffsetCommitCallback.class));
        return null;
      }
      case "groupMetadata" -> driver.noteGroupMetadata();
      case "close" -> {
        shutdown.retirees.remove(driver);
        driver.close(timeout, () -> Reflection.call(consumer, method, arguments));
        return null;
      }
      case "equals" -> {
        return proxy == arguments[0];
      }
      default -> {}
    }
    return Reflection.call(consumer, method, arguments);
  }

  private void commitAsync(
      Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
    driver.commitAsync(
        offsets,
        callback,
        offsets == null ? consumer::commitAsync : it -> consumer.commitAsync(offsets, it));
  }

  private ConsumerRebalanceListener subscribed(ConsumerRebalanceListener springs) {
    // A static member restarts without a rebalance.
    if (!driver.isStatic()) {
      shutdown.retirees.add(driver);
    }
    return driver.listener(AsyncAcks.mend(springs, handoverTimeout));
  }

  @SuppressWarnings("unchecked")
  private static Map<TopicPartition, OffsetAndMetadata> offsets(Object[] arguments) {
    return find(arguments, Map.class);
  }

  private static <T> T find(Object[] arguments, Class<T> type) {
    for (int i = 0; arguments != null && i < arguments.length; i++) {
      if (type.isInstance(arguments[i])) {
        return type.cast(arguments[i]);
      }
    }
    return null;
  }
}
