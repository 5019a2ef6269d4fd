package io.stickyrack.kafka;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Real consumers that are constructed and never polled. */
final class Consumers {
  /** A port of our own to name as the broker. Nothing connects to it. */
  private static final ServerSocket NO_BROKER = listen();

  private Consumers() {}

  private static ServerSocket listen() {
    try {
      return new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static KafkaConsumer<String, String> create(Object strategies, Map<String, ?> settings) {
    Map<String, Object> config = new HashMap<>(settings);
    config.put("bootstrap.servers", "127.0.0.1:" + NO_BROKER.getLocalPort());
    config.put("group.id", "test");
    config.put("enable.auto.commit", false);
    config.put("partition.assignment.strategy", strategies);
    return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
  }

  static StickyrackConsumer<String, String> ours(String clientId) {
    return ours(Map.of("client.id", clientId));
  }

  static StickyrackConsumer<String, String> ours(Map<String, ?> settings) {
    Map<String, Object> config = new HashMap<>(settings);
    config.put("bootstrap.servers", "127.0.0.1:" + NO_BROKER.getLocalPort());
    config.put("group.id", "test");
    return new StickyrackConsumer<>(config, new StringDeserializer(), new StringDeserializer());
  }

  /** Returns the consumer's {@code ConsumerCoordinator}, which Kafka 3.7 moved into a delegate. */
  static Object coordinator(KafkaConsumer<?, ?> consumer) throws ReflectiveOperationException {
    try {
      return field(field(consumer, "delegate"), "coordinator");
    } catch (NoSuchFieldException beforeTheDelegate) {
      return field(consumer, "coordinator");
    }
  }

  static Object field(Object owner, String name) throws ReflectiveOperationException {
    var field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
