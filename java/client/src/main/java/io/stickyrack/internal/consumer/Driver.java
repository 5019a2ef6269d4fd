package io.stickyrack.internal.consumer;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeLibrary;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What a front passes the application's calls through. This class changes nothing, and serves a
 * consumer that is no member of a classic group; {@link ClassicDriver} serves one that is.
 */
public class Driver<K, V> {
  /** Stands for the listener of an application that has none. */
  public static final ConsumerRebalanceListener NO_LISTENER =
      new ConsumerRebalanceListener() {
        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {}

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {}
      };

  static final Logger LOG = LoggerFactory.getLogger("io.stickyrack.kafka");

  /** Set while one of our polls runs, in which Kafka calls the assignor. */
  static final ThreadLocal<ClassicDriver<?, ?>> POLLING = new ThreadLocal<>();

  final Function<Duration, ConsumerRecords<K, V>> kafkasPoll;
  final Runnable kafkasUnsubscribe;

  Driver(Function<Duration, ConsumerRecords<K, V>> poll, Runnable unsubscribe) {
    kafkasPoll = poll;
    kafkasUnsubscribe = unsubscribe;
  }

  /** Takes Kafka's own {@code poll} and {@code unsubscribe}, which a subclass has overridden. */
  public static <K, V> Driver<K, V> of(
      KafkaConsumer<K, V> consumer,
      Map<String, ?> configs,
      Function<Duration, ConsumerRecords<K, V>> poll,
      Runnable unsubscribe) {
    Internals kafka = Internals.of(consumer);
    if (kafka == null) {
      return new Driver<>(poll, unsubscribe);
    }
    NativeLibrary.load();
    return new ClassicDriver<>(consumer, kafka, configs, poll, unsubscribe);
  }

  /** Returns whether a driver polls on this thread. */
  public static boolean isPolling() {
    return POLLING.get() != null;
  }

  /** For an assignor: Kafka is making a JoinGroup on this thread. */
  public static void noteJoin() {
    if (isPolling()) {
      POLLING.get().explainJoin();
    }
  }

  /** For an assignor: its core has been told of an assignment on this thread. */
  public static void noteAssignment(NativeAssignor core) {
    if (isPolling()) {
      POLLING.get().meter.told(core);
    }
  }

  /** Returns the listener to subscribe with in place of the application's. */
  public ConsumerRebalanceListener listener(ConsumerRebalanceListener application) {
    return application;
  }

  /** Stands for {@code poll}. */
  public ConsumerRecords<K, V> poll(Duration timeout) {
    return kafkasPoll.apply(timeout);
  }

  /** Stands for {@code commitSync}. Null offsets are the positions; a null timeout, the default. */
  public void commitSync(
      Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout, Runnable kafkasCommit) {
    kafkasCommit.run();
  }

  /** The same for {@code commitAsync}. The callback may be null too. */
  public void commitAsync(
      Map<TopicPartition, OffsetAndMetadata> offsets,
      OffsetCommitCallback callback,
      Consumer<OffsetCommitCallback> kafkasCommit) {
    kafkasCommit.accept(callback);
  }

  /** Comes before {@code groupMetadata}. */
  public void noteGroupMetadata() {}

  /** Stands for {@code unsubscribe}. */
  public void unsubscribe() {
    kafkasUnsubscribe.run();
  }

  /** Runs Kafka's own {@code close}. A null timeout is the default. */
  public void close(Duration timeout, Runnable kafkasClose) {
    kafkasClose.run();
  }

  /** Stands for {@code wakeup}. Any thread may call it. */
  public void wakeup(Runnable kafkasWakeup) {
    kafkasWakeup.run();
  }

  /** Stands for {@code Workers.run}. */
  public void runWorkers(Dispatcher<K, V> dispatcher) throws Exception {
    throw refusal("workers need a consumer with a group.id and group.protocol=classic");
  }

  static StickyrackException refusal(String message) {
    return new StickyrackException(Code.INVALID_INPUT, message);
  }

  /** Returns whether the consumer is a static member of a classic group. */
  public boolean isStatic() {
    return false;
  }

  /** Stands for {@code StickyrackConsumer.retire}. Any thread may call it. */
  public CompletableFuture<Void> retire() {
    return CompletableFuture.completedFuture(null);
  }
}
