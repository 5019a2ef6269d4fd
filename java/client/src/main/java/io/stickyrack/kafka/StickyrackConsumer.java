package io.stickyrack.kafka;

import io.stickyrack.internal.consumer.Defaults;
import io.stickyrack.internal.consumer.Driver;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.utils.Utils;

/**
 * A {@link KafkaConsumer} that hands partitions over in milliseconds, and repeats no record in a
 * handover, with no rebalance listener.
 *
 * <p>{@code partition.assignment.strategy} defaults to {@link CooperativeStickyAssignor}, and
 * {@code heartbeat.interval.ms} to 500. With {@code group.protocol=consumer}, or with no {@code
 * group.id}, it is a plain consumer.
 */
public final class StickyrackConsumer<K, V> extends KafkaConsumer<K, V> {
  // No method here may name a type that kafka-clients 3.4 lacks, such as CloseOptions: frameworks
  // could not reflect on the class there.
  final Driver<K, V> driver;

  /** See {@link KafkaConsumer#KafkaConsumer(Map)}. */
  public StickyrackConsumer(Map<String, Object> configs) {
    this(configs, null, null);
  }

  /** See {@link KafkaConsumer#KafkaConsumer(Properties)}. */
  public StickyrackConsumer(Properties properties) {
    this(properties, null, null);
  }

  /** See {@link KafkaConsumer#KafkaConsumer(Properties, Deserializer, Deserializer)}. */
  public StickyrackConsumer(
      Properties properties, Deserializer<K> keyDeserializer, Deserializer<V> valueDeserializer) {
    this(Utils.propsToMap(properties), keyDeserializer, valueDeserializer);
  }

  /** See {@link KafkaConsumer#KafkaConsumer(Map, Deserializer, Deserializer)}. */
  public StickyrackConsumer(
      Map<String, Object> configs,
      Deserializer<K> keyDeserializer,
      Deserializer<V> valueDeserializer) {
    super(
        Defaults.addTo(configs, CooperativeStickyAssignor.class.getName()),
        keyDeserializer,
        valueDeserializer);
    try {
      driver = Driver.of(this, configs, super::poll, super::unsubscribe);
    } catch (RuntimeException e) {
      super.close();
      throw e;
    }
  }

  /**
   * Hands this member's partitions over with hardly a pause, and leaves the group, even as a static
   * member. Any thread may call it, and it returns at once.
   *
   * <p>The application must go on polling, and goes on getting records, until the future completes.
   * From then on polls return nothing, and the consumer should be closed. The future also completes
   * when the consumer is closed, and at once for a plain consumer.
   */
  public CompletableFuture<Void> retire() {
    return driver.retire();
  }

  @Override
  public void subscribe(Collection<String> topics) {
    subscribe(topics, Driver.NO_LISTENER);
  }

  @Override
  public void subscribe(Collection<String> topics, ConsumerRebalanceListener listener) {
    if (topics != null && topics.isEmpty()) {
      unsubscribe();
    } else {
      super.subscribe(topics, driver.listener(listener));
    }
  }

  @Override
  public void subscribe(Pattern pattern) {
    subscribe(pattern, Driver.NO_LISTENER);
  }

  @Override
  public void subscribe(Pattern pattern, ConsumerRebalanceListener listener) {
    super.subscribe(pattern, driver.listener(listener));
  }

  @Override
  public void unsubscribe() {
    driver.unsubscribe();
  }

  @Override
  public ConsumerRecords<K, V> poll(Duration timeout) {
    return driver.poll(timeout);
  }

  @Override
  public void commitSync() {
    driver.commitSync(null, null, () -> super.commitSync());
  }

  @Override
  public void commitSync(Duration timeout) {
    driver.commitSync(null, timeout, () -> super.commitSync(timeout));
  }

  @Override
  public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets) {
    driver.commitSync(Objects.requireNonNull(offsets), null, () -> super.commitSync(offsets));
  }

  @Override
  public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
    driver.commitSync(
        Objects.requireNonNull(offsets), timeout, () -> super.commitSync(offsets, timeout));
  }

  @Override
  public void commitAsync() {
    commitAsync(null);
  }

  @Override
  public void commitAsync(OffsetCommitCallback callback) {
    driver.commitAsync(null, callback, observed -> super.commitAsync(observed));
  }

  @Override
  public void commitAsync(
      Map<TopicPartition, OffsetAndMetadata> offsets, OffsetCommitCallback callback) {
    driver.commitAsync(
        Objects.requireNonNull(offsets),
        callback,
        observed -> super.commitAsync(offsets, observed));
  }

  @Override
  public ConsumerGroupMetadata groupMetadata() {
    driver.noteGroupMetadata();
    return super.groupMetadata();
  }

  @Override
  public void wakeup() {
    driver.wakeup(super::wakeup);
  }

  @Override
  public void close() {
    driver.close(null, super::close);
  }

  @Override
  @SuppressWarnings("deprecation")
  public void close(Duration timeout) {
    if (driver == null) {
      // The constructor has failed.
      super.close(timeout);
    } else {
      driver.close(timeout, () -> super.close(timeout));
    }
  }
}
