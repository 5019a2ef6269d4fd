package io.stickyrack.internal.consumer;

import static org.apache.kafka.clients.consumer.ConsumerConfig.ALLOW_AUTO_CREATE_TOPICS_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.AUTO_OFFSET_RESET_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.CLIENT_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.FETCH_MAX_BYTES_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.ISOLATION_LEVEL_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.MAX_POLL_RECORDS_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.METRIC_REPORTER_CLASSES_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.PARTITION_ASSIGNMENT_STRATEGY_CONFIG;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * A new JVM takes longer to load the classes and codecs of its first fetch than the rest of a
 * handover takes, and the partitions would be silent meanwhile. So before the JVM's first join a
 * consumer with no group, which can commit nothing, fetches one batch and drops it.
 */
final class Rehearsal {
  /** The longest that a join waits for it. */
  private static final long LIMIT_MS = 1_000;

  private static final Duration STEP = Duration.ofMillis(LIMIT_MS);
  private static final Duration FETCH = Duration.ofMillis(200);
  private static final long LOOK_MS = 5;

  private static final AtomicBoolean HAS_BEGUN = new AtomicBoolean();
  private static final CompletableFuture<Void> END = new CompletableFuture<>();

  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final Map<String, Object> configs;

  Rehearsal(Consumer<?, ?> consumer, Internals kafka, Map<String, ?> configs) {
    this.consumer = consumer;
    this.kafka = kafka;
    this.configs = new HashMap<>(configs);
  }

  /** Returns false if the time ran out first. */
  boolean allowsJoin(Timer timer) {
    if (END.isDone() || kafka.isMember() || kafka.isJoining()) {
      return true;
    }
    // It does not begin before the cluster can be reached.
    if (kafka.findCoordinator(timer, true) == null) {
      return false;
    }
    if (HAS_BEGUN.compareAndSet(false, true)) {
      begin();
    }
    do {
      kafka.network.poll(Time.SYSTEM.timer(Math.min(timer.remainingMs(), LOOK_MS)));
      timer.update();
    } while (!END.isDone() && timer.notExpired());
    return END.isDone();
  }

  private void begin() {
    END.completeOnTimeout(null, LIMIT_MS, TimeUnit.MILLISECONDS);
    Set<String> topics = consumer.subscription();
    if (topics.isEmpty()) {
      // A pattern has matched nothing yet.
      END.complete(null);
      return;
    }
    Thread thread = new Thread(() -> run(topics.iterator().next()), "stickyrack-rehearsal");
    thread.setDaemon(true);
    thread.start();
  }

  private void run(String topic) {
    try (var reader = newReader()) {
      read(reader, topic);
    } catch (RuntimeException e) {
      // If it matters, the application's consumer will meet it too.
      Driver.LOG.debug("stickyrack: the rehearsal of a fetch failed", e);
    } finally {
      END.complete(null);
    }
  }

  private KafkaConsumer<byte[], byte[]> newReader() {
    Map<String, Object> own = new HashMap<>(configs);
    own.keySet().removeIf(key -> key.startsWith("group.") || key.startsWith("stickyrack."));
    own.remove(PARTITION_ASSIGNMENT_STRATEGY_CONFIG);
    own.remove(INTERCEPTOR_CLASSES_CONFIG);
    own.remove(METRIC_REPORTER_CLASSES_CONFIG);
    own.put(CLIENT_ID_CONFIG, "stickyrack-rehearsal");
    own.put(ENABLE_AUTO_COMMIT_CONFIG, false);
    own.put(ALLOW_AUTO_CREATE_TOPICS_CONFIG, false);
    own.put(AUTO_OFFSET_RESET_CONFIG, "latest");
    own.put(ISOLATION_LEVEL_CONFIG, "read_uncommitted");
    own.put(MAX_POLL_RECORDS_CONFIG, 1);
    own.put(FETCH_MAX_BYTES_CONFIG, 1);
    own.put(FETCH_MAX_WAIT_MS_CONFIG, (int) LOOK_MS);
    own.put("enable.metrics.push", false);
    return new KafkaConsumer<>(own, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  private static void read(Consumer<byte[], byte[]> reader, String topic) {
    List<PartitionInfo> partitions = reader.partitionsFor(topic, STEP);
    if (partitions.isEmpty()) {
      return;
    }
    TopicPartition partition = new TopicPartition(topic, partitions.get(0).partition());
    reader.assign(List.of(partition));
    long end = reader.position(partition, STEP);
    long start = reader.beginningOffsets(List.of(partition), STEP).get(partition);
    // The last offset may be a transaction's marker.
    reader.seek(partition, Math.max(start, end - 2));
    for (ConsumerRecord<byte[], byte[]> record : reader.poll(end > start ? FETCH : Duration.ZERO)) {
      // A committed position has an epoch, which Kafka checks with the leader.
      reader.seek(partition, new OffsetAndMetadata(record.offset(), record.leaderEpoch(), ""));
      reader.position(partition, STEP);
    }
  }
}
